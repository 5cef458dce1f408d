"""Secrets whose exact values we hold."""

import os
import re
from collections.abc import Iterable, Iterator

from fieldterm.chatlog.redaction.values import REDACTED, SHORTEST_SECRET, Span
from fieldterm.text import clean_text

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)


def secrets_in_environment() -> list[str]:
    """Return the values of the environment variables whose names suggest a secret."""
    return [clean_text(value) for name, value in os.environ.items() if _SECRET_NAME.search(name)]


class KnownSecrets:
    """Replaces exact values and nothing else."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: list[str] = []
        self.add(*values)

    def add(self, *values: str) -> None:
        long_enough = {value for value in map(str.strip, values) if len(value) >= SHORTEST_SECRET}
        self.values = sorted({*self.values, *long_enough}, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self.values:
            text = text.replace(value, REDACTED)
        return text

    def spans(self, text: str) -> Iterator[Span]:
        """Where each stands, whole or cut short by an ellipsis."""
        for value in self.values:
            start = text.find(value[:SHORTEST_SECRET])
            while start >= 0:
                found = text[start : start + len(value)]
                if found != value:
                    found = found.partition("…")[0]
                end = start + len(found)
                is_secret = found == value or (
                    value.startswith(found) and text.startswith("…", end)
                )
                if is_secret:
                    yield start, end
                start = text.find(
                    value[:SHORTEST_SECRET], end if is_secret and found else start + 1
                )
