"""What a person answers when the agent asks for a secret. It is never logged."""

import re

from msgspec import Struct

from fieldterm.chatlog.redaction.values import MIN_SECRET_LENGTH
from fieldterm.errors import FieldtermError

_NAME = re.compile(r"[A-Z][A-Z0-9_]*")
_RESERVED = re.compile(
    r"PATH|HOME|SHELL|IFS|ENV|PWD|TMPDIR|PS4|SHELLOPTS|(LD|DYLD|BASH|FIELDTERM)_\w*"
)


class SecretAnswer(Struct):
    name: str
    value: str
    save: bool = False

    def __repr__(self) -> str:
        return f"SecretAnswer({self.name!r})"

    def check(self) -> None:
        check_secret_name(self.name)
        if len(self.value.strip()) < MIN_SECRET_LENGTH:
            raise FieldtermError(
                f"A secret needs {MIN_SECRET_LENGTH} characters or more, to be found and hidden."
            )
        if "\0" in self.value:
            raise FieldtermError("A secret cannot hold a NUL character.")


def check_secret_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise FieldtermError("A secret's name is capitals, digits and _, and starts with a letter.")
    if _RESERVED.fullmatch(name):
        raise FieldtermError(f"{name} changes how commands run, so it cannot name a secret.")
