"""The indexer behind the app: a process that reads what is new, and then follows the sources.

    python -m fieldterm.chatlog.indexing.watcher ARCHIVE_FOLDER [PATH...]

Each line of its output is an `IndexEvent`. Each line of its input is a JSON list of the files that
are open on screen, and it ends when its input does. It polls, which works on every file system:
the few files in use often, and all the others as often as a fixed share of a core allows.
"""

import gc
import os
import signal
import sys
import threading
import time
from pathlib import Path

import msgspec

from fieldterm.chatlog.indexing.detail import backlog_size, index_detail
from fieldterm.chatlog.indexing.events import IndexEvent, Progress
from fieldterm.chatlog.indexing.run import (
    QUICK_RUN_NOTE,
    IndexReport,
    all_roots,
    apply_scan,
    derive_the_rest,
    explain_empty_path,
    ignore_progress,
    index,
    index_lock,
)
from fieldterm.chatlog.indexing.scan import ChangedFile, Scan, scan, scan_files
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.errors import DamagedArchiveError
from fieldterm.chatlog.team.automatic import AutomaticPush
from fieldterm.errors import describe
from fieldterm.logs import logger

_POLL_SECONDS = 0.2
_MIN_SECONDS_BETWEEN_SCANS = 2.0
_SCAN_SHARE_OF_A_CORE = 0.004
_MAX_RECENT_FILES = 8
_RETRY_SECONDS = 30.0
# Less work than this is over too soon for its progress to be worth showing.
_MIN_FILES_FOR_PROGRESS = 3
_MIN_BYTES_FOR_PROGRESS = 8 << 20
_MIN_CHUNKS_FOR_PROGRESS = 11


class _Watcher:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.open_files: list[str] = []
        self._recently_changed: list[str] = []
        self._next_scan_at = 0.0
        self._next_retry_at = 0.0

    def index_everything(self, paths: list[str]) -> None:
        """Index the given paths first, and then the remembered and the usual places."""
        if paths:
            self._index_quickly(paths)
        report = self._index_quickly([])
        self._derive_the_rest()
        self._index_backlog()
        self._archive.store.set_note(QUICK_RUN_NOTE, present=False)
        _send(IndexEvent(changed=True, idle=True, skipped=len(report.skipped)))

    def follow_forever(self) -> None:
        push = AutomaticPush(self._archive.folder)
        while True:
            time.sleep(_POLL_SECONDS)
            if self._apply(self._poll()):
                self._derive_the_rest()
                self._index_backlog()
                _send(IndexEvent(idle=True))
                push.is_due = True
            if problem := push.poll():
                _send(IndexEvent(warning=problem))

    def _index_quickly(self, paths: list[str]) -> IndexReport:
        report = index(self._archive, paths, quick=True, on_progress=_send_progress)
        for salvaged in report.salvaged:
            _send(IndexEvent(warning=salvaged))
        for path in report.empty_paths:
            _send(IndexEvent(warning=explain_empty_path(path, report)))
        return report

    def _poll(self) -> Scan:
        """Scan the files in use, or all files if a full scan is due."""
        if time.monotonic() < self._next_scan_at:
            return scan_files(self._archive, [*self.open_files, *self._recently_changed])
        started = time.process_time()
        found = scan(self._archive, all_roots(self._archive))
        pause = (time.process_time() - started) / _SCAN_SHARE_OF_A_CORE
        self._next_scan_at = time.monotonic() + max(_MIN_SECONDS_BETWEEN_SCANS, pause)
        return found

    def _apply(self, found: Scan) -> bool:
        """Bring the archive up to date with a scan. Returns False if there was nothing to do."""
        changed = self._without_early_retries(found.changed)
        if not (changed or found.gone):
            return False
        recent = [file.path for file in changed[:_MAX_RECENT_FILES]] + self._recently_changed
        self._recently_changed = list(dict.fromkeys(recent))[:_MAX_RECENT_FILES]
        size = sum(file.size for file in changed)
        is_long = len(changed) >= _MIN_FILES_FOR_PROGRESS and size >= _MIN_BYTES_FOR_PROGRESS
        on_progress = _send_progress if is_long else ignore_progress
        with index_lock(self._archive):
            apply_scan(self._archive, found._replace(changed=changed), on_progress)
        _send(IndexEvent(changed=True))
        return True

    def _without_early_retries(self, files: list[ChangedFile]) -> list[ChangedFile]:
        """Files whose reading failed are tried again only now and then."""
        if time.monotonic() < self._next_retry_at:
            return [file for file in files if not file.is_retry]
        if any(file.is_retry for file in files):
            self._next_retry_at = time.monotonic() + _RETRY_SECONDS
        return files

    def _derive_the_rest(self) -> None:
        """Derive what is waiting, and keep following the open files meanwhile."""
        for progress in derive_the_rest(self._archive):
            _send_progress(progress)
            self._apply(scan_files(self._archive, self.open_files))

    def _index_backlog(self) -> None:
        """Index the backlog, and keep following the open files meanwhile."""
        total = backlog_size(self._archive)
        if total >= _MIN_CHUNKS_FOR_PROGRESS:
            _send(IndexEvent(Progress("tools", 0, total), changed=True))
        for done in index_detail(self._archive):
            if done < total:
                _send(IndexEvent(Progress("tools", done, total)))
                self._apply(scan_files(self._archive, self.open_files))


def _send(event: IndexEvent) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(event) + b"\n")
    sys.stdout.buffer.flush()


def _send_progress(progress: Progress) -> None:
    _send(IndexEvent(progress, changed=progress.done > 0))


def _read_open_files(watcher: _Watcher) -> None:
    """Pass each line of input to the watcher, and end the process when the input ends."""
    # Not sys.stdin: a thread that waits on it would hold up the interpreter's exit.
    with open(0, "rb", buffering=0, closefd=False) as lines:
        for line in lines:
            watcher.open_files = msgspec.json.decode(line, type=list[str])
    os.kill(os.getpid(), signal.SIGTERM)


def _main(folder: str, *paths: str) -> None:
    os.nice(5)
    gc.set_threshold(100_000)  # Reading makes many objects and next to no cycles.
    try:
        with Archive.open(Path(folder)) as archive:
            watcher = _Watcher(archive)
            threading.Thread(target=_read_open_files, args=(watcher,), daemon=True).start()
            watcher.index_everything(list(paths))
            watcher.follow_forever()
    except Exception as error:
        logger().exception("The watcher stopped")
        _send(IndexEvent(error=describe(error), damaged=isinstance(error, DamagedArchiveError)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
