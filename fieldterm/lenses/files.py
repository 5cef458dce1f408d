"""The files of our own lenses.

Each chat has a folder named `LABEL--KEY`, in which each lens is NAME.md and NAME.json. Only the key
identifies the chat, so a renamed chat keeps its lenses. Earlier versions are in `previous/`, and
text that could not be saved is in `unsaved/`.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import ChatInfo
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
from fieldterm.locks import file_lock

_SEPARATOR = "--"
_MAX_LABEL_BYTES = 80
_PLAIN_ID = re.compile(r"[A-Za-z0-9][\w#-]{0,159}", re.ASCII)
# This file names the chat when the folder's key is a hash. No lens can have this name.
_CHAT_FILE = "_chat.json"


class LensFiles:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[str, list[Path]] = {}
        """The folders that have each key. A merge in git can leave more than one."""
        self._scanned_stamp: tuple[int, ...] | None = None
        """The value of `_root_stamp` when `_folders` was last known to be right."""
        self._locking_thread: int | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes and threads from saving any lens. Calls may be nested."""
        if self._locking_thread == threading.get_ident():
            yield
            return
        # The lock file is beside the folder and not in it, since people keep the folder in git.
        with file_lock(self._root.with_suffix(".lock")):
            self._locking_thread = threading.get_ident()
            try:
                yield
            finally:
                self._locking_thread = None

    def all_lenses(self) -> Iterator[tuple[str, str]]:
        """Yield the chat id and the name of every lens."""
        for key, folders in list(self._scan().items()):
            for folder in folders:
                chat_id = key if _PLAIN_ID.fullmatch(key) else _recorded_chat_id(folder)
                if chat_id:
                    yield from ((chat_id, name) for name in _lens_names_in(folder))

    def names(self, chat: ChatInfo) -> list[str]:
        return [name for folder in self._folders_of(chat) for name in _lens_names_in(folder)]

    def path(self, chat: ChatInfo, name: str) -> Path:
        """Return the path of the lens's markup, whether or not that exists."""
        file_name = f"{checked_name(name)}.md"
        paths = [folder / file_name for folder in self._folders_of(chat)]
        return next((path for path in paths if path.is_file()), paths[0])

    def read(self, chat: ChatInfo, name: str) -> Lens | None:
        path = self.path(chat, name)
        if not path.is_file():
            return None
        record = _read_record(path.with_suffix(".json"))
        return make_lens(name, read_text(path), record)

    def write(self, chat: ChatInfo, name: str, markup: str, record: Record) -> None:
        """Save a lens, keeping what it replaces. Hold `locked` from before reading that lens."""
        path = self.path(chat, name)
        unsaved = self.unsaved_path(chat, name)
        self._make_folder(chat, path.parent)
        for old in (unsaved, path):
            if old.is_file() and (content := old.read_bytes()) != markup.encode():
                self._keep_version(chat, name, content)
        if not _PLAIN_ID.fullmatch(chat.id):
            owner = Record(chat=chat.name, chat_id=chat.id)
            write_atomically(path.with_name(_CHAT_FILE), encode_record(owner))
        # The markup goes first. After a crash here, the old record cannot make it seem fresh.
        write_atomically(path, markup)
        write_atomically(path.with_suffix(".json"), encode_record(record))
        unsaved.unlink(missing_ok=True)

    def copy(self, chat: ChatInfo, name: str, new_chat: ChatInfo, new_name: str) -> None:
        """Save a lens, with its earlier versions and unsaved text, under another chat or name."""
        path = self.path(chat, name)
        record = _read_record(path.with_suffix(".json"))
        record.chat = new_chat.name
        record.chat_id = new_chat.id
        record.name = new_name
        for version in self.previous(chat, name):
            self._keep_version(new_chat, new_name, version.read_bytes())
        self.write(new_chat, new_name, read_text(path), record)
        unsaved = self.unsaved_path(chat, name)
        if unsaved.is_file():
            write_atomically(self.unsaved_path(new_chat, new_name), unsaved.read_bytes())

    def remove(self, chat: ChatInfo, name: str, *, keep: bool) -> None:
        """Remove a lens. With `keep`, its text becomes its last version; otherwise all go."""
        path = self.path(chat, name)
        files = [self.unsaved_path(chat, name), path]
        if keep:
            for file in filter(Path.is_file, files):
                self._keep_version(chat, name, file.read_bytes())
        else:
            files += self.previous(chat, name)
        for file in [*files, path.with_suffix(".json")]:
            file.unlink(missing_ok=True)

    def unsaved_path(self, chat: ChatInfo, name: str) -> Path:
        path = self.path(chat, name)
        return path.parent / "unsaved" / path.name

    def previous(self, chat: ChatInfo, name: str) -> list[Path]:
        """Return the files of earlier versions, oldest first."""
        kept = (self.path(chat, name).parent / "previous").glob(f"{name}.*.md")
        return sorted((path for path in kept if _version_number(path)), key=_version_number)

    def _keep_version(self, chat: ChatInfo, name: str, content: bytes) -> None:
        number = max(map(_version_number, self.previous(chat, name)), default=0) + 1
        folder = self.path(chat, name).parent / "previous"
        write_atomically(folder / f"{name}.{number}.md", content)

    def _folders_of(self, chat: ChatInfo) -> list[Path]:
        """Return the chat's folders, or the one that it would be given if it has none."""
        key = _folder_key(chat)
        known = self._folders.get(key, ())
        # A rename within one tick of the file system's clock leaves the stamp as it was.
        if self._root_stamp() != self._scanned_stamp or not all(
            folder.exists() for folder in known
        ):
            self._scan()
        return self._folders.get(key) or [self._root / f"{_folder_label(chat)}{_SEPARATOR}{key}"]

    def _make_folder(self, chat: ChatInfo, folder: Path) -> None:
        """Create the folder and remember it, so that saving many lenses needs only one scan."""
        if folder.is_dir():
            return
        was_current = self._root_stamp() == self._scanned_stamp
        make_private(folder)
        if was_current:
            self._folders[_folder_key(chat)] = [folder]
            self._scanned_stamp = self._root_stamp()

    def _root_stamp(self) -> tuple[int, ...]:
        """Return a value that changes when a folder is added to the root or removed from it."""
        try:
            status = self._root.stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_nlink, status.st_size

    def _scan(self) -> dict[str, list[Path]]:
        folders: dict[str, list[Path]] = {}
        stamp = self._root_stamp()
        with suppress(FileNotFoundError):
            for entry in sorted(os.listdir(self._root)):
                if key := entry.partition(_SEPARATOR)[2]:
                    folders.setdefault(key, []).append(self._root / entry)
        self._folders = folders
        self._scanned_stamp = stamp
        return folders


