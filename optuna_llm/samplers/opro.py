"""The history-only comparator: Greedy Is a Strong Default, section 3.4."""

from typing import Unpack

from optuna_llm.llm.briefing import Briefing
from optuna_llm.llm.briefing import join
from optuna_llm.llm.briefing import section
from optuna_llm.llm.form import Form
from optuna_llm.samplers.arguments import OnPlateau
from optuna_llm.samplers.arguments import check_count
from optuna_llm.samplers.base import Options
from optuna_llm.samplers.climb import Climb
from optuna_llm.samplers.climb import Rules
from optuna_llm.samplers.climbing import ClimbingSampler

_N_SHOWN = 10


class OPROLiteSampler(ClimbingSampler):
    """The model sees the ten best configurations with their scores, and no diagnostics.

    From `Greedy Is a Strong Default <https://arxiv.org/abs/2603.27415>`_, where it shows what
    diagnostics add.

    Args:
        n_rounds: The number of rounds, each of one trial.
        on_plateau: What follows the last round; see :class:`LLMGreedySampler`.
        options: See :class:`LLMSampler`.
    """

    def __init__(
        self, *, n_rounds: int = 10, on_plateau: OnPlateau = "continue", **options: Unpack[Options]
    ) -> None:
        rules = Rules(n_attempts=1, n_rounds=check_count("n_rounds", n_rounds))
        super().__init__(rules, on_plateau, **options)

    def _request(self, briefing: Briefing, climb: Climb) -> Form:
        best = briefing.snapshot.ranked[:_N_SHOWN]
        text = join(
            briefing.goal(),
            briefing.subject(),
            section("The best trials, from worst to best", briefing.table(best[::-1])),
            f"Propose one new {briefing.noun} that scores better than any so far.",
        )
        return Form(text, briefing.revision(briefing.snapshot.best))
