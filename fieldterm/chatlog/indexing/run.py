"""One run of the indexer, from finding files to the report."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from fieldterm.chatlog.indexing.detail import backlog, index_detail
from fieldterm.chatlog.indexing.scan import Scan, is_under, scan
from fieldterm.chatlog.sources.places import usual_places
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.database import LockHeldError, lock
from fieldterm.errors import FieldtermError


class Progress(Struct, frozen=True):
    stage: Literal["waiting", "reading", "tools"]
    done: int = 0
    total: int = 0

    @property
    def label(self) -> str:
        return {
            "waiting": "Waiting for another indexer to finish",
            "reading": "Reading chats",
            "tools": "Indexing tool output",
        }[self.stage]

    @property
    def percent(self) -> str:
        return f"{min(100, 100 * self.done // self.total)}%" if self.total else ""


class Skip(Struct, frozen=True):
    path: str
    reason: str


class IndexReport(Struct):
    chats: int
    """In the whole archive, like `sub_agents` and `blocks`."""
    sub_agents: int
    blocks: int
    files_read: int
    skipped: list[Skip]
    empty_paths: list[str]
    """The given paths that hold no chats."""


OnProgress = Callable[[Progress], None]


def _quiet(progress: Progress) -> None:
    pass


def all_roots(archive: Archive) -> list[str]:
    """The remembered places and the usual ones."""
    return list(dict.fromkeys([*archive.roots(), *map(os.path.realpath, usual_places())]))


def index(
    archive: Archive,
    paths: Sequence[Path | str] = (),
    *,
    quick: bool = False,
    on_progress: OnProgress = _quiet,
) -> IndexReport:
    """Read these paths and remember them; with none, read the remembered and the usual places."""
    given = checked_paths(paths)
    roots = given or all_roots(archive)
    with lock(archive.folder / "index.lock", lambda: on_progress(Progress("waiting"))):
        new = remember(archive, given)  # First, so that a run that is cut off is taken up again.
        found = scan(archive, roots)
        apply_scan(archive, found, on_progress)
        empty = [path for path in given if not _holds_chats(archive, path)]
        with archive.transaction() as db:
            db.executemany("DELETE FROM roots WHERE path = ?", [(p,) for p in empty if p in new])
        if not quick:
            _index_backlog(archive, on_progress)
    chats, sub_agents, blocks = archive.db.execute(
        "SELECT total(parent = ''), total(parent != ''), total(blocks) FROM chats WHERE blocks > 0"
    ).fetchone()
    skipped = [skip for skip in recorded_skips(archive) if is_under(skip.path, roots)]
    skipped += [Skip(*problem) for problem in found.unreadable]
    return IndexReport(int(chats), int(sub_agents), int(blocks), len(found.changed), skipped, empty)


def catch_up(archive: Archive, on_progress: OnProgress = _quiet) -> None:
    """Take in what changed since the last run, unless an indexer is at work already."""
    found = scan(archive, all_roots(archive))
    if not (found.changed or found.gone):
        return

    def decline() -> None:
        raise LockHeldError

    try:
        with lock(archive.folder / "index.lock", decline):
            # After `index --quick`, the rest is a long job that the person chose to put off.
            was_complete = not backlog(archive)
            apply_scan(archive, found, on_progress)
            if was_complete:
                _index_backlog(archive, on_progress)
    except LockHeldError:
        return


def why_empty(path: str, report: IndexReport) -> str:
    reasons = [skip for skip in report.skipped if is_under(skip.path, [path])]
    if reasons:
        where = "" if reasons[0].path == path else f"{os.path.relpath(reasons[0].path, path)}: "
        return f"No chats in {path}: {where}{reasons[0].reason}"
    from fieldterm.chatlog.sources import readers

    known = ", ".join(reader.name for reader in readers())
    return f"No chats in {path}: nothing there holds a chat in a known format ({known})"


def checked_paths(paths: Sequence[Path | str]) -> list[str]:
    for path in paths:
        if not os.path.exists(path):
            raise FieldtermError(f"{path}: no such file or folder")
        if (real := os.path.realpath(path)).encode(errors="replace").decode() != real:
            raise FieldtermError(f"{path}: its name is not UTF-8; rename it")
    return list(dict.fromkeys(os.path.realpath(path) for path in paths))


def remember(archive: Archive, paths: list[str]) -> list[str]:
    """Returns those that were not remembered before."""
    with archive.transaction() as db:
        insert = "INSERT OR IGNORE INTO roots (path) VALUES (?)"
        return [path for path in paths if db.execute(insert, (path,)).rowcount]


def recorded_skips(archive: Archive) -> list[Skip]:
    rows = archive.db.execute("SELECT path, skipped FROM files WHERE skipped != '[]' ORDER BY path")
    return [Skip(path, reason) for path, reasons in rows for reason in msgspec.json.decode(reasons)]


def apply_scan(archive: Archive, found: Scan, on_progress: OnProgress) -> None:
    from fieldterm.chatlog.store.settling import settle

    if found.changed:
        from fieldterm.chatlog.indexing.pool import read_files

        total = sum(file.size for file in found.changed)
        on_progress(Progress("reading", 0, total))
        read_files(archive, found.changed, lambda n: on_progress(Progress("reading", n, total)))
    if found.gone:
        with archive.transaction() as db:
            for table in ("files", "cursors", "holdings"):
                db.executemany(f"DELETE FROM {table} WHERE path = ?", [(p,) for p in found.gone])
    settle(archive)


def _index_backlog(archive: Archive, on_progress: OnProgress) -> None:
    if total := backlog(archive):
        on_progress(Progress("tools", 0, total))
        for done in index_detail(archive):
            on_progress(Progress("tools", done, total))


def _holds_chats(archive: Archive, root: str) -> bool:
    rows = archive.db.execute(
        "SELECT holdings.path FROM holdings JOIN chats ON id = chat WHERE blocks > 0"
        " UNION ALL SELECT path FROM found_lenses"
    )
    return any(is_under(path, [root]) for (path,) in rows.fetchall())
