"""Secrets whose exact values we know, such as the keys in the environment."""

import os
import re
from collections.abc import Iterable, Iterator

from fieldterm.chatlog.redaction.values import MIN_SECRET_LENGTH, REDACTED, Span
from fieldterm.text import clean_text

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)


def secrets_in_environment() -> list[str]:
    """Return the values of the environment variables whose names suggest a secret."""
    return [clean_text(value) for name, value in os.environ.items() if _SECRET_NAME.search(name)]


class KnownSecrets:
    """A set of exact values to hide. It finds nothing by pattern."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: list[str] = []
        self.add(*values)

    def add(self, *values: str) -> None:
        long_enough = {value for value in map(str.strip, values) if len(value) >= MIN_SECRET_LENGTH}
        self.values = sorted({*self.values, *long_enough}, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self.values:
            text = text.replace(value, REDACTED)
        return text

    def spans(self, text: str) -> Iterator[Span]:
        """Yield where each value is in the text, whole or cut short by an ellipsis."""
        for value in self.values:
            prefix = value[:MIN_SECRET_LENGTH]
            start = text.find(prefix)
            while start >= 0:
                end = _end_of_secret(text, start, value)
                if end is not None:
                    yield start, end
                start = text.find(prefix, max(start + 1, end or 0))


def _end_of_secret(text: str, start: int, value: str) -> int | None:
    if text.startswith(value, start):
        return start + len(value)
    beginning = text[start : start + len(value)].partition("…")[0]
    end = start + len(beginning)
    is_cut_short = value.startswith(beginning) and text.startswith("…", end)
    return end if is_cut_short else None
