"""The files of saved state. Each run of the app writes its own, so two windows never clash."""

import os
import secrets
import signal
import threading
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import msgspec
import psutil

from fieldterm.files import write_atomically
from fieldterm.folders import data_folder
from fieldterm.logs import logger
from fieldterm.screens.saved_state.model import VERSION, AppState

_MAX_FILES_PER_DOCUMENT = 8
_EXIT_WAIT_SECONDS = 3


class _Owner(msgspec.Struct):
    """The process that writes a file. Its start time tells it from a later one with the same id."""

    pid: int
    started: float

    def find(self) -> psutil.Process | None:
        with suppress(psutil.Error, ValueError, OverflowError):
            process = psutil.Process(self.pid)
            is_same = process.create_time() == self.started
            if is_same and process.status() != psutil.STATUS_ZOMBIE and self.pid != os.getpid():
                return process
        return None


class _Version(msgspec.Struct):
    version: int


class _Record(_Version):
    document: str
    owner: _Owner
    state: AppState


def take_over_session(session: str) -> Path | None:
    """End the app that an earlier connection of this SSH session left, and return its document.

    The server does not notice a frozen link, so that app may still be running. Returns None on a
    session's first connection.
    """
    for path in _newest_first(f"*-{_digest(session)}.json"):
        if record := _read(path):
            if process := record.owner.find():
                with suppress(psutil.Error):
                    process.send_signal(signal.SIGHUP)  # It saves its state, and then exits.
                    process.wait(_EXIT_WAIT_SECONDS)
            return Path(record.document)
    return None


class StateStore:
    def __init__(self, document: Path, session: str = "", read_only: bool = False) -> None:
        """`session` names a run of `fieldterm ssh`, whose connections share one file."""
        self._document = str(document)
        # A read-only window cannot save code, so it must not take over another's unsaved text.
        self._prefix = _digest(f"{document}\0{read_only}")
        self._path = _folder() / f"{self._prefix}-{_digest(session or secrets.token_hex())}.json"
        self._owner = _Owner(os.getpid(), psutil.Process().create_time())
        self._taken_over: Path | None = None
        self._latest = b""
        self._written = b""
        self._write_lock = threading.RLock()  # A signal's handler may interrupt a write.

    def load(self) -> AppState:
        """Return this session's state, or else the document's newest. Bad files are passed over."""
        for path in [self._path, *_newest_first(f"{self._prefix}-*.json")]:
            record = _read(path)
            if record is None:
                continue
            if record.owner.find():
                record.state.workspace.unsaved = None  # That window will save it itself.
            elif path != self._path:
                self._taken_over = path
            return record.state
        return AppState()

    def update(self, state: AppState) -> bool:
        """Set what `write` will store. Returns whether that has changed."""
        blocks = {chat: block for chat, block in state.lens_blocks.items() if block.text}
        kept = msgspec.structs.replace(state, lens_blocks=blocks)
        previous = self._latest
        self._latest = msgspec.json.encode(_Record(VERSION, self._document, self._owner, kept))
        return self._latest != previous

    def write(self) -> None:
        """Store the last update. It may be called from any thread."""
        with self._write_lock:
            data = self._latest
            if data == self._written:
                return
            write_atomically(self._path, data)
            if not self._written:
                self._remove_old_files()
            self._written = data

    def _remove_old_files(self) -> None:
        if self._taken_over:
            self._taken_over.unlink(missing_ok=True)
        for path in _newest_first(f"{self._prefix}-*.json")[_MAX_FILES_PER_DOCUMENT:]:
            path.unlink(missing_ok=True)


def _folder() -> Path:
    return data_folder() / "app-state"


def _digest(text: str) -> str:
    return blake2b(os.fsencode(text), digest_size=8).hexdigest()


def _newest_first(pattern: str) -> list[Path]:
    times = {}
    for path in _folder().glob(pattern):
        with suppress(FileNotFoundError):  # Another window has just removed it.
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def _read(path: Path) -> _Record | None:
    try:
        data = path.read_bytes()
        if msgspec.json.decode(data, type=_Version).version == VERSION:
            return msgspec.json.decode(data, type=_Record)
    except FileNotFoundError:
        pass
    except (OSError, ValueError, msgspec.DecodeError) as error:
        logger().warning("A file of saved state cannot be read: %s", type(error).__name__)
    return None
