"""Recognising credentials, so that they stay out of prompts, storage, messages and pickles."""

from collections.abc import Callable
from collections.abc import Iterable
import os
import re
import unicodedata

REDACTED = "[redacted]"

_WORD = re.compile(r"[^\W\d_]+|\d+")
_CAPITAL_OF_A_WORD = re.compile(r"[A-Z](?:(?<=[a-z].)|(?<=[A-Z].)(?=[a-z]))")

# No boundary on the left, where words get glued on: PGPASSWORD, clientsecret.
_SECRET_WORD = (
    r"(passw(or)?d|passphrase|secret|credential|authori[sz]ation|bearer|cookie"
    r"|(api|access|private|account|secret) ?key|(api|auth|access) ?token|\b(pwd|cred|dsn|jwt))s?\b"
)
_ENDS_AS_A_SECRET = re.compile(rf"({_SECRET_WORD}|\bauth)[ \d]{{0,9}}$")
_MAY_NAME_A_SECRET = re.compile(
    rf"{_SECRET_WORD}|((?<!mon|tur|don|hoc|joc|his)key|token)\b"
    r"|\b(auth|pass|pw|pat|session|signature)\b"
)
# To take linear time, only the last part of an alternative may repeat without a bound.
_SECRET_TEXT = re.compile(
    r"""
      -----BEGIN[A-Z ]{1,40}-----.*                                     # PEM blocks
    | (?<=://)([^\s/:@]{0,200}:\S{1,4000}|[^\s/@]{1,4000})(?=@)         # ://user:password@host
    | (?<![^\s"'=])\w[\w.-]{0,40}:(?!//)[^\s@]{1,200}(?=@(?!sha256:)[a-z])  # with no scheme
    | \b(sk|pk|rk|hf|gsk|xai|gh[opsu]|github_pat|glpat|xox[a-z]|lsv2)[-_]
        (?=[\w*.-]{0,100}[\dA-Z*])[\w*.-]{8,}                           # known prefixes
    | \b(AKIA|ASIA|AIza|eyJ)[\w.-]{12,}
    | (?i:\bbearer\s{1,9}(?=\S{0,100}[\d=_-])\S{8,})
    | (?i:(passw(or)?d|passphrase|pwd|secret|credentials?|authorization|cookie
        |(api|access|secret)[-_ ]?key)["']?\s{0,40}[=:]\s{0,40}((basic|bearer|token)\s{1,9})?
        ("[^"]{0,4000}"|'[^']{0,4000}'|\S+))
    | (?i:(token|key|sig|signature)["']?\s{0,40}[=:]\s{0,40}["']?
        (?![\d.]{1,40}\b)(?=(?:[a-z_+/=%-]{0,100}\d){2})[\w+/=%.-]{8,})
    | (?i:(?<![\w-])--([\w-]{0,40}(password|secret|key|token)|pass|auth)    # on a command line
        ["',\s]{1,9}(?!--)\S+)
    | (?<![\w-])(-[a-zA-Z]{0,4}[uU]|--(proxy-)?user)["',\s=]{0,9}
        [\w.@\\-]{1,100}[:%](?!//)\S+                                   # curl -u user:password
    | \b(mysql|mariadb|mongo|sshpass|sqlcmd|redis-cli|(docker|podman|az|oc)\ login)
        .{0,1000}?[\s"']-[pPa](?!\s\d{4,5}\b)(["'],)?\s{0,9}("[^"]{0,200}"|'[^']{0,200}'|\S+)
    | \b(?=[A-Za-z\d]{24})(?=(?:[A-Za-z]{0,100}\d){4})(?=\d{0,100}[A-Za-z])
        [A-Za-z\d]+                                                     # long random strings
    """,
    re.VERBOSE | re.DOTALL,
)


def words(name: str) -> str:
    """``"myAPIKey2"``, ``"MY_API_KEY_2"`` and ``"my/api-key.2"`` all give ``"my api key 2"``."""
    plain = unicodedata.normalize("NFKC", name)
    return " ".join(_WORD.findall(_CAPITAL_OF_A_WORD.sub(r" \g<0>", plain).casefold()))


def is_credential(name: str, value: object) -> bool:
    """A number under ``auth_latency`` is a metric; text under ``hf_token`` is a secret."""
    spellings = words(name), words(name.casefold())  # Split by case, "PassWord" is two words.
    if any(map(_ENDS_AS_A_SECRET.search, spellings)):
        return True
    items = value if isinstance(value, list | tuple) else [value]
    is_numeric = all(isinstance(item, (int, float)) for item in items)
    return not is_numeric and any(map(_MAY_NAME_A_SECRET.search, spellings))


def find_secrets(name: str, values: Iterable[object]) -> list[bool]:
    """Which of a parameter's values are credentials, by their look or by the parameter's name."""
    remove = redactor()
    # "[CLS]" under pad_token and "length" under sort_key are no secrets; "ab12cd34" would be.
    is_named, may_be_named = is_credential(name, 0), is_credential(name, "")

    def is_secret(value: object) -> bool:
        if value is None or isinstance(value, int | float):
            return False
        text = str(value)
        is_opaque = len(text) >= 8 and any(map(str.isdigit, text))
        return is_named or (may_be_named and is_opaque) or remove(text) != text

    return list(map(is_secret, values))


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
