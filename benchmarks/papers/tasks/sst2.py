"""Task 4: LoRA fine-tuning on SST-2 (first paper, section 3.3)."""

from functools import cache
from pathlib import Path
import random
from statistics import fmean
from typing import Any
from typing import NamedTuple

from optuna import Trial
from optuna.trial import BaseTrial
from optuna.trial import FrozenTrial
import peft
import torch
import transformers

from benchmarks.papers.datasets import Phrase
from benchmarks.papers.datasets import read_sst2
from benchmarks.papers.experiment import START
from benchmarks.papers.experiment import Experiment
from benchmarks.papers.experiment import Problem
from benchmarks.papers.experiment import Row
from benchmarks.papers.experiment import Size
from benchmarks.papers.experiment import climbing


class Scale(NamedTuple):
    network: str
    n_train: int
    n_validation: int
    n_test: int
    max_words: int  # of a training or validation phrase
    n_trials: int


SCALES = {
    "paper": Scale("Qwen/Qwen2.5-0.5B", 5000, 1000, 872, 100, 20),
    "small": Scale("HuggingFaceTB/SmolLM2-135M-Instruct", 128, 128, 200, 5, 12),
}
_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Recipe(NamedTuple):
    """The defaults are the paper's starting point."""

    lora_rank: int = 8
    lora_alpha: int = 16
    lora_dropout: float = 0.05
    learning_rate: float = 2e-5
    weight_decay: float = 0.01
    warmup_ratio: float = 0.1
    scheduler: str = "linear"
    batch_size: int = 16


def load(size: Size, data_dir: Path | None) -> Experiment:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    scale = SCALES[size]
    phrases = [p for p in read_sst2("train", data_dir) if len(p.text.split()) <= scale.max_words]
    drawn = random.Random(42).sample(phrases, scale.n_train + scale.n_validation)
    train, validation = drawn[: scale.n_train], drawn[scale.n_train :]
    test = read_sst2("dev", data_dir)[: scale.n_test]  # GLUE keeps its test labels to itself.

    @cache  # Studies share their first recipe, and TPE's start-up trials are random search's.
    def diagnose(recipe: Recipe) -> tuple[float, list[float]]:
        classifier = Classifier(scale.network, recipe)
        losses = classifier.fit(train)
        return classifier.accuracy(validation), losses

    def objective(trial: Trial) -> float:
        accuracy, losses = diagnose(_suggest(trial))
        trial.set_user_attr("training loss by step", losses)
        trial.set_user_attr("training loss, last quarter", fmean(losses[3 * len(losses) // 4 :]))
        return accuracy

    def score_on_test(trial: FrozenTrial) -> float:
        classifier = Classifier(scale.network, _suggest(trial))
        classifier.fit(train)
        return classifier.accuracy(test)

    description = (
        f"LoRA fine-tuning of {Path(scale.network).name} with AdamW, for one epoch on "
        f"{scale.n_train} SST-2 sentiment examples. The score is validation accuracy."
    )
    start = Recipe()._asdict()
    rows = {
        "start": START,
        "random": Row("random", scale.n_trials),
        "tpe": Row("tpe", scale.n_trials),
        "greedy": climbing("greedy", scale.n_trials),
        "guided": Row("guided", scale.n_trials),
    }
    problem = Problem(f"sst2-{size}", description, objective, score_on_test, start=start)
    return Experiment([problem], rows)


def _suggest(trial: BaseTrial) -> Recipe:
    trial.suggest_int("lora_rank", 2, 64, log=True)
    trial.suggest_int("lora_alpha", 4, 128, log=True)
    trial.suggest_float("lora_dropout", 0, 0.3)
    trial.suggest_float("learning_rate", 1e-6, 3e-3, log=True)
    trial.suggest_float("weight_decay", 0, 0.2)
    trial.suggest_float("warmup_ratio", 0, 0.3)
    trial.suggest_categorical("scheduler", ["linear", "cosine", "constant_with_warmup"])
    trial.suggest_int("batch_size", 4, 64, log=True)
    return Recipe(**trial.params)


class Classifier:
    """A language model with adapters, which classifies by the word that it would say next."""

    def __init__(self, name: str, recipe: Recipe) -> None:
        torch.manual_seed(0)
        self._recipe = recipe
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        words = [self._tokenizer.encode(word)[-1] for word in (" negative", " positive")]
        self._head = network.get_output_embeddings().weight[words].detach().to(_DEVICE)
        adapters = peft.LoraConfig(
            r=recipe.lora_rank, lora_alpha=recipe.lora_alpha, lora_dropout=recipe.lora_dropout
        )
        self._body = peft.get_peft_model(network.base_model, adapters).to(_DEVICE)

    def fit(self, phrases: list[Phrase]) -> list[float]:
        """Train for one epoch, and return the loss at each step."""
        recipe, batches = self._recipe, _batches(phrases, self._recipe.batch_size)
        optimizer = torch.optim.AdamW(
            self._body.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay
        )
        schedule = transformers.get_scheduler(
            recipe.scheduler, optimizer, int(recipe.warmup_ratio * len(batches)), len(batches)
        )
        self._body.train()
        losses = []
        for batch in batches:
            loss = torch.nn.functional.cross_entropy(*self._logits_and_labels(batch))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
        return losses

    def accuracy(self, phrases: list[Phrase]) -> float:
        self._body.eval()
        by_length = sorted(phrases, key=lambda phrase: len(phrase.text))  # for less padding
        with torch.no_grad():
            pairs = map(self._logits_and_labels, _batches(by_length, 32))
            return sum(int((logits.argmax(dim=1) == y).sum()) for logits, y in pairs) / len(
                phrases
            )

    def _logits_and_labels(self, batch: list[Phrase]) -> tuple[Any, Any]:
        texts = [f"{phrase.text}\nSentiment:" for phrase in batch]
        inputs = self._tokenizer(texts, padding=True, padding_side="left", return_tensors="pt")
        states = self._body(**inputs.to(_DEVICE), use_cache=False).last_hidden_state[:, -1]
        return states @ self._head.T, torch.tensor([p.label for p in batch], device=_DEVICE)


def _batches(phrases: list[Phrase], size: int) -> list[list[Phrase]]:
    return [phrases[start : start + size] for start in range(0, len(phrases), size)]
