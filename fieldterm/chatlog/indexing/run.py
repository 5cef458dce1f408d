"""Runs the indexer, from finding the files to the report."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from fieldterm.chatlog.indexing.derivations import (
    derive_deferred,
    derive_outdated,
    has_deferred,
    is_outdated,
    queue_everything,
)
from fieldterm.chatlog.indexing.detail import backlog_size, index_detail, indexing_detail_meanwhile
from fieldterm.chatlog.indexing.events import Progress
from fieldterm.chatlog.indexing.reader_versions import mark_outdated_files
from fieldterm.chatlog.indexing.scan import ChangedFile, Scan, is_under, save_listings, scan
from fieldterm.chatlog.sources import readers
from fieldterm.chatlog.sources.default_paths import usual_places
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.errors import ConflictError, WriteError
from fieldterm.chatlog.store.records import POSTPONED_TURNS, POSTPONED_WORK, Depth
from fieldterm.errors import FieldtermError
from fieldterm.locks import LockHeldError, fast_file_lock
from fieldterm.logs import logger
from fieldterm.text import clean_text

QUICK_RUN_NOTE = "tool text put off"
"""This note says that a backlog was left on purpose, and not by a run that was killed."""
_MAX_CONFLICTS = 5
MIN_BYTES_TO_POSTPONE = 8 << 20
"""The work in less than this is found too soon to be worth putting off."""
ProgressCallback = Callable[[Progress], None]
Need = Literal["text", "work", "turns"]
"""What a caller reads from the archive. Each includes those before it. Projects count as work."""


class Skip(Struct, frozen=True):
    """A file, or a part of one, that could not be read."""

    path: str
    reason: str


class IndexReport(Struct):
    """The result of a run. `chats`, `sub_agents` and `blocks` count the whole archive."""

    chats: int
    sub_agents: int
    blocks: int
    files_read: int = 0
    skipped: list[Skip] = []
    empty_paths: list[str] = []
    """The given paths that hold no chats."""
    salvaged: list[str] = []
    """A sentence on what was recovered from each damaged archive."""


def ignore_progress(progress: Progress) -> None:
    pass


def index(
    archive: Archive,
    paths: Sequence[Path | str] = (),
    *,
    quick: bool = False,
    on_progress: ProgressCallback = ignore_progress,
) -> IndexReport:
    """Read these paths and remember them. With none, read the remembered and the usual places.

    With `quick`, everything is stored, but only requests and replies are made searchable, and
    if there is much to read, the work and the turns of new chats are postponed.
    """
    from fieldterm.chatlog.store.forget import erase_forgotten_text

    given = resolve_paths(paths)
    with index_lock(archive, on_progress):
        erase_forgotten_text(archive)  # In case a `forget` was cut off.
        salvaged = _salvage(archive, on_progress)
        roots = given or all_roots(archive)
        mark_outdated_files(archive)
        archive.store.set_note(QUICK_RUN_NOTE, present=quick)
        # Remember the paths before reading them, so that a run that is cut off is taken up again.
        new_roots = remember_paths(archive, given)
        found = scan(archive, roots)
        depth = _depth_for(found, quick)
        apply_scan(archive, found, on_progress, depth)
        files_read = len(found.changed)
        if not given:
            project_files = _remember_project_files(archive, roots)
            roots += project_files
            if project_files:
                in_projects = scan(archive, project_files)
                apply_scan(archive, in_projects, on_progress, depth)
                files_read += len(in_projects.changed)
        empty_paths = [path for path in given if not _has_content(archive, path)]
        archive.store.files.remove_roots([path for path in empty_paths if path in new_roots])
        if not quick:
            for progress in derive_the_rest(archive):
                on_progress(progress)
            _index_backlog(archive, on_progress)
    report = empty_report(archive)
    report.files_read = files_read
    report.skipped = [skip for skip in recorded_skips(archive) if is_under(skip.path, roots)]
    report.skipped += [Skip(path, reason) for path, reason in found.unreadable]
    report.empty_paths = empty_paths
    report.salvaged = salvaged
    return report


def rebuild(
    archive: Archive, *, quick: bool = False, on_progress: ProgressCallback = ignore_progress
) -> IndexReport:
    """Make the indexes and all that is derived again from our copy. No source is read."""
    with index_lock(archive, on_progress):
        salvaged = _salvage(archive, on_progress)
        archive.store.set_note(QUICK_RUN_NOTE, present=quick)
        archive.store.text.rebuild(
            lambda done, total: on_progress(Progress("rebuilding", done, total))
        )
        queue_everything(archive)
        _derive_and_reconcile(archive, on_progress)
        for progress in _derive_postponed(archive, "turns"):
            on_progress(progress)
        for done, total in derive_deferred(archive):
            on_progress(Progress("deriving", done, total))
        if not quick:
            _index_backlog(archive, on_progress)
    report = empty_report(archive)
    report.salvaged = salvaged
    return report


def catch_up(
    archive: Archive, on_progress: ProgressCallback = ignore_progress, needs: Need = "turns"
) -> list[str]:
    """Read what has changed, and finish whatever a quick run postponed that the caller needs.

    Returns a sentence on what was recovered from each damaged archive.
    """
    if archive.disk_is_full:
        return []
    salvaged = _read_news(archive, on_progress)
    if needs != "text":
        for progress in _derive_postponed(archive, needs):
            on_progress(progress)
    return salvaged


def derive_the_rest(archive: Archive) -> Iterator[Progress]:
    """Derive all that was postponed or deferred, while another process works on the backlog."""
    if not (archive.store.queue.chats(POSTPONED_TURNS, limit=1) or has_deferred(archive)):
        return
    with indexing_detail_meanwhile(archive):
        yield from _derive_postponed(archive, "turns")
        for done, total in derive_deferred(archive):
            yield Progress("deriving", done, total)


def _read_news(archive: Archive, on_progress: ProgressCallback) -> list[str]:
    """Read what has changed, and finish what a killed run left, unless an indexer is running."""
    found = scan(archive, all_roots(archive), use_listings=True)
    has_work = found.changed or found.gone or _has_unfinished_work(archive)
    if not (has_work or found.unlisted):
        return []

    def give_up(waiting: Progress) -> None:
        raise LockHeldError

    try:
        with index_lock(archive, give_up):
            salvaged = _finish_work(archive, found, on_progress) if has_work else []
            with suppress(WriteError):  # On a full disk, later scans are only slower.
                save_listings(archive, found)
            return salvaged
    except LockHeldError:
        return []


def _finish_work(archive: Archive, found: Scan, on_progress: ProgressCallback) -> list[str]:
    """Returns a sentence on what was recovered from each damaged archive."""
    salvaged = _salvage(archive, on_progress)
    if salvaged:  # It may have brought back remembered paths.
        found = scan(archive, all_roots(archive))
    if not backlog_size(archive):
        archive.store.set_note(QUICK_RUN_NOTE, present=False)
    if archive.store.files.is_empty():
        mark_outdated_files(archive)  # This records which readers read the first files.
    apply_scan(archive, found, on_progress)
    for done, _ in derive_deferred(archive):
        if done:  # Each command does one commit's worth, so that none waits for long.
            break
    if QUICK_RUN_NOTE not in archive.store.notes():
        _index_backlog(archive, on_progress)
    return salvaged


def apply_scan(
    archive: Archive, found: Scan, on_progress: ProgressCallback, depth: Depth = "work"
) -> None:
    """Read the changed files, and record those that are gone. The caller holds the index lock."""
    # An upgrade is finished first, because reading every source again can take much longer.
    _derive_and_reconcile(archive, on_progress)
    if found.changed:
        _read_changed(archive, found.changed, on_progress, depth)
    if found.gone:
        archive.store.files.remove(found.gone)
    _derive_and_reconcile(archive, on_progress)


def index_lock(
    archive: Archive, on_progress: ProgressCallback = ignore_progress
) -> AbstractContextManager[None]:
    """The lock that lets one indexer run at a time. `on_progress` is told if it must wait."""
    return fast_file_lock(archive.folder / "index.lock", lambda: on_progress(Progress("waiting")))


def all_roots(archive: Archive) -> list[str]:
    """The remembered paths, followed by the usual places."""
    return list(dict.fromkeys([*archive.roots(), *map(os.path.realpath, usual_places())]))


def resolve_paths(paths: Sequence[Path | str]) -> list[str]:
    """The real paths, without repeats. Refuses one that is missing or cannot be stored."""
    real_paths = []
    for path in paths:
        if not os.path.exists(path):
            raise FieldtermError(f"{path}: no such file or folder")
        real_path = os.path.realpath(path)
        if clean_text(real_path) != real_path:
            raise FieldtermError(f"{path}: its name is not UTF-8; rename it")
        real_paths.append(real_path)
    return list(dict.fromkeys(real_paths))


def remember_paths(archive: Archive, paths: list[str]) -> list[str]:
    """Have later runs read these paths too. Returns the ones that were not remembered before."""
    return archive.store.files.add_roots(paths)


def recorded_skips(archive: Archive) -> list[Skip]:
    """Everything that was skipped when each file was last read."""
    reasons_by_path = archive.store.files.skipped()
    return [Skip(path, reason) for path, reasons in reasons_by_path.items() for reason in reasons]


def empty_report(archive: Archive) -> IndexReport:
    """The report of a run that has read no file."""
    totals = archive.store.chats.totals()
    return IndexReport(totals.chats, totals.sub_agents, totals.blocks)


def explain_empty_path(path: str, report: IndexReport) -> str:
    """A message that says why a given path yielded no chats."""
    skip = next((skip for skip in report.skipped if is_under(skip.path, [path])), None)
    if skip is None:
        formats = ", ".join(reader.name for reader in readers())
        return f"No chats in {path}: nothing there holds a chat in a known format ({formats})"
    if skip.path == path:
        return f"No chats in {path}: {skip.reason}"
    return f"No chats in {path}: {os.path.relpath(skip.path, path)}: {skip.reason}"


def _remember_project_files(archive: Archive, roots: list[str]) -> list[str]:
    """Remembering the logs that are found in projects spares each search from looking for them."""
    from fieldterm.chatlog.indexing.project_files import find_project_files

    paths = [path for path in find_project_files(archive) if not is_under(path, roots)]
    return remember_paths(archive, paths) if paths else []


def _depth_for(found: Scan, quick: bool) -> Depth:
    if not quick:
        return "detail"
    return "prose" if sum(file.size for file in found.changed) >= MIN_BYTES_TO_POSTPONE else "work"


def _derive_and_reconcile(archive: Archive, on_progress: ProgressCallback) -> None:
    for done, total in derive_outdated(archive):
        on_progress(Progress("deriving", done, total))
    _group_and_reconcile(archive)


def _group_and_reconcile(archive: Archive) -> None:
    from fieldterm.chatlog.projects.update import update_projects
    from fieldterm.chatlog.store.reconcile import reconcile

    if not archive.store.chats.unreconciled():
        update_projects(archive)  # It may have had to wait for its file to be readable.
        return
    with archive.store.transaction():  # No chat may get its work between the two.
        update_projects(archive)
        reconcile(archive)


def _derive_postponed(archive: Archive, needs: Need) -> Iterator[Progress]:
    with_turns = needs == "turns"
    if archive.store.queue.chats(POSTPONED_TURNS if with_turns else POSTPONED_WORK, limit=1):
        from fieldterm.chatlog.indexing.postponed import derive_postponed

        for done, total in derive_postponed(archive, with_turns=with_turns):
            yield Progress("deriving", done, total)
        _group_and_reconcile(archive)


def _has_unfinished_work(archive: Archive) -> bool:
    if is_outdated(archive) or has_deferred(archive):
        return True
    if archive.store.chats.unreconciled() or _unsalvaged_copies(archive):
        return True
    return QUICK_RUN_NOTE not in archive.store.notes() and backlog_size(archive) > 0


def _unsalvaged_copies(archive: Archive) -> list[Path]:
    """A damaged database's file name becomes a note once it has been salvaged."""
    notes = archive.store.notes()
    return [path for path in archive.store.damaged_copies() if path.name not in notes]


