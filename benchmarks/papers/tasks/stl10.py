"""Task 3: fine-tuning MobileNetV3-Small on STL-10 (first paper, section 3.2)."""

from collections.abc import Callable
from functools import cache
from functools import partial
import math
from pathlib import Path
from typing import Any
from typing import NamedTuple

import numpy as np
from optuna import Trial
from optuna.trial import BaseTrial
from optuna.trial import FrozenTrial
from PIL import Image
import timm
import torch
from torch.nn.functional import cross_entropy
from torchvision import transforms

from benchmarks.papers.datasets import Images
from benchmarks.papers.datasets import read_stl10
from benchmarks.papers.experiment import START
from benchmarks.papers.experiment import Experiment
from benchmarks.papers.experiment import Problem
from benchmarks.papers.experiment import Row
from benchmarks.papers.experiment import Size
from benchmarks.papers.experiment import climbing


class Scale(NamedTuple):
    n_train: int
    n_validation: int
    n_test: int
    n_epochs: int
    n_trials: int


SCALES = {"paper": Scale(4000, 1000, 8000, 10, 30), "small": Scale(500, 500, 2000, 3, 15)}
_NETWORK = "mobilenetv3_small_100.lamb_in1k"
_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Recipe(NamedTuple):
    """The defaults are the paper's starting point."""

    optimizer: str = "sgd"
    learning_rate: float = 0.01
    weight_decay: float = 1e-4
    momentum: float = 0.9
    nesterov: bool = False
    beta1: float = 0.9
    beta2: float = 0.999
    schedule: str = "cosine"
    warmup_share: float = 0.0
    batch_size: int = 64
    crop_padding: int = 4
    flip: bool = True
    auto_augment: str = "none"
    cutout: int = 0
    mixup_alpha: float = 0.0
    label_smoothing: float = 0.0


