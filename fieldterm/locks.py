"""Locks between processes. Each ends with the process that holds it, so none is ever stale."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


class LockHeldError(Exception):
    """Another process holds the lock, and the caller chose not to wait."""


@contextmanager
def file_lock(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a `.lock` file for the length of the block. Raises LockHeldError if not waiting."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, mode=0o600, blocking=wait)
    try:
        lock.acquire()
    except Timeout:
        raise LockHeldError from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def fast_file_lock(path: Path, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """A `file_lock` for the archive's writers and for searches, where milliseconds count.

    filelock takes 50 ms to import, and polls while it waits; this lock passes to the next process
    at once. `on_wait` is called before waiting, and may raise to give up.
    """
    handle = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not try_lock(handle):
            if on_wait:
                on_wait()
            wait_for_lock(handle)
        yield
    finally:
        os.close(handle)


def try_lock(file: int | IO[Any], *, shared: bool = False) -> bool:
    """Lock an open file or folder until it is closed. Returns False if another process has it."""
    try:
        fcntl.flock(file, _mode(shared) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_lock(file: int | IO[Any], *, shared: bool = False) -> None:
    """Lock an open file or folder until it is closed, waiting as long as it takes."""
    fcntl.flock(file, _mode(shared))


def _mode(shared: bool) -> int:
    return fcntl.LOCK_SH if shared else fcntl.LOCK_EX
