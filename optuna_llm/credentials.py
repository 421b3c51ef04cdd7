"""Recognising credentials, so that they stay out of prompts, storage, messages and pickles."""

from collections.abc import Callable
from collections.abc import Iterable
import os
import re
import unicodedata

REDACTED = "[redacted]"

_WORD = re.compile(r"[^\W\d_]+|\d+")
_CAPITAL_OF_A_WORD = re.compile(r"[A-Z](?:(?<=[a-z].)|(?<=[A-Z].)(?=[a-z]))")
_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|credential|authori[sz]ation|bearer|cookie"
    r"|(api|access|private|account) ?key|(api|auth|access) ?token\b|\b(pwd|auth|creds?|dsn|jwt)\b"
)
_AMBIGUOUS_NAME = re.compile(r"(key|token)\b|\b(pass|pw|pat|session|signature)\b")
_SECRET_TEXT = re.compile(
    r"""
      -----BEGIN[A-Z ]+-----.*                                          # PEM blocks
    | (?<=://)([^\s/:@]*:\S+|[^\s/@]+)(?=@)                             # user:password@host
    | \b(sk|pk|rk|hf|gsk|xai|gh[opsu]|github_pat|glpat|xox[a-z]|lsv2)[-_]
        (?=[\w*.-]*[\dA-Z*])[\w*.-]{8,}                                 # known prefixes
    | \b(AKIA|ASIA|AIza|eyJ)[\w.-]{12,}
    | (?i:\bbearer\s+(?=\S*[\d=_-])\S{8,})
    | (?i:(passw(or)?d|pwd|secret|credentials?|authorization|(api|access|secret)[-_ ]?key)
        ["']?\s*[=:]\s*((basic|bearer|token)\s+)?("[^"]*"|'[^']*'|\S+))
    | (?i:--[\w-]*(password|secret|key|token)\s+\S+)                    # on a command line
    | (?i:(token|key|sig|signature)["']?\s*[=:]\s*["']?
        (?![\d.]+\b)(?=(?:[a-z_+/=%-]*\d){2})[\w+/=%.-]{8,})
    | \b(?=(?:[A-Za-z]*\d){4})(?=\d*[A-Za-z])[A-Za-z\d]{24,}\b           # long random strings
    """,
    re.VERBOSE | re.DOTALL,
)


def words(name: str) -> str:
    """``"myAPIKey2"``, ``"MY_API_KEY_2"`` and ``"my/api-key.2"`` all give ``"my api key 2"``."""
    plain = unicodedata.normalize("NFKC", name)
    return " ".join(_WORD.findall(_CAPITAL_OF_A_WORD.sub(r" \g<0>", plain).casefold()))


def is_credential(name: str, value: object) -> bool:
    """A number under ``token_accuracy`` is a metric; text under ``hf_token`` is a secret."""
    spelt = words(name)
    if _SECRET_NAME.search(spelt) or _SECRET_NAME.search(name.casefold()):
        return True
    items = value if isinstance(value, list | tuple) else [value]
    is_numeric = all(isinstance(item, (int, float)) for item in items)
    return not is_numeric and _AMBIGUOUS_NAME.search(spelt) is not None


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Remove ``known`` secrets, those in the environment, and whatever looks like one."""
    return redactor(known)(text)


def redactor(known: Iterable[str] = ()) -> Callable[[str], str]:
    """:func:`redact` for many texts, since reading the environment takes longer than one."""
    names = (name for name in os.environ if name.endswith(("KEY", "TOKEN", "SECRET", "PASSWORD")))
    secrets = [secret for secret in (*known, *(os.environ[n] for n in names)) if len(secret) >= 6]

    def remove(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, REDACTED)
        return _SECRET_TEXT.sub(REDACTED, text)

    return remove
