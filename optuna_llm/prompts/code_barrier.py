"""The information barrier for source code, which loses its credentials and quoted test scores.

Names stay as they are: ``password=args.password`` and ``evaluate(X_test)`` give nothing away.
"""

import ast
import re

from optuna_llm.credentials import REDACTED
from optuna_llm.credentials import find_secrets
from optuna_llm.credentials import is_credential
from optuna_llm.credentials import redact
from optuna_llm.credentials import words
from optuna_llm.prompts.barrier import names_test_set

_WITHHELD = "[withheld]"

_COMMENT_OR_STRING = re.compile(
    r"""
      (?P<comment>\#.*(\n[ \t]*\#.*)*)
    | (?P<quote>'{3}|"{3})(?P<long>(?s:\\.|[^\\])*?)(?P=quote)
    | (?P<mark>['"])(?P<short>((?s:\\.)|[^\\\n])*?)(?P=mark)
    """,
    re.VERBOSE,
)
_NAME = re.compile(r"login\(|[^\W\d]\w*")
_SENTENCE = re.compile(r"""(["'])\w+( \w+){2,}[.:?! ]*\1""")
_NAMED_NUMBER = re.compile(r"""\b(\w+)(["']?\]?(?:: *\w+)? *[=:] *)(-?\d+\.?\d*)""")
_NAMED_VALUE = re.compile(r"""\b(\w+)(["']? *[=:] *)(\S.*)""")
_SCORE = re.compile(r"\d*\.\d{2,}|\d+\.\d|\d+ ?%")
_TEST_SETTING = re.compile(r"test (size|frac|ratio|split|batch|file|path|dir|every|interval)")


def screen(source: str) -> str:
    if not _is_python(source):
        source = "\n\n".join(map(_screen_paragraph, source.split("\n\n")))
    return _NAMED_NUMBER.sub(_screen_number, _COMMENT_OR_STRING.sub(_screen_literal, source))


def _is_python(source: str) -> bool:
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError):
        return False
    # "password: hunter2" is YAML, and "TOKEN=abc" is a shell's, though Python can parse them.
    return any(not isinstance(node, ast.Assign | ast.AnnAssign) for node in statements)


def _screen_paragraph(text: str) -> str:
    """Outside Python a value needs no quotes, and a heading speaks for the lines below it."""
    text = redact(_NAMED_VALUE.sub(_screen_value, text))
    return _SCORE.sub(_WITHHELD, text) if _names_test_result(text) else text


def _screen_value(match: re.Match[str]) -> str:
    name, sign, value = match.groups()
    return name + sign + REDACTED if any(find_secrets(name, [value])) else match[0]


def _screen_literal(match: re.Match[str]) -> str:
    before = match.string[: match.start()]
    if comment := match["comment"]:
        line = before.rpartition("\n")[2]
        has_figure = names_test_set(comment) and any(map(str.isdigit, comment))
        if has_figure or (_names_test_result(line) and _SCORE.search(comment)):
            return f"# {_WITHHELD}"
        return "\n".join(map(redact, _NAMED_VALUE.sub(_screen_value, comment).split("\n")))

    quote, text = match["quote"] or match["mark"], match["long"] or match["short"] or ""
    names = _names_before(before)
    if "login(" in names or any(any(find_secrets(name, [text])) for name in names):
        text = REDACTED
    elif names_test_set(text) and _SCORE.search(text):
        text = _WITHHELD
    return quote + redact(text) + quote


def _names_before(code: str) -> list[str]:
    """Those on the line of the string that follows, or on the last, if that ends in ``= (``."""
    head, _, line = code.rstrip("rbfRBF").rpartition("\n")
    if not line.strip() and head.endswith(("(", "[", "\\")):
        line = head.rpartition("\n")[2]
    return _NAME.findall(_SENTENCE.sub("", line))


def _screen_number(match: re.Match[str]) -> str:
    """``BEST_TEST_AUC = 0.93``, but not a sum that starts at zero."""
    name, sign, value = match.groups()
    is_score = "." in value and float(value) != 0 and _names_test_result(name)
    return name + sign + _WITHHELD if is_score or is_credential(name, 0) else match[0]


def _names_test_result(text: str) -> bool:
    return names_test_set(_TEST_SETTING.sub("", words(text)))
