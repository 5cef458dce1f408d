"""Opening the archive for a command, after adding any new chats to it."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.indexing import Progress, catch_up
from fieldterm.chatlog.indexing.derivations import is_outdated
from fieldterm.chatlog.indexing.run import Need, ProgressCallback
from fieldterm.chatlog.store import DISK_FULL, Archive, StoreError, is_damage
from fieldterm.cli.shared.command import clear_progress, show_progress, warn
from fieldterm.errors import describe
from fieldterm.logs import logger

NO_CHATS = "No chats yet. `fieldterm index PATH` adds some; `fieldterm doctor` says where we look."
_NO_TEAM_CHATS = (
    "Nobody has pushed a chat to your projects. `fieldterm team status` shows which you may read."
)
UPGRADE_UNFINISHED = (
    "The archive's upgrade is not finished, so edits, commits, costs and projects are incomplete."
)


def add_team_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--team", action="store_true", help="read the team's archive in place of your own"
    )


def no_chats(*, team: bool) -> str:
    return _NO_TEAM_CHATS if team else NO_CHATS


@contextmanager
def progress_line() -> Iterator[ProgressCallback]:
    """Yield a callback that shows the indexer's progress on one line, and clear that afterwards."""
    shown = ""

    def show(progress: Progress) -> None:
        nonlocal shown
        if not sys.stderr.isatty():
            if progress.stage == "waiting":
                warn(progress.label)
            return
        line = f"{progress.label} {progress.percent}".strip()
        if line != shown:
            shown = line
            show_progress(line)

    try:
        yield show
    finally:
        if shown:
            clear_progress()


@contextmanager
def current_archive(*, team: bool = False, needs: Need = "work") -> Iterator[Archive]:
    """Open this machine's archive, brought up to date, or else the team's."""
    if team:
        from fieldterm.chatlog.team.connection import open_team_archive

        with open_team_archive() as archive:
            yield archive
        return
    with Archive.open() as archive:
        if archive.disk_is_full:
            warn(DISK_FULL)
        else:
            _add_new_chats(archive, needs)
        if is_outdated(archive):
            warn(UPGRADE_UNFINISHED)
        yield archive


def _add_new_chats(archive: Archive, needs: Need) -> None:
    try:
        with progress_line() as show:
            warnings = catch_up(archive, show, needs)
        for warning in warnings:
            warn(warning)
    except (StoreError, OSError) as error:
        if is_damage(error):
            raise
        logger().exception("New chats could not be added")
        warn(f"New chats could not be added ({describe(error)}). Using those already stored.")


@contextmanager
def current_chat(
    name: str,
    *,
    team: bool,
    sub_agents: bool = False,
    needs: Need = "work",
    span: str | None = None,
) -> Iterator[tuple[Archive, Chat]]:
    """Open an archive and one of its chats. Give `sub_agents` if those will be loaded too.

    With `span`, an address or a range, a long chat may come as only a window that holds it.
    """
    if team:
        from fieldterm.cli.shared.team_chat import team_chat

        with team_chat(name, sub_agents=sub_agents) as opened:
            yield opened
        return
    if needs == "text" and "/" in name:  # It may begin with a project, which is found from work.
        needs = "work"
    with current_archive(needs=needs) as archive:
        window = _window_holding(archive, name, span) if span else None
        yield archive, window or open_chat(archive, name)


def _window_holding(archive: Archive, name: str, span: str) -> Chat | None:
    from fieldterm.chatlog.addresses import AddressError, split_range
    from fieldterm.chatlog.store.window import load_window
    from fieldterm.lenses.library import Library

    first, _ = split_range(span)
    window = load_window(archive, Library(archive).identify(name).id, first)
    try:
        return window if window and window.shows_exactly(span) else None
    except AddressError:  # The range may end outside the window.
        return None


def open_chat(archive: Archive, name: str) -> Chat:
    """Open a chat, a lens or a series. Lenses are imported late, for commands that need none."""
    from fieldterm.lenses.library import Library

    return Library(archive).open_chat(name)
