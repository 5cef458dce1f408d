"""The chats that can be sent mail. Each has a file, whose time of change is its heartbeat."""

import os
import shutil
import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.agent.mail.inbox import Inbox, is_address, mail_folder
from fieldterm.chatlog.sources.own.records import FOLDER
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically

VERSION = 1
STALE_SECONDS = 15
_GRACE_SECONDS = 30 * 24 * 3600
_MIN_PREFIX_CHARS = 4
_MAX_CANDIDATES = 10


class Entry(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    address: str
    name: str
    """Its document's name, and then `/` and its own unless it is the document's chat."""
    archive_name: str
    document: str
    key: str

    @property
    def exists(self) -> bool:
        return os.path.exists(Path(self.document, FOLDER, f"{self.key}.jsonl"))


class Listing(Struct):
    """An entry as people and models see it."""

    address: str
    name: str
    alive: bool
    waiting: int


def address_for(chat_id: str, document: Path) -> str:
    """Return the chat's id, with a suffix in a copy of a document that has the id already."""
    suffixed = f"{chat_id}-{blake2b(os.fsencode(document), digest_size=3).hexdigest()}"
    if _path(suffixed).exists():
        return suffixed
    owner = read_entry(chat_id)
    is_copy = owner and owner.document != str(document) and owner.exists
    return suffixed if is_copy else chat_id


def register(entry: Entry) -> None:
    write_atomically(_path(entry.address), msgspec.json.encode(entry))


def beat(entry: Entry) -> None:
    try:
        os.utime(_path(entry.address))
    except FileNotFoundError:
        register(entry)


def mark_stopped(entry: Entry) -> None:
    stale = time.time() - STALE_SECONDS
    with suppress(OSError):
        os.utime(_path(entry.address), (stale, stale))


def is_alive(entry: Entry) -> bool:
    return abs(time.time() - _last_beat(entry)) < STALE_SECONDS


def read_entry(address: str) -> Entry | None:
    """Return None if there is no such file, or if it is torn or from a later release."""
    if not is_address(address):
        return None
    try:
        entry = msgspec.json.decode(read_text(_path(address)), type=Entry)
    except (OSError, FieldtermError, msgspec.DecodeError, RecursionError):
        return None
    return entry if entry.version <= VERSION and entry.address == address else None


def entries() -> list[Entry]:
    """Return the chats whose logs are still there, by name."""
    return sorted(_current(_all_entries()), key=lambda entry: (entry.name, entry.address))


def prune() -> None:
    """Remove what is kept for deleted chats.

    A missing document may only have been moved, so its chats get some time, as does unread mail.
    """
    known = _all_entries()
    for entry in set(known) - set(_current(known)):
        inbox = Inbox(entry.address)
        may_return = not os.path.isdir(entry.document) or inbox.names()
        grace_seconds = _GRACE_SECONDS if may_return else STALE_SECONDS
        if time.time() - _last_beat(entry) >= grace_seconds:
            shutil.rmtree(inbox.folder, ignore_errors=True)
            options_path(entry.address).unlink(missing_ok=True)
            _path(entry.address).unlink(missing_ok=True)


def options_path(address: str) -> Path:
    return mail_folder() / "options" / f"{address}.json"


def listings(everyone: bool = False) -> list[Listing]:
    """List the chats that are alive or have mail waiting, or else everyone."""
    rows = [
        Listing(entry.address, entry.name, is_alive(entry), len(Inbox(entry.address).messages()))
        for entry in entries()
    ]
    return [row for row in rows if everyone or row.alive or row.waiting]


def format_listings(rows: list[Listing]) -> str:
    width = max(len(row.address) for row in rows)
    lines = []
    for row in rows:
        state = "alive" if row.alive else "stopped"
        waiting = f"  ({row.waiting} waiting)" if row.waiting else ""
        lines.append(f"{row.address:{width}}  {state:7}  {row.name}{waiting}")
    return "\n".join(lines)


def resolve(name: str) -> Entry:
    """Find a chat by its address, its name, the last part of that, or the start of its address."""
    wanted = name.strip().casefold()
    if (entry := read_entry(wanted)) and entry.exists:
        return entry
    known = entries()
    matches = [
        entry for entry in known if wanted in (entry.name.casefold(), entry.archive_name.casefold())
    ]
    matches = matches or [
        entry
        for entry in known
        if entry.name.casefold().endswith(f"/{wanted}")
        or (len(wanted) >= _MIN_PREFIX_CHARS and entry.address.startswith(wanted))
    ]
    if not matches:
        raise FieldtermError(f"No chat in the directory is called '{name[:80]}'.")
    if len(matches) > 1:
        listed = ", ".join(f"{entry.address} ({entry.name})" for entry in matches[:_MAX_CANDIDATES])
        raise FieldtermError(f"'{name[:80]}' fits {len(matches)} chats. Use an address: {listed}.")
    return matches[0]


def _all_entries() -> list[Entry]:
    found = (read_entry(path.stem) for path in (mail_folder() / "directory").glob("*.json"))
    return [entry for entry in found if entry]


def _current(known: list[Entry]) -> list[Entry]:
    """A document that is made again where one was deleted takes over that one's logs' paths."""
    by_log = {(entry.document, entry.key): entry for entry in sorted(known, key=_last_beat)}
    return [entry for entry in by_log.values() if entry.exists]


def _last_beat(entry: Entry) -> float:
    try:
        return _path(entry.address).stat().st_mtime
    except FileNotFoundError:
        return 0.0


def _path(address: str) -> Path:
    return mail_folder() / "directory" / f"{address}.json"