_SCHEDULES: dict[str, Callable[[float], float]] = {  # of the share of training done
    "constant": lambda done: 1,
    "step": lambda done: 0.1 ** int(3 * done),
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "one_cycle": lambda done: float(np.interp(done, [0, 0.3, 1], [0.04, 1, 0])),
}
_AUGMENTATIONS = {
    "none": transforms.Compose([]),
    "cifar10": transforms.AutoAugment(transforms.AutoAugmentPolicy.CIFAR10),
    "imagenet": transforms.AutoAugment(transforms.AutoAugmentPolicy.IMAGENET),
    "randaugment": transforms.RandAugment(),
}
_TO_TENSOR = transforms.Compose(
    [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)


def load(size: Size, data_dir: Path | None) -> Experiment:
    scale = SCALES[size]
    train, validation = _draw(read_stl10("train", data_dir), scale.n_train, scale.n_validation)
    (test,) = _draw(read_stl10("test", data_dir), scale.n_test)
    fit = partial(_fit, train, validation, scale.n_epochs)
    diagnose = cache(lambda recipe: fit(recipe)[1])  # Every study begins with the same recipe.

    def objective(trial: Trial) -> float:
        curves = diagnose(_suggest(trial))
        for name, curve in curves.items():
            trial.set_user_attr(f"{name} by epoch", curve)
        return curves["validation accuracy"][-1]

    def score_on_test(trial: FrozenTrial) -> float:
        return _accuracy(fit(_suggest(trial))[0], test)

    description = (
        f"Fine-tuning an ImageNet-pretrained MobileNetV3-Small for {scale.n_epochs} epochs on "
        f"{scale.n_train} STL-10 images (96x96, 10 classes). The score is validation accuracy."
    )
    start = Recipe()._asdict()
    rows = {
        "start": START,
        "random": Row("random", scale.n_trials),
        "smac": Row("smac", scale.n_trials),
        "greedy": climbing("greedy", scale.n_trials),
        "guided": Row("guided", scale.n_trials),
    }
    problem = Problem(f"stl10-{size}", description, objective, score_on_test, start=start)
    return Experiment([problem], rows, catastrophe=0.15)


def _suggest(trial: BaseTrial) -> Recipe:
    if trial.suggest_categorical("optimizer", ["sgd", "adamw"]) == "sgd":
        trial.suggest_float("momentum", 0.5, 0.99)
        trial.suggest_categorical("nesterov", [False, True])
    else:
        trial.suggest_float("beta1", 0.8, 0.99)
        trial.suggest_float("beta2", 0.9, 0.9999)
    trial.suggest_float("learning_rate", 1e-5, 1, log=True)
    trial.suggest_float("weight_decay", 1e-6, 0.1, log=True)
    trial.suggest_categorical("schedule", list(_SCHEDULES))
    trial.suggest_float("warmup_share", 0, 0.3)
    trial.suggest_int("batch_size", 16, 256, log=True)
    trial.suggest_int("crop_padding", 0, 12)
    trial.suggest_categorical("flip", [False, True])
    trial.suggest_categorical("auto_augment", list(_AUGMENTATIONS))
    trial.suggest_int("cutout", 0, 32)
    trial.suggest_float("mixup_alpha", 0, 1)
    trial.suggest_float("label_smoothing", 0, 0.3)
    return Recipe(**trial.params)


def _fit(
    train: Images, validation: Images, n_epochs: int, recipe: Recipe
) -> tuple[Any, dict[str, list[float]]]:
    """The network, and its learning curves."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    # With the usual momentum, a short run would end on ImageNet's normalisation statistics.
    network = timm.create_model(_NETWORK, pretrained=True, num_classes=10, bn_momentum=0.5)
    torch.nn.init.normal_(network.classifier.weight, std=0.01)  # timm's own is far too wide.
    network.to(_DEVICE, memory_format=torch.channels_last)
    n_batches = math.ceil(len(train.labels) / recipe.batch_size)
    optimizer, schedule = _optimizer(network, recipe, n_epochs * n_batches)
    augment = _augmentation(recipe)
    loss_of = partial(cross_entropy, label_smoothing=recipe.label_smoothing)

    curves: dict[str, list[float]] = {"training loss": [], "validation accuracy": []}
    for _ in range(n_epochs):
        network.train()
        losses = []
        for batch in np.array_split(rng.permutation(len(train.labels)), n_batches):
            x, y = _tensors(train, batch, augment)
            mix = rng.beta(recipe.mixup_alpha, recipe.mixup_alpha) if recipe.mixup_alpha else 1
            logits = network(mix * x + (1 - mix) * x.flip(0))
            loss = mix * loss_of(logits, y) + (1 - mix) * loss_of(logits, y.flip(0))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
        curves["training loss"].append(float(np.mean(losses)))
        curves["validation accuracy"].append(_accuracy(network, validation))
    return network, curves


def _optimizer(network: Any, recipe: Recipe, n_steps: int) -> tuple[Any, Any]:
    kind: Any = partial(torch.optim.AdamW, betas=(recipe.beta1, recipe.beta2))
    if recipe.optimizer == "sgd":
        kind = partial(torch.optim.SGD, momentum=recipe.momentum, nesterov=recipe.nesterov)
    optimizer = kind(network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay)

    def factor(step: int) -> float:
        warmup = min(1, (step + 1) / (recipe.warmup_share * n_steps + 1))
        return warmup * _SCHEDULES[recipe.schedule](step / n_steps)

    return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, factor)


def _augmentation(recipe: Recipe) -> Any:
    hole = (recipe.cutout / 96) ** 2
    return transforms.Compose(
        [
            transforms.RandomCrop(96, padding=recipe.crop_padding),
            transforms.RandomHorizontalFlip(0.5 * recipe.flip),
            _AUGMENTATIONS[recipe.auto_augment],
            _TO_TENSOR,
            transforms.RandomErasing(p=1, scale=(hole, hole), ratio=(1, 1)),
        ]
    )


def _accuracy(network: Any, images: Images) -> float:
    network.eval()
    n_images = len(images.labels)
    batches = np.array_split(np.arange(n_images), math.ceil(n_images / 64))
    with torch.no_grad():
        pairs = (_tensors(images, batch, _TO_TENSOR) for batch in batches)
        return sum(int((network(x).argmax(dim=1) == y).sum()) for x, y in pairs) / n_images


def _tensors(images: Images, batch: Any, transform: Any) -> tuple[Any, Any]:
    x = torch.stack([transform(Image.fromarray(pixels)) for pixels in images.pixels[batch]])
    y = torch.from_numpy(images.labels[batch])
    return x.to(_DEVICE, memory_format=torch.channels_last), y.to(_DEVICE)


def _draw(images: Images, *counts: int) -> list[Images]:
    """Disjoint random subsets."""
    order = np.random.default_rng(42).permutation(len(images.labels))
    subsets = np.split(order, np.cumsum(counts))[:-1]
    return [Images(images.pixels[subset], images.labels[subset]) for subset in subsets]
