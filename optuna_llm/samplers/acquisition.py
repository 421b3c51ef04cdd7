"""Multi-Agent LLMs for Adaptive Acquisition in Bayesian Optimization (arXiv:2603.28959), 3.2."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from optuna_llm.numeric import search
from optuna_llm.numeric.criteria import score_criteria
from optuna_llm.prompts import fields
from optuna_llm.prompts.builder import PromptBuilder
from optuna_llm.prompts.builder import join
from optuna_llm.prompts.builder import section
from optuna_llm.prompts.request import Request
from optuna_llm.samplers.arguments import check_choice
from optuna_llm.samplers.arguments import sampler_dataclass
from optuna_llm.samplers.base import LLMSampler
from optuna_llm.samplers.context import TrialContext
from optuna_llm.space import Configuration
from optuna_llm.study.observation import Front
from optuna_llm.study.records import Record
from optuna_llm.study.snapshot import Snapshot

Criterion = Literal["exploitation", "informativeness", "diversity", "representativeness"]

_DEFINITIONS: dict[Criterion, str] = {
    "exploitation": "likely to improve on the best result, judging by the trials so far",
    "informativeness": "in an unexplored region, far from the nearest trial",
    "diversity": "far from the trials as a whole, for global coverage",
    "representativeness": "close to where trials cluster, so typical of the sampled domain",
}
_N_STARTUP_TRIALS = 3
_N_CANDIDATES = 3
_N_RECENT = 5

_WEIGH = "Weigh the criteria for the next trial, with weights that sum to 1."
_GENERATE = f"Propose {_N_CANDIDATES} new configurations that maximize the weighted sum."


@sampler_dataclass
class LLMAcquisitionSampler(LLMSampler):
    """One agent weighs exploitation against exploration, and another proposes under its weights.

    After three start-up trials, each trial takes two calls. The criteria are computed in code,
    and the candidate with the best weighted sum runs. From `Multi-Agent LLMs for Adaptive
    Acquisition <https://arxiv.org/abs/2603.28959>`_.

    Args:
        criteria: Those to weigh, of ``"exploitation"``, ``"informativeness"``, ``"diversity"``
            and ``"representativeness"``. All by default; the paper's ablations use pairs.
        single_agent: The paper's baseline, in which one call gives weights and candidates.
        numeric_candidates: Whether the numeric search's best points compete with the model's
            candidates. ``False`` is the paper's form.

    See :class:`LLMSampler` for the other arguments.
    """

    criteria: Sequence[Criterion] | None = None
    single_agent: bool = False
    numeric_candidates: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.criteria, str) or (self.criteria is not None and not self.criteria):
            raise ValueError(f"criteria takes a list of some of {list(_DEFINITIONS)}.")
        super().__post_init__()
        names = dict.fromkeys(self.criteria or _DEFINITIONS)
        self._criteria = [check_choice("Each criterion", name, Criterion) for name in names]

    def _propose(self, context: TrialContext) -> Record:
        snapshot = context.snapshot
        if snapshot.current.number == 0:
            answer = self._ask(context, self._request(self._prompts(context)))
            params = context.complete(answer["configuration"])
            return Record("model", answer["rationale"], params=params)
        if not snapshot.finished or len(snapshot.trials) < _N_STARTUP_TRIALS:
            return context.search()

        prompts = self._prompts(context)
        strategy = generation = self._ask(context, self._request(prompts))
        weights = strategy["weights"]
        if not self.single_agent:
            generation = self._ask(context, self._generation_request(prompts, weights))
        proposed = [context.complete(params) for params in generation["configurations"]]
        winner = self._select(context, proposed, weights)
        context.writer.show(**{f"weight:{name}": weight for name, weight in weights.items()})

        won = winner in proposed
        reasons = generation.get("rationales", [generation["rationale"]] * len(proposed))
        reason = reasons[proposed.index(winner)] if won else "A numeric candidate scored best."
        return Record(
            "model" if won else "numeric",
            " ".join(dict.fromkeys([strategy["rationale"], reason])),
            params=winner,
            incumbent=snapshot.ranked[0].number,
            details={"weights": weights},
        )

    def _select(
        self, context: TrialContext, candidates: list[Configuration], weights: dict[str, float]
    ) -> Configuration:
        space, data = context.snapshot.space, context.data
        if self.numeric_candidates:
            points = search.shortlist(data, context.rng, _N_CANDIDATES)
            candidates = [*candidates, *map(space.decode, points)]
        scores = score_criteria(data.branches.view(space.encode(candidates)), data)
        return candidates[np.argmax(sum(w * scores[name] for name, w in weights.items()))]

    def _request(self, prompts: PromptBuilder) -> Request:
        """The strategy agent's prompt, or the single agent's."""
        snapshot = prompts.snapshot
        if snapshot.current.number == 0:
            request = "Propose the configuration that you expect to do best."
            text = join(prompts.goal(), prompts.subject(), request)
            return Request(text, fields.revision(prompts))
        progress, situation = _progress(snapshot)
        weights = fields.weights(self._criteria, situation)
        definitions = "\n".join(f"- {c}: {_DEFINITIONS[c]}" for c in self._criteria)
        criteria = section("Criteria", definitions)
        if not self.single_agent:
            return Request(join(prompts.goal(), progress, criteria, _WEIGH), weights)
        text = join(_landscape(prompts), progress, criteria, f"{_WEIGH} {_GENERATE}")
        return Request(text, weights, fields.configurations(prompts, _N_CANDIDATES))

    def _generation_request(self, prompts: PromptBuilder, weights: dict[str, float]) -> Request:
        lines = (f"- {c}, weight {weights[c]:.2f}: {_DEFINITIONS[c]}" for c in self._criteria)
        text = join(_landscape(prompts), section("Search policy", "\n".join(lines)), _GENERATE)
        return Request(text, fields.configurations(prompts, _N_CANDIDATES))


def _landscape(prompts: PromptBuilder) -> str:
    findings = prompts.findings(prompts.snapshot.best)
    return join(prompts.goal(), prompts.subject(), prompts.history(), findings)


def _progress(snapshot: Snapshot) -> tuple[str, str]:
    """A summary of the search, and the same in one coarse line for a small model."""
    front = Front()
    gains = [trial for trial in snapshot.finished if front.offer(trial)]
    n_stalled = snapshot.finished[::-1].index(gains[-1]) if gains else len(snapshot.finished)
    latest_gains = "; ".join(f"{t.result()} at trial {t.number}" for t in gains[-_N_RECENT:])
    lines = [
        f"{len(snapshot.finished)} trials have finished, over {len(snapshot.space)} parameters.",
        f"Trials since the last gain: {n_stalled}.",
        f"Latest gains: {latest_gains}",
        "Latest trials:",
    ]
    for trial in snapshot.finished[-_N_RECENT:]:
        used = trial.record.details.get("weights", {}).items() if trial.record else ()
        lines.append(", ".join([f"- {trial.result()}", *(f"{c} {w:.2f}" for c, w in used)]))
    situation = "The search has stalled." if n_stalled >= _N_RECENT else "The search is improving."
    return section("Progress", "\n".join(lines)), situation
