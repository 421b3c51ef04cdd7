"""Let a model write the keywords that route support tickets, which no distribution can express.

The embedded model is too small to do this well: set OPTUNA_LLM_MODEL to a stronger one.
"""

from typing import Literal

import optuna
from pydantic import BaseModel
from pydantic import Field

from optuna_llm import LLMGreedySampler
from optuna_llm import get_artifact
from optuna_llm import suggest_artifact

Team = Literal["billing", "login", "bugs"]

# Made up for this example.
TRAINING = {
    "I was charged twice this month": "billing",
    "Please refund my last invoice": "billing",
    "My card was declined": "billing",
    "I forgot my password": "login",
    "The verification code never arrives": "login",
    "My account is locked": "login",
    "The app crashes when I export": "bugs",
    "Charts show the wrong dates": "bugs",
}
VALIDATION = {
    "Why is there an extra charge?": "billing",
    "Where can I download an invoice?": "billing",
    "The payment failed": "billing",
    "The password reset link has expired": "login",
    "I cannot sign in on my phone": "login",
    "I am locked out": "login",
    "Saving gives a blank page": "bugs",
    "Search is very slow": "bugs",
}


class Route(BaseModel):
    keywords: list[str] = Field(description="Any of these, found anywhere in a ticket, matches.")
    team: Team


class Router(BaseModel):
    """The first matching route decides."""

    routes: list[Route]
    default: Team

    def team_for(self, ticket):
        for route in self.routes:
            if any(keyword.lower() in ticket.lower() for keyword in route.keywords):
                return route.team
        return self.default


def objective(trial):
    router = suggest_artifact(trial, "router", Router, initial=Router(routes=[], default="bugs"))
    misrouted = [(text, team) for text, team in TRAINING.items() if router.team_for(text) != team]
    trial.set_user_attr("misrouted", [f"{text} (belongs to {team})" for text, team in misrouted])
    n_right = sum(router.team_for(text) == team for text, team in VALIDATION.items())
    return n_right / len(VALIDATION)


if __name__ == "__main__":
    sampler = LLMGreedySampler(task="Route support tickets to the right team by keywords")
    study = optuna.create_study(sampler=sampler, direction="maximize")
    study.optimize(objective, n_trials=8)
    print(get_artifact(study.best_trial, "router", Router).model_dump_json(indent=2))
