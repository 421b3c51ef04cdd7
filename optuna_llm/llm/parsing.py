"""Finding the one JSON object in a reply. Nothing is guessed and nothing unfinished is closed."""

from collections.abc import Iterator
from contextlib import suppress
import json
import re
from typing import Any

_THINKING_TAG = r"(?:think|thinking|thought|reasoning|scratchpad)"
_THINKING = re.compile(
    rf"\A.*(?:</{_THINKING_TAG}>|\[/think\]|<\|channel\|>final)", re.DOTALL | re.IGNORECASE
)
_OPEN_THINKING = re.compile(rf"<{_THINKING_TAG}>|\[think\]|<\|channel\|>analysis", re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*(?:"|\Z)')
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.DOTALL)


class BadReply(Exception):
    """A reply cannot be used. The message tells the model why."""


def find_object(text: str, key: str) -> dict[str, Any]:
    """The last object in the answer that has ``key``, or else the answer's only object."""
    with suppress(BadReply):
        return _load(text)
    answer = _THINKING.sub("", text)
    if _OPEN_THINKING.search(answer):
        raise BadReply("it ended while still thinking")
    spans = list(_outermost_objects(answer))
    final = [span for span in spans if json.dumps(key) in span][-1:] or spans
    if len(final) != 1:
        raise BadReply(f"it holds {len(final)} JSON objects instead of one")
    return _load(final[0])


def _load(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise BadReply(f"it is not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise BadReply("it is not a JSON object")
    return value


def _outermost_objects(text: str) -> Iterator[str]:
    end = 0
    while start := _OBJECT_START.search(text, end):
        depth = 0
        for token in _STRING_OR_BRACE.finditer(text, start.start()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                end = token.end()
                break
        else:
            raise BadReply("its JSON is cut off")
        yield text[start.start() : end]
