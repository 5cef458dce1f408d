"""One run of the indexer, from finding files to the report."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from fieldterm.chatlog.indexing.detail import backlog_size, index_detail
from fieldterm.chatlog.indexing.reader_versions import mark_outdated_files
from fieldterm.chatlog.indexing.scan import ChangedFile, Scan, is_under, scan
from fieldterm.chatlog.sources.places import usual_places
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.database import LockHeldError, lock, set_aside_files
from fieldterm.errors import FieldtermError

PUT_OFF = "tool text put off"
"""The note that tells a backlog left by choice from one left by a run that was killed."""
_CONFLICT_TRIES = 5


class Progress(Struct, frozen=True):
    stage: Literal["waiting", "salvaging", "reading", "rebuilding", "tools"]
    done: int = 0
    total: int = 0

    @property
    def label(self) -> str:
        return {
            "waiting": "Waiting for another indexer to finish",
            "salvaging": "Salvaging the damaged archive",
            "reading": "Reading chats",
            "rebuilding": "Rebuilding the search indexes",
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
    salvaged: list[str] = []
    """What was recovered from each damaged archive, in words."""


ProgressCallback = Callable[[Progress], None]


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
    on_progress: ProgressCallback = _quiet,
) -> IndexReport:
    """Read these paths and remember them; with none, read the remembered and the usual places."""
    from fieldterm.chatlog.store.forget import scrub

    given = resolve_paths(paths)
    with index_lock(archive, on_progress):
        scrub(archive)  # In case a `forget` was cut off.
        salvaged = _salvage(archive, on_progress)
        roots = given or all_roots(archive)
        mark_outdated_files(archive)
        archive.set_note(PUT_OFF, quick)
        new = remember_paths(
            archive, given
        )  # First, so that a run that is cut off is taken up again.
        found = scan(archive, roots)
        apply_scan(archive, found, on_progress)
        empty = [path for path in given if not _holds_chats(archive, path)]
        with archive.transaction() as db:
            db.executemany("DELETE FROM roots WHERE path = ?", [(p,) for p in empty if p in new])
        if not quick:
            _index_backlog(archive, on_progress)
    skipped = [skip for skip in recorded_skips(archive) if is_under(skip.path, roots)]
    skipped += [Skip(*problem) for problem in found.unreadable]
    return IndexReport(*_totals(archive), len(found.changed), skipped, empty, salvaged)


def rebuild(
    archive: Archive, *, quick: bool = False, on_progress: ProgressCallback = _quiet
) -> IndexReport:
    """Make the search indexes again from our copy. No source is read."""
    from fieldterm.chatlog.indexing.rebuilding import rebuild_prose

    with index_lock(archive, on_progress):
        salvaged = _salvage(archive, on_progress)
        archive.set_note(PUT_OFF, quick)
        rebuild_prose(archive, lambda done, total: on_progress(Progress("rebuilding", done, total)))
        if not quick:
            _index_backlog(archive, on_progress)
    return report_of_nothing(archive, salvaged)


def report_of_nothing(archive: Archive, salvaged: Sequence[str] = ()) -> IndexReport:
    """Of a run that read no file."""
    return IndexReport(*_totals(archive), 0, [], [], list(salvaged))


def index_lock(archive: Archive, on_progress: ProgressCallback) -> AbstractContextManager[None]:
    return lock(archive.folder / "index.lock", lambda: on_progress(Progress("waiting")))


def _totals(archive: Archive) -> tuple[int, int, int]:
    chats, sub_agents, blocks = archive.db.execute(
        "SELECT total(parent = ''), total(parent != ''), total(blocks) FROM chats WHERE blocks > 0"
    ).fetchone()
    return int(chats), int(sub_agents), int(blocks)


def catch_up(archive: Archive, on_progress: ProgressCallback = _quiet) -> list[str]:
    """Take in what changed, and finish what a killed run left, unless an indexer is at work.

    Returns what was salvaged, as in `IndexReport`.
    """
    if archive.disk_is_full:
        return []
    found = scan(archive, all_roots(archive))
    if not (found.changed or found.gone or _has_unfinished_work(archive)):
        return []

    def decline() -> None:
        raise LockHeldError

    try:
        with lock(archive.folder / "index.lock", decline):
            if salvaged := _salvage(archive, on_progress):
                found = scan(archive, all_roots(archive))
            if not backlog_size(archive):
                archive.set_note(PUT_OFF, False)
            if not archive.db.execute("SELECT 1 FROM files LIMIT 1").fetchall():
                mark_outdated_files(archive)  # Records which readers read the first files.
            apply_scan(archive, found, on_progress)
            if not archive.has_note(PUT_OFF):
                _index_backlog(archive, on_progress)
            return salvaged
    except LockHeldError:
        return []


def _has_unfinished_work(archive: Archive) -> bool:
    unsettled, unindexed = archive.db.execute(
        "SELECT EXISTS (SELECT 1 FROM unsettled), EXISTS (SELECT 1 FROM unindexed)"
    ).fetchone()
    return bool(unsettled or (unindexed and not archive.has_note(PUT_OFF)) or _unsalvaged(archive))


def _unsalvaged(archive: Archive) -> list[Path]:
    return [path for path in set_aside_files(archive.folder) if not archive.has_note(path.name)]


def _salvage(archive: Archive, on_progress: ProgressCallback) -> list[str]:
    """Comes before any source is read, since a damaged archive knows what was forgotten."""
    reports = []
    for damaged in _unsalvaged(archive):
        from fieldterm.chatlog.indexing.salvage import salvage

        on_progress(Progress("salvaging"))
        reports.append(salvage(archive, damaged))
        archive.set_note(damaged.name)
    return reports


def why_empty(path: str, report: IndexReport) -> str:
    reasons = [skip for skip in report.skipped if is_under(skip.path, [path])]
    if reasons:
        where = "" if reasons[0].path == path else f"{os.path.relpath(reasons[0].path, path)}: "
        return f"No chats in {path}: {where}{reasons[0].reason}"
    from fieldterm.chatlog.sources import readers

    known = ", ".join(reader.name for reader in readers())
    return f"No chats in {path}: nothing there holds a chat in a known format ({known})"


def resolve_paths(paths: Sequence[Path | str]) -> list[str]:
    for path in paths:
        if not os.path.exists(path):
            raise FieldtermError(f"{path}: no such file or folder")
        if (real := os.path.realpath(path)).encode(errors="replace").decode() != real:
            raise FieldtermError(f"{path}: its name is not UTF-8; rename it")
    return list(dict.fromkeys(os.path.realpath(path) for path in paths))


def remember_paths(archive: Archive, paths: list[str]) -> list[str]:
    """Returns those that were not remembered before."""
    with archive.transaction() as db:
        insert = "INSERT OR IGNORE INTO roots (path) VALUES (?)"
        return [path for path in paths if db.execute(insert, (path,)).rowcount]


def recorded_skips(archive: Archive) -> list[Skip]:
    rows = archive.db.execute("SELECT path, skipped FROM files WHERE skipped != '[]' ORDER BY path")
    return [Skip(path, reason) for path, reasons in rows for reason in msgspec.json.decode(reasons)]


def apply_scan(archive: Archive, found: Scan, on_progress: ProgressCallback) -> None:
    from fieldterm.chatlog.store.reconcile import reconcile

    if found.changed:
        _read(archive, found.changed, on_progress)
    if found.gone:
        with archive.transaction() as db:
            for table in ("files", "cursors", "holdings"):
                db.executemany(f"DELETE FROM {table} WHERE path = ?", [(p,) for p in found.gone])
    reconcile(archive)


def _read(archive: Archive, files: list[ChangedFile], on_progress: ProgressCallback) -> None:
    from fieldterm.chatlog.indexing.pool import read_files
    from fieldterm.chatlog.store.sqlite.chats import ConflictError

    total = sum(file.size for file in files)
    on_progress(Progress("reading", 0, total))
    for _ in range(_CONFLICT_TRIES):
        # The workers of an indexer that was killed may still commit what they had in hand.
        with suppress(ConflictError):
            read_files(archive, files, lambda done: on_progress(Progress("reading", done, total)))
            return
    raise FieldtermError("Another process keeps changing the archive. Try again when it ends.")


def _index_backlog(archive: Archive, on_progress: ProgressCallback) -> None:
    if total := backlog_size(archive):
        on_progress(Progress("tools", 0, total))
        for done in index_detail(archive):
            on_progress(Progress("tools", done, total))


def _holds_chats(archive: Archive, root: str) -> bool:
    rows = archive.db.execute(
        "SELECT holdings.path FROM holdings JOIN chats ON id = chat WHERE blocks > 0"
        " UNION ALL SELECT path FROM found_lenses"
    )
    return any(is_under(path, [root]) for (path,) in rows.fetchall())