def _salvage(archive: Archive, on_progress: ProgressCallback) -> list[str]:
    """Call this before reading any source, because a damaged archive knows what was forgotten."""
    reports = []
    for damaged in _unsalvaged_copies(archive):
        from fieldterm.chatlog.indexing.salvage import salvage

        on_progress(Progress("salvaging"))
        reports.append(salvage(archive, damaged))
        archive.store.set_note(damaged.name)
    return reports


def _read_changed(
    archive: Archive, files: list[ChangedFile], on_progress: ProgressCallback, depth: Depth
) -> None:
    from fieldterm.chatlog.indexing.pool import read_files

    total = sum(file.size for file in files)
    on_progress(Progress("reading", 0, total))
    for _ in range(_MAX_CONFLICTS):
        try:
            read_files(
                archive, files, lambda done: on_progress(Progress("reading", done, total)), depth
            )
            return
        except ConflictError:  # The workers of an indexer that was killed may still commit.
            logger().warning("Reading %d files again after a conflict", len(files))
    raise FieldtermError("Another process keeps changing the archive. Try again when it ends.")


def _index_backlog(archive: Archive, on_progress: ProgressCallback) -> None:
    if total := backlog_size(archive):
        on_progress(Progress("tools", 0, total))
        for done in index_detail(archive):
            on_progress(Progress("tools", done, total))


def _has_content(archive: Archive, root: str) -> bool:
    """Whether any chat or lens was read from under this path."""
    return any(is_under(path, [root]) for path in archive.store.files.paths_with_content())
