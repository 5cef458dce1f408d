"""The indexer behind the app: a process that reads what is new and then follows the sources.

    python -m fieldterm.chatlog.indexing.watcher ARCHIVE_FOLDER [PATH...]

It prints a `IndexEvent` a line. Each line of its input is a JSON list of the files that are open on
screen, and it ends with that input. It polls, which works on every file system: the few files in
use often, and all the others as often as a fixed share of a core allows.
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
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.indexing.run import (
    PUT_OFF,
    Progress,
    all_roots,
    apply_scan,
    index,
    why_empty,
)
from fieldterm.chatlog.indexing.scan import Scan, scan, scan_files
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.database import DamagedArchiveError, lock
from fieldterm.errors import describe

_GLANCE_SECONDS = 0.2
_SHORTEST_SCAN_GAP = 2.0
_SCAN_SHARE_OF_A_CORE = 0.004
_RECENT_FILES = 8
_RETRY_SECONDS = 30.0
_QUIET_BELOW_BYTES = 8 << 20


def _tell(notice: IndexEvent) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(notice) + b"\n")
    sys.stdout.buffer.flush()


class _Watcher:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.open_files: list[str] = []
        self._recent: list[str] = []
        self._next_scan = 0.0
        self._next_retry = 0.0

    def start(self, paths: list[str]) -> None:
        for given in [paths, []] if paths else [[]]:
            report = index(self._archive, given, quick=True, on_progress=self._progress)
            for salvaged in report.salvaged:
                _tell(IndexEvent(warning=salvaged))
            for path in report.empty_paths:
                _tell(IndexEvent(warning=why_empty(path, report)))
        self._index_backlog()
        self._archive.set_note(PUT_OFF, False)
        _tell(IndexEvent(changed=True, idle=True, skipped=len(report.skipped)))

    def follow(self) -> None:
        while True:
            time.sleep(_GLANCE_SECONDS)
            if self._take_in(self._look()):
                self._index_backlog()
                _tell(IndexEvent(idle=True))

    def _look(self) -> Scan:
        if time.monotonic() < self._next_scan:
            return scan_files(self._archive, [*self.open_files, *self._recent])
        started = time.process_time()
        found = scan(self._archive, all_roots(self._archive))
        gap = (time.process_time() - started) / _SCAN_SHARE_OF_A_CORE
        self._next_scan = time.monotonic() + max(_SHORTEST_SCAN_GAP, gap)
        return found

    def _take_in(self, found: Scan) -> bool:
        if time.monotonic() < self._next_retry:
            found = found._replace(changed=[file for file in found.changed if not file.is_retry])
        elif any(file.is_retry for file in found.changed):
            self._next_retry = time.monotonic() + _RETRY_SECONDS
        if not (found.changed or found.gone):
            return False
        paths = [file.path for file in found.changed[:_RECENT_FILES]]
        self._recent = list(dict.fromkeys([*paths, *self._recent]))[:_RECENT_FILES]
        brief = len(found.changed) < 3 or sum(f.size for f in found.changed) < _QUIET_BELOW_BYTES
        with lock(self._archive.folder / "index.lock"):
            apply_scan(self._archive, found, (lambda progress: None) if brief else self._progress)
        _tell(IndexEvent(changed=True))
        return True

    def _index_backlog(self) -> None:
        total = backlog_size(self._archive)
        if total > 10:
            _tell(IndexEvent(Progress("tools", 0, total), changed=True))
        for done in index_detail(self._archive):
            if done < total:
                _tell(IndexEvent(Progress("tools", done, total)))
                self._take_in(scan_files(self._archive, self.open_files))

    def _progress(self, progress: Progress) -> None:
        _tell(IndexEvent(progress, changed=progress.done > 0))


def _listen(watcher: _Watcher) -> None:
    # Not sys.stdin: a thread that waits on it would hold up the interpreter's exit.
    with open(0, "rb", buffering=0, closefd=False) as requests:
        for line in requests:
            watcher.open_files = msgspec.json.decode(line, type=list[str])
    os.kill(os.getpid(), signal.SIGTERM)


def _main(folder: str, *paths: str) -> None:
    os.nice(5)
    gc.set_threshold(100_000)
    try:
        with Archive.open(Path(folder)) as archive:
            watcher = _Watcher(archive)
            threading.Thread(target=_listen, args=(watcher,), daemon=True).start()
            watcher.start(list(paths))
            watcher.follow()
    except Exception as error:
        _tell(IndexEvent(error=describe(error), damaged=isinstance(error, DamagedArchiveError)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
