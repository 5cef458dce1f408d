"""Changes to the files of a scope, made so that a crash leaves each file either old or new."""

import os
import secrets
import stat
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from fieldterm.agent.repo.access import normalise_path, open_folder, read_file
from fieldterm.agent.repo.scope import Scope
from fieldterm.chatlog.sources.own.diffs import Diff, diff_between
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_bytes

# Two chats of one engine must not both pass the check of `before` and then both write.
_WRITE_LOCK = threading.Lock()


class FileChange(NamedTuple):
    """A file's whole content before and after. None means that it does not exist."""

    path: str
    before: bytes | None
    after: bytes | None

    def diff(self) -> Diff:
        return diff_between(self.path, _as_text(self.before), _as_text(self.after))

    def reversed(self) -> "FileChange":
        return FileChange(self.path, self.after, self.before)


def apply_changes(scope: Scope, changes: Sequence[FileChange]) -> None:
    """Make all the changes or none. Each file must still have the content in `before`."""
    with _WRITE_LOCK, ExitStack() as cleanup:
        for change in changes:
            if read_file(scope, change.path, writing=True) != change.before:
                raise FieldtermError(f"{change.path} has changed meanwhile. Nothing was written.")
        # All the new content is on the disk before any file is replaced, in case the disk is full.
        staged = [_stage(scope, change, cleanup) for change in changes]
        for done, replacement in enumerate(staged):
            try:
                replacement.commit()
            except OSError as error:
                for change in changes[:done]:
                    _stage(scope, change.reversed(), cleanup).commit()
                raise _write_error(changes[done].path, error) from None


class _Replacement(NamedTuple):
    folder: int
    name: str
    temporary: str | None
    """The name of the file with the new content. With none, the file is deleted."""

    def commit(self) -> None:
        if self.temporary is None:
            os.unlink(self.name, dir_fd=self.folder)
        else:
            os.replace(self.temporary, self.name, src_dir_fd=self.folder, dst_dir_fd=self.folder)

    def discard(self) -> None:
        if self.temporary is not None:
            with suppress(FileNotFoundError):
                os.unlink(self.temporary, dir_fd=self.folder)


def _stage(scope: Scope, change: FileChange, cleanup: ExitStack) -> _Replacement:
    """The scope must allow the path already."""
    parent, _, name = normalise_path(change.path).rpartition("/")
    try:
        folder = cleanup.enter_context(open_folder(scope, parent, create=True))
        if change.after is None:
            return _Replacement(folder, name, None)
        old = None if change.before is None else os.lstat(name, dir_fd=folder)
        if old and not old.st_mode & stat.S_IWUSR:
            raise FieldtermError(f"{change.path} is read-only. Nothing was written.")
        temporary = f".fieldterm-{secrets.token_hex(6)}.tmp"
        replacement = _Replacement(folder, name, temporary)
        cleanup.callback(replacement.discard)
        _write_new_file(folder, temporary, change.after, old)
        return replacement
    except OSError as error:
        raise _write_error(change.path, error) from None


def _write_new_file(folder: int, name: str, content: bytes, like: os.stat_result | None) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    handle = os.open(name, flags, 0o600 if like else 0o666, dir_fd=folder)
    with os.fdopen(handle, "wb") as file:
        file.write(content)
        file.flush()
        if like:
            with suppress(OSError):  # Only root may give a file to someone else.
                os.fchown(handle, like.st_uid, like.st_gid)
            os.fchmod(handle, like.st_mode & 0o777)
        os.fsync(handle)


def _write_error(path: str, error: OSError) -> FieldtermError:
    return FieldtermError(f"{path}: {error.strerror}. Nothing was written.")


def _as_text(content: bytes | None) -> str | None:
    if content is None:
        return None
    text, _ = decode_bytes(content)
    return f"(binary, {len(content):,} bytes)\n" if "\0" in text else text
