"""Opening the archive for a command, up to date, with progress on a terminal."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.indexing import Progress, catch_up
from fieldterm.chatlog.indexing.run import ProgressCallback
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.database import DISK_FULL, is_damage
from fieldterm.cli.shared.command import warn
from fieldterm.errors import describe

NO_CHATS = "No chats yet. `fieldterm index PATH` adds some; `fieldterm doctor` says where we look."


@contextmanager
def progress_line() -> Iterator[ProgressCallback]:
    shown = ""

    def show(progress: Progress) -> None:
        nonlocal shown
        if not sys.stderr.isatty():
            if progress.stage == "waiting":
                warn(progress.label)
        elif shown != (line := f"{progress.label} {progress.percent}".strip()):
            shown = line
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


@contextmanager
def current_archive() -> Iterator[Archive]:
    with Archive.open() as archive:
        if archive.disk_is_full:
            warn(DISK_FULL)
        else:
            _add_new_chats(archive)
        yield archive


def _add_new_chats(archive: Archive) -> None:
    try:
        with progress_line() as show:
            salvaged = catch_up(archive, show)
        for report in salvaged:
            warn(report)
    except (sqlite3.Error, OSError) as error:
        if is_damage(error):
            raise
        warn(f"New chats could not be added ({describe(error)}). This is what was stored.")


def open_chat(archive: Archive, name: str) -> Chat:
    from fieldterm.lenses.library import Library

    return Library(archive).open_chat(name)