def _folder_key(chat: ChatInfo) -> str:
    """Return the chat's id, or `_` and a hash if the id cannot be part of a folder's name."""
    return chat.id if _PLAIN_ID.fullmatch(chat.id) else f"_{short_id(chat.id)}"


def _folder_label(chat: ChatInfo) -> str:
    """Return the readable half of a folder's name, which never contains the separator."""
    name = chat.name.rsplit("#", chat.id.count("#"))[0]
    safe = re.sub(r"-{2,}", "-", re.sub(r"[^\w-]+", "_", name))
    return safe.encode()[:_MAX_LABEL_BYTES].decode(errors="ignore").strip("-_") or "chat"


def _lens_names_in(folder: Path) -> list[str]:
    files = folder.glob("*.md")
    return sorted(file.stem for file in files if is_lens_name(file.stem) and file.is_file())


def _version_number(path: Path) -> int:
    """Return the 3 of `story.3.md`, or 0 if the name has no number."""
    digits = path.stem.rpartition(".")[2]
    return int(digits) if digits.isdecimal() else 0


def _read_record(path: Path) -> Record:
    try:
        return decode_record(path.read_bytes(), path)
    except OSError:
        return Record()


def _recorded_chat_id(folder: Path) -> str:
    for path in (folder / _CHAT_FILE, *folder.glob("*.json")):
        with suppress(NewerRecordError):
            if chat_id := _read_record(path).chat_id:
                return chat_id
    return ""
