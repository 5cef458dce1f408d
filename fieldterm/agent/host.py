"""All that the agent needs from the place where it works."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from fieldterm.agent.providers.models import Models
from fieldterm.agent.tools.definition import Tool
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.errors import FieldtermError

HookKind = Literal["context", "guard", "observer", "command", "save", "restore"]


class HookError(FieldtermError):
    """A hook threw, overran, or could not be reached."""


@dataclass(frozen=True, slots=True)
class Hook:
    kind: HookKind
    name: str
    """For people; a command's name has its slash."""
    key: str
    """The same after its code is run again, and for a `save` and its `restore`."""
    call: Callable[..., Awaitable[Any]]
    """Takes and gives JSON values. Raises HookError."""
    mandatory: bool = False
    help: str = ""
    from_archive: bool = False
    optional: bool = False
    """Context from the archive that is left out rather than asked about."""


class Host(Protocol):
    folder: Path
    ledger_folder: Path
    secrets: KnownSecrets

    def tools(self) -> list[Tool]: ...

    def hooks(self, kind: HookKind) -> list[Hook]: ...

    def surroundings(self, chat: str) -> str:
        """Markdown on what is there now, for the model."""

    def store_blob(self, data: bytes, suffix: str) -> str:
        """Returns its name in the document's `blobs/`."""

    async def undo_edits(self, numbers: list[int], apply: bool) -> tuple[list[str], list[str]]:
        """The names of what is (or would be) put back, and of what is spared."""

    async def seed(self, chat: str, address: str, models: Models) -> tuple[str, str]:
        """An archived chat's id, and what to tell a model of it up to that block."""
