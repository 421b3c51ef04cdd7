"""Finding the one JSON object in a reply. Nothing is guessed and nothing unfinished is closed."""

import json
import re
from typing import Any

import json5

_TAG = r"(?:think|thinking|thought|reasoning|scratchpad)"
_THINKING_END = re.compile(rf"</{_TAG}>|\[/think\]|<\|channel\|>final", re.IGNORECASE)
_LANDMARK = re.compile(
    rf"(?P<thinking><{_TAG}>|\[think\]|<\|channel\|>analysis)"
    r"""|(?P<json>(?:\[\s*)?\{\s*(?:["']|//|/\*|\#\s|\w+: *["'{[\d.-]|\Z))"""
    rf"|{_THINKING_END.pattern}",
    re.IGNORECASE,
)
_TOKEN = re.compile(
    r"""
      "(?:[^"\\]|\\.)*+"? | '(?:[^'\\]|\\.)*+'?    # strings
    | (?://|\#)[^\n]* | /\*.*?(?:\*/|\Z)           # comments
    | \b(?:True|False|None)\b | [][{}]
    """,
    re.VERBOSE | re.DOTALL,
)
_FROM_PYTHON = {"True": "true", "False": "false", "None": "null"}


class BadReply(Exception):
    """A reply cannot be used. The message tells the model why."""


def find_object(text: str, key: str) -> dict[str, Any]:
    """The last object in the answer that has ``key``, or else its only object or list."""
    spans = _outermost_json(text)
    final = [span for span in spans if re.search(rf"\b{key}[\"']?\s*:", span)][-1:] or spans
    if len(final) != 1:
        raise BadReply(f"it holds {len(final)} JSON objects instead of one")
    try:
        value = _loads(final[0])
    except (ValueError, RecursionError) as error:
        raise BadReply(f"it is not valid JSON ({error})") from None
    return value if isinstance(value, dict) else {key: value}


def _loads(text: str) -> Any:
    """JSON5 has trailing commas, single quotes and comments. Its parser is far slower."""
    try:
        return json.loads(text, strict=False)
    except ValueError:
        return json5.loads(_TOKEN.sub(_from_python, text), strict=False)


def _from_python(token: re.Match[str]) -> str:
    return "" if token[0].startswith("#") else _FROM_PYTHON.get(token[0], token[0])


def _outermost_json(text: str) -> list[str]:
    """Passes over thinking, whose opening tag may be missing: servers may put it in the prompt."""
    spans: list[str] = []
    position = 0
    while landmark := _LANDMARK.search(text, position):
        start = landmark.start()
        if landmark["json"] and (end := _end_of_json(text, start)):
            spans.append(text[start:end])
            position = end
        elif closing := _THINKING_END.search(text, start):
            spans = spans if landmark["thinking"] else []
            position = closing.end()
        else:
            raise BadReply(
                "its JSON is cut off" if landmark["json"] else "it ended while still thinking"
            )
    return spans


def _end_of_json(text: str, start: int) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    return None
