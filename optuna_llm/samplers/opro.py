"""The history-only comparator: Greedy Is a Strong Default, section 3.4."""

from optuna_llm.prompts import fields
from optuna_llm.prompts.builder import PromptBuilder
from optuna_llm.prompts.builder import join
from optuna_llm.prompts.builder import section
from optuna_llm.prompts.request import Request
from optuna_llm.samplers.arguments import check_count
from optuna_llm.samplers.arguments import sampler_dataclass
from optuna_llm.samplers.climbing import ClimbingSampler
from optuna_llm.samplers.rounds import Climb
from optuna_llm.samplers.rounds import Rules

_N_SHOWN = 10


@sampler_dataclass
class OPROLiteSampler(ClimbingSampler):
    """The model sees the ten best configurations with their scores, and no diagnostics.

    From `Greedy Is a Strong Default <https://arxiv.org/abs/2603.27415>`_, where it shows what
    diagnostics add.

    Args:
        n_rounds: The number of rounds, each of one trial.
        on_plateau: What follows the last round; see :class:`LLMGreedySampler`.

    See :class:`LLMSampler` for the other arguments.
    """

    n_rounds: int = 10

    def __post_init__(self) -> None:
        check_count("n_rounds", self.n_rounds)
        super().__post_init__()

    @property
    def _rules(self) -> Rules:
        return Rules(n_attempts=1, n_rounds=self.n_rounds)

    def _revision_request(self, prompts: PromptBuilder, climb: Climb) -> Request:
        best = prompts.snapshot.ranked[:_N_SHOWN]
        text = join(
            prompts.goal(),
            prompts.subject(),
            section("The best trials, from worst to best", prompts.table(best[::-1])),
            f"Propose one new {prompts.noun} that scores better than any so far.",
        )
        return Request(text, fields.revision(prompts, prompts.snapshot.best))
