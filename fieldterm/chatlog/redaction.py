"""Taking secrets out of text that is about to be stored or sent."""

import os
import re
from collections.abc import Iterable

MARK = "[REDACTED]"
_SHORTEST = 8
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
# Only the group that matched is replaced.
_RECOGNISABLE = re.compile(
    r"""
      (-----BEGIN[ A-Z0-9]{0,30}PRIVATE\ KEY[ A-Z]{0,10}-----
        (?:[A-Za-z0-9+/=\s]|\\[nr]|(?<=\w)[:,-](?!-)){20,}+
        (?:-----END[ A-Z0-9]{0,50}-----)?)
    | (?:(?<![\w-])|(?<=\\[nrt]))
      ( sk-(?=[\w-]*\d)[\w-]{20,} | [sr]k_(?:live|test)_\w{16,} | gh[pousr]_\w{30,}
      | github_pat_\w{30,} | glpat-[\w-]{20,} | xox[abeprs]-[\w-]{10,} | (?:AKIA|ASIA)[A-Z0-9]{16}\b
      | AIza[\w-]{35} | (?:hf|gsk|npm)_[A-Za-z0-9]{30,} | pypi-AgE[\w-]{30,}
      | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,} )
    | ://[^\s:/@"]{0,100}:(?![$\{<\[])([^\s/@"]{1,200})@
    | \b[Bb]earer\ ((?=[\w.~+/-]*\d)[\w.~+/-]{16,}=*)
    """,
    re.VERBOSE | re.ASCII,
)


def secrets_in_environment() -> list[str]:
    return [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]


class KnownSecrets:
    """Replaces exact values and nothing else."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: list[str] = []
        self.add(*values)

    def add(self, *values: str) -> None:
        long_enough = {value for value in values if len(value) >= _SHORTEST}
        self.values = sorted({*self.values, *long_enough}, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self.values:
            text = text.replace(value, MARK)
        return text


def redact(text: str, known: KnownSecrets) -> str:
    """Known values, and those that look like keys, tokens or passwords."""

    def replace(found: re.Match[str]) -> str:
        start, end = found.span(found.lastindex or 0)
        return f"{found.string[found.start() : start]}{MARK}{found.string[end : found.end()]}"

    return _RECOGNISABLE.sub(replace, known.hide(text))
