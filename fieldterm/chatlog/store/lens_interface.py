"""The part of the storage interface that holds a team's lenses. One's own lenses are files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from msgspec import Struct


class TeamLens(Struct, kw_only=True):
    """A lens as its author pushed it. The ids and the name are those on the author's machine."""

    project: str
    root: str
    """The id of the chat or the series at the bottom of the stack of lenses."""
    chat: str
    """The id of what the lens is directly over: the root, or another lens."""
    name: str
    members: list[str]
    """The ids of the plain chats under it, in order. It is removed when any of them is."""
    markup: str = ""
    record: str = ""
    person: str = ""
    """Its author. The store fills this in."""
    version: str = ""
    """Changes whenever the lens does. The store fills this in."""


class PushedLens(Struct):
    """What a push needs to know about a lens that this member pushed before."""

    origin: str
    """Identifies the archive that it was pushed from, since a member may have several."""
    signature: str
    written: int
    """When it was saved, in Unix milliseconds."""


class LensStore(ABC):
    @property
    @abstractmethod
    def member(self) -> str:
        """The name of the person who is connected."""

    @abstractmethod
    def lenses(self, roots: Sequence[str] | None = None, *, text: bool) -> list[TeamLens]:
        """All lenses, or those over these roots. Those of a chat's own person come first.

        Without `text`, they have no markup and no record.
        """

    @abstractmethod
    def checksum(self) -> int:
        """A number that changes when any lens does. It is 0 if there are none."""

    @abstractmethod
    def pushed(self) -> dict[str, PushedLens]:
        """This member's own lenses, by their ids, which are CHAT#LENS."""

    @abstractmethod
    def write(self, lens: TeamLens, pushed: PushedLens) -> None:
        """Add or replace one of this member's lenses. Its members must be in its project."""

    @abstractmethod
    def remove(self, lens_ids: Sequence[str]) -> None:
        """Remove these of this member's lenses."""
