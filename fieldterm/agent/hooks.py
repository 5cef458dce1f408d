"""Hooks are functions from outside the agent that it calls at fixed points of a turn."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from fieldterm.errors import FieldtermError

HookKind = Literal["context", "guard", "observer", "command", "save", "restore"]


class HookError(FieldtermError):
    """A hook raised an error, ran out of time, or could not be reached."""


@dataclass(frozen=True, slots=True)
class Hook:
    kind: HookKind
    name: str
    """The name that people see. A command's name includes its slash."""
    key: str
    """Stays the same when its code is run again. A `save` shares it with its `restore`."""
    call: Callable[..., Awaitable[Any]]
    """Takes and returns JSON values. Raises HookError."""
    mandatory: bool = False
    """If this guard fails, the call is refused. Any other guard that fails is skipped."""
    help: str = ""
    from_archive: bool = False
    """What it returns may quote the archive."""
    optional: bool = False
    """Without consent to send archive text, this context is left out and nobody is asked."""
    is_file: bool = False
    """This state is a file, which its hooks pass as base64."""
    chat_wins: bool = False
    """This state is restored even if it was changed outside the chat."""


Hooks = Callable[[HookKind], list[Hook]]
"""Returns the hooks of one kind. They can change between any two calls."""


def no_hooks(kind: HookKind) -> list[Hook]:
    return []
