"""Worked examples to put in front of a question, and the search for the nearest.

A frontier model wrote examples.jsonl from its general knowledge, with no benchmark in view. The
file is never to be edited in the light of a benchmark's results.
"""

from collections import Counter
from collections.abc import Iterable
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace
from functools import cache
from functools import cached_property
from importlib.resources import files
import json
import math
import re

from optuna_llm.space import Configuration

N_GUESSES = 3

_N_WHOLE = 3
_MAX_SHOWN = 6
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_MIN_SIMILARITY = 0.1  # below this, an example shares little more than "the" and "on"


@dataclass(frozen=True)
class Example:
    library: str
    task: str
    guesses: Sequence[Configuration]  # the most promising first


class Examples:
    """Ranks examples by the TF-IDF cosines of their words and of their parameters' names."""

    def __init__(self, examples: Iterable[Example]) -> None:
        self.all = list(examples)

    def rank(self, text: str, names: Iterable[str], choices: Iterable[object]) -> list[Example]:
        """The examples that are like a task at all, the nearest first."""
        query = [self._unit_vector(terms) for terms in _terms(text, names, choices)]
        scored = []
        for example, vectors in zip(self.all, self._vectors, strict=True):
            scored.append((sum(map(_dot, query, vectors)) / len(query), example))
        scored.sort(key=lambda pair: -pair[0])
        return [example for score, example in scored if score >= _MIN_SIMILARITY]

    def know(self, name: str) -> bool:
        """Whether every word of a parameter's name is in some example's names."""
        parts = words(bare(name))
        return bool(parts) and all(self._counts[f"part {word}"] for word in parts)

    @cached_property
    def _documents(self) -> list[tuple[set[str], set[str]]]:
        documents = []
        for example in self.all:
            names = [name for guess in example.guesses for name in guess]
            values = [value for guess in example.guesses for value in guess.values()]
            documents.append(_terms(f"{example.library} {example.task}", names, values))
        return documents

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(term for words, names in self._documents for term in words | names)

    @cached_property
    def _vectors(self) -> list[list[dict[str, float]]]:
        return [list(map(self._unit_vector, document)) for document in self._documents]

    def _unit_vector(self, terms: set[str]) -> dict[str, float]:
        idf = {t: math.log((len(self.all) + 2) / (self._counts[t] + 1)) for t in sorted(terms)}
        length = math.hypot(*idf.values())
        return {term: weight / length for term, weight in idf.items()}


@cache
def taught() -> Examples:
    lines = files(__package__).joinpath("examples.jsonl").read_text("utf-8").splitlines()
    return Examples(Example(**json.loads(line)) for line in lines)


def cover(ranked: Sequence[Example], names: Iterable[str]) -> list[Example]:
    """The nearest examples whole, and from farther ones the parameters that those lack.

    The model guesses wildly at a name that it has not just seen.
    """
    shown: list[Example] = []
    missing = {_key(name) for name in names}
    for example in ranked:
        found = missing & {_key(name) for guess in example.guesses for name in guess}
        if len(shown) < _N_WHOLE:
            shown.append(example)
        elif found and len(shown) < _MAX_SHOWN:
            parts = [{n: v for n, v in g.items() if _key(n) in found} for g in example.guesses]
            shown.append(replace(example, guesses=parts))
        missing -= found
    return shown


def bare(name: str) -> str:
    """The name without the steps of a pipeline, as in ``clf__C``."""
    return name.rpartition("__")[2] or name


def words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def _key(name: str) -> str:
    return f"name {words(bare(name))}"


def _terms(
    text: str, names: Iterable[str], choices: Iterable[object]
) -> tuple[set[str], set[str]]:
    """The words of the text and the choices; and each name, both whole and in parts."""
    prose = " ".join([text, *(choice for choice in choices if isinstance(choice, str))])
    name_terms = set()
    for name in names:
        name_terms.add(_key(name))
        name_terms.update(f"part {word}" for word in words(name))
    return set(words(prose)), name_terms


def _dot(first: dict[str, float], second: dict[str, float]) -> float:
    return sum(weight * first.get(term, 0) for term, weight in second.items())
