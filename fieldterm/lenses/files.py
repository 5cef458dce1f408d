"""Where our lenses lie on disk: a folder for each chat, and two files for each lens."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store.database import lock
from fieldterm.files import read_text, write_atomically
from fieldterm.folders import make_private
from fieldterm.lenses.names import checked_name, is_lens_name
from fieldterm.lenses.record import (
    Lens,
    NewerRecordError,
    Record,
    decode_record,
    encode_record,
    make_lens,
)

_SEPARATOR = "--"
_LABEL_BYTES = 80
_PLAIN_ID = re.compile(r"[A-Za-z0-9][\w#-]{0,159}", re.ASCII)
# Names the chat when its id had to be hashed. No lens can be called this.
_CHAT_FILE = "_chat.json"


class LensFiles:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[str, list[Path]] = {}
        self._scanned: tuple[int, ...] | None = None
        """The root's `_stamp` when `_folders` was last known to be right."""
        self._holder: int | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes and threads from saving any lens. It may be nested."""
        if self._holder == threading.get_ident():
            yield
            return
        # Beside the folder, which people keep in git.
        with lock(self._root.with_suffix(".lock")):
            self._holder = threading.get_ident()
            try:
                yield
            finally:
                self._holder = None

    def all_lenses(self) -> Iterator[tuple[str, str]]:
        """The chat id and the name of every lens."""
        for key, folders in list(self._scan().items()):
            for folder in folders:
                chat_id = key if _PLAIN_ID.fullmatch(key) else _recorded_id(folder)
                if chat_id:
                    yield from ((chat_id, name) for name in _names_in(folder))

    def names(self, chat: ChatInfo) -> list[str]:
        return [name for folder in self._folders_of(chat) for name in _names_in(folder)]

    def path(self, chat: ChatInfo, name: str) -> Path:
        """The lens's file, whether or not it exists. Only the id in a folder's name counts."""
        file, folders = f"{checked_name(name)}.md", self._folders_of(chat)
        return next((f for f in folders if (f / file).is_file()), folders[0]) / file

    def read(self, chat: ChatInfo, name: str) -> Lens | None:
        path = self.path(chat, name)
        if not path.is_file():
            return None
        record = _read_record(path.with_suffix(".json"))
        return make_lens(name, read_text(path), record)

    def write(self, chat: ChatInfo, name: str, markup: str, record: Record) -> None:
        """Within `locked`, from before the lens that it replaces was read."""
        path, unsaved = self.path(chat, name), self.unsaved_path(chat, name)
        self._make_folder(chat, path.parent)
        for old in (unsaved, path):
            if old.is_file() and (content := old.read_bytes()) != markup.encode():
                self._keep(chat, name, content)
        if not _PLAIN_ID.fullmatch(chat.id):
            owner = Record(chat=chat.name, chat_id=chat.id)
            write_atomically(path.with_name(_CHAT_FILE), encode_record(owner))
        # The markup goes first: beside the old record it is still whole, and no less stale.
        write_atomically(path, markup)
        write_atomically(path.with_suffix(".json"), encode_record(record))
        unsaved.unlink(missing_ok=True)

    def unsaved_path(self, chat: ChatInfo, name: str) -> Path:
        path = self.path(chat, name)
        return path.parent / "unsaved" / path.name

    def previous(self, chat: ChatInfo, name: str) -> list[Path]:
        """Earlier versions, oldest first."""
        kept = (self.path(chat, name).parent / "previous").glob(f"{name}.*.md")
        return sorted((path for path in kept if _serial(path)), key=_serial)

    def _keep(self, chat: ChatInfo, name: str, content: bytes) -> None:
        serial = max(map(_serial, self.previous(chat, name)), default=0) + 1
        folder = self.path(chat, name).parent / "previous"
        write_atomically(folder / f"{name}.{serial}.md", content)

    def _folders_of(self, chat: ChatInfo) -> list[Path]:
        """Those that it has, or else the one that it would be given."""
        key = _key(chat)
        known = self._folders.get(key, ())
        # A rename within one tick of the file system's clock leaves the stamp as it was.
        if self._stamp() != self._scanned or not all(folder.exists() for folder in known):
            self._scan()
        return self._folders.get(key) or [self._root / f"{_label(chat)}{_SEPARATOR}{key}"]

    def _make_folder(self, chat: ChatInfo, folder: Path) -> None:
        """Noted as it is made, so that saving a lens for each of many chats needs one scan."""
        if folder.is_dir():
            return
        was_current = self._stamp() == self._scanned
        make_private(folder)
        if was_current:
            self._folders[_key(chat)] = [folder]
            self._scanned = self._stamp()

    def _stamp(self) -> tuple[int, ...]:
        """Changes when a folder is added to the root or removed from it."""
        try:
            status = self._root.stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_nlink, status.st_size

    def _scan(self) -> dict[str, list[Path]]:
        folders: dict[str, list[Path]] = {}
        stamp = self._stamp()
        with suppress(FileNotFoundError):
            for entry in sorted(os.listdir(self._root)):
                if key := entry.partition(_SEPARATOR)[2]:
                    folders.setdefault(key, []).append(self._root / entry)
        self._folders, self._scanned = folders, stamp
        return folders


def _key(chat: ChatInfo) -> str:
    """The chat's id; or, for a series or a very deep lens, `_` and a hash of it."""
    return chat.id if _PLAIN_ID.fullmatch(chat.id) else f"_{short_id(chat.id)}"


def _label(chat: ChatInfo) -> str:
    """The readable half of a folder's name. It never holds the separator."""
    name = chat.name.rsplit("#", chat.id.count("#"))[0]
    safe = re.sub(r"-{2,}", "-", re.sub(r"[^\w-]+", "_", name))
    return safe.encode()[:_LABEL_BYTES].decode(errors="ignore").strip("-_") or "chat"


def _names_in(folder: Path) -> list[str]:
    files = folder.glob("*.md")
    return sorted(file.stem for file in files if is_lens_name(file.stem) and file.is_file())


def _serial(path: Path) -> int:
    digits = path.stem.rpartition(".")[2]
    return int(digits) if digits.isdecimal() else 0


def _read_record(path: Path) -> Record:
    try:
        return decode_record(path.read_bytes(), path)
    except OSError:
        return Record()


def _recorded_id(folder: Path) -> str:
    for path in (folder / _CHAT_FILE, *folder.glob("*.json")):
        with suppress(NewerRecordError):
            if chat_id := _read_record(path).chat_id:
                return chat_id
    return ""
