"""The logged calls of a document's own tools, and the record of those that have been reviewed."""

from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.tools.definition import wire_name
from fieldterm.chatlog.sources.own import records as r
from fieldterm.files import write_atomically
from fieldterm.versioned_json import CAN_BE_DELETED, read_versioned

VERSION = 1
FOLDER = "tool-reviews"
_REVIEWED_FILE = f"{FOLDER}/reviewed.json"


class LoggedCall(NamedTuple):
    time: float
    id: str
    tool: str
    arguments: str
    ok: bool
    result: str
    from_archive: bool


class _Reviewed(Struct):
    version: int = VERSION
    calls: set[str] = set()


def unreviewed_calls(document: Path, tools: Container[str]) -> list[LoggedCall]:
    """Return the calls of these tools in all chats and branches, oldest first."""
    reviewed = _read_reviewed(document).calls
    calls = [
        call
        for path in sorted((document / r.FOLDER).glob("*.jsonl"))
        for call in _calls_in(ChatLog(document, path.stem), path.stem)
        if call.tool in tools and call.id not in reviewed
    ]
    return sorted(calls, key=lambda call: call.time)


def mark_reviewed(document: Path, calls: list[LoggedCall]) -> None:
    reviewed = _read_reviewed(document)
    reviewed.calls.update(call.id for call in calls)
    write_atomically(
        document / _REVIEWED_FILE, msgspec.json.encode(reviewed, order="deterministic")
    )


def _calls_in(log: ChatLog, chat: str) -> Iterator[LoggedCall]:
    requests: dict[tuple[str, str], r.ToolCall] = {}
    for record in log.lines:
        if isinstance(record, r.Replied):
            requests |= {(record.node, call.id): call for call in record.calls}
        elif isinstance(record, r.Result) and (call := requests.get((record.node, record.call))):
            entry = log.tree.entries[record.node]
            if not record.cancelled:  # A refusal says nothing about the tool's description.
                yield LoggedCall(
                    time=entry.step.time,
                    id=f"{chat}/{record.node}/{record.call}",
                    tool=wire_name(call.tool),
                    arguments=call.arguments,
                    ok=record.ok,
                    result=record.text,
                    from_archive=record.from_archive or entry.from_archive,
                )


def _read_reviewed(document: Path) -> _Reviewed:
    try:
        return read_versioned(document / _REVIEWED_FILE, _Reviewed, VERSION, CAN_BE_DELETED)
    except FileNotFoundError:
        return _Reviewed()
