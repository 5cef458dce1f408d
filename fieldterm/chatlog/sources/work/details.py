"""What a log says about a call beyond its text, packed into `Tool.details`.

An open chat holds these bytes for every call, so they repeat little of the call's arguments.
"""

import zlib
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from fieldterm.chatlog.model import Tool
from fieldterm.chatlog.work.model import Action, Commit, Hunk


class Site(Struct, array_like=True, frozen=True, gc=False):
    """A run of whole lines in which a call replaced some text, with a few lines around it."""

    line: int
    around: tuple[str, ...]
    """The run's text before the call, split at each occurrence of the replaced text."""


class FileDiff(Struct, array_like=True, frozen=True, gc=False):
    """The log's own diff of one file."""

    hunks: tuple[Hunk, ...]
    action: Action = "modify"
    path: str = ""
    """This is empty if the call can change only one file."""
    is_box: bool = False


class Details(Struct, array_like=True, frozen=True, gc=False):
    """This is stored as an array: add fields at the end, with a default."""

    exit_status: int | None = None
    sites: tuple[Site, ...] = ()
    packed_diffs: bytes = b""
    commits: tuple[Commit, ...] = ()
    """Those of a call that is not itself a command, such as a program."""

    @property
    def diffs(self) -> list[FileDiff]:
        return _DIFFS.decode(zlib.decompress(self.packed_diffs)) if self.packed_diffs else []


_NO_DETAILS = Details()
_DETAILS = msgspec.msgpack.Decoder(Details)
_DIFFS = msgspec.msgpack.Decoder(list[FileDiff])


def details_of(tool: Tool) -> Details:
    return _DETAILS.decode(tool.details) if tool.details else _NO_DETAILS


def record_exit_status(tool: Tool, status: object) -> None:
    """Keep a status that is not 0. A command that did not fail is taken to have that one."""
    if type(status) is int and 0 < abs(status) < 2**32:
        _record(tool, Details(exit_status=status))


def record_reported_status(tool: Tool, status: int) -> None:
    """Keep any status, for a program whose log does not always give one."""
    _record(tool, Details(exit_status=status))


def record_sites(tool: Tool, sites: Iterable[Site]) -> None:
    _record(tool, Details(sites=tuple(sites)))


def record_diffs(tool: Tool, diffs: list[FileDiff]) -> None:
    _record(tool, Details(packed_diffs=zlib.compress(msgspec.msgpack.encode(diffs))))


def add_commits(tool: Tool, commits: Iterable[Commit]) -> None:
    _record(tool, msgspec.structs.replace(details_of(tool), commits=tuple(commits)))


def _record(tool: Tool, details: Details) -> None:
    tool.details = msgspec.msgpack.encode(details)
