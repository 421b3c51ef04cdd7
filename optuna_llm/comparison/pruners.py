"""Optuna's pruners, as a command line or a script spells them."""

import ast
from typing import Any

from optuna import pruners

_CLASSES = {name.lower().removesuffix("pruner"): name for name in pruners.__all__}
_CLASSES["none"] = "NopPruner"


def parse_pruner(text: str) -> pruners.BasePruner:
    """From ``hyperband``, ``none`` or a call such as ``MedianPruner(n_warmup_steps=5)``."""
    call = text.strip() if "(" in text else text.strip().lower().replace("-", "") + "()"
    try:
        pruner = _evaluate(ast.parse(call, mode="eval").body)
        if not isinstance(pruner, pruners.BasePruner):
            raise TypeError(f"{pruner!r} is no pruner.")
    except (SyntaxError, TypeError, ValueError) as error:
        raise ValueError(
            f"Cannot make a pruner of {text!r}. Give median, hyperband, successive-halving, none, "
            'or one of Optuna\'s with plain arguments: "PercentilePruner(25, n_warmup_steps=5)".'
        ) from error
    return pruner


def _evaluate(node: ast.expr) -> Any:
    if not isinstance(node, ast.Call):
        return ast.literal_eval(node)
    name = ast.unparse(node.func).rpartition(".")[2].lower().replace("_", "")
    kind = _CLASSES.get(name.removesuffix("pruner"))
    if kind is None:
        raise ValueError(f"Optuna has no pruner named {name}.")
    keywords = {str(keyword.arg): _evaluate(keyword.value) for keyword in node.keywords}
    return getattr(pruners, kind)(*map(_evaluate, node.args), **keywords)
