"""Reads many files on two cores: in this process, and in a worker.

Writers take turns, so a third would mostly wait, and each may hold a very long line. The worker is
a subprocess that writes to the archive itself, so no chat text crosses a pipe.
It reads a JSON list of paths from each line of its input. It answers with lines that give the
bytes read so far, and then with `done` or `failed`. It ends when its input does, which happens
even if its parent is killed.
"""

import gc
import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

from fieldterm.chatlog.indexing.ingest import ingest
from fieldterm.chatlog.indexing.scan import ChangedFile
from fieldterm.chatlog.store import Archive, StoreError
from fieldterm.chatlog.store.records import Depth
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger
from fieldterm.processes import module_command

MIN_TASK_BYTES = 4 << 20
_PROGRESS_SECONDS = 0.2
_HUGE_TASK_BYTES = 512 << 20
# Without these, glibc returns each batch's memory to the system, and must fault it in again.
_MALLOC_SETTINGS = {"MALLOC_TRIM_THRESHOLD_": str(64 << 20), "MALLOC_MMAP_THRESHOLD_": str(8 << 20)}
Task = list[ChangedFile]
"""The files that one process reads in one go."""


def read_files(
    archive: Archive, files: list[ChangedFile], on_bytes: Callable[[int], None], depth: Depth
) -> None:
    """Read the files into the archive. `on_bytes` is told how many of their bytes are done."""
    tasks = _split_into_tasks(files)
    # The memory that a log needs grows with its records, so two huge ones never run at once.
    huge = [task for task in tasks if _size(task) >= _HUGE_TASK_BYTES]
    waiting = deque(task for task in tasks if _size(task) < _HUGE_TASK_BYTES)
    worker = _Worker(archive.folder, waiting, depth)
    done = 0

    def report(task_bytes: int = 0) -> None:
        on_bytes(done + task_bytes + worker.bytes_done)

    def read_here(task: Task) -> None:
        nonlocal done
        ingest(archive, [file.path for file in task], report, depth)
        done += _size(task)
        report()

    try:
        if first := _next_task(waiting):
            read_here(first)  # Until the newest chats are stored, nothing else competes for a core.
        if len(waiting) > 1 and (os.cpu_count() or 1) > 1:
            worker.start()
        while task := _next_task(waiting):
            read_here(task)
        while worker.is_busy_after(_PROGRESS_SECONDS):
            report()
    finally:
        worker.kill()
    # Run in this process, a task that failed succeeds or says why not.
    for task in [*worker.failed, *huge]:
        read_here(task)
    report()


def _next_task(waiting: deque[Task]) -> Task | None:
    """Two threads take tasks, so asking first whether there is one would be a race."""
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _size(files: list[ChangedFile]) -> int:
    return sum(file.size for file in files)


def _split_into_tasks(files: list[ChangedFile]) -> list[Task]:
    tasks: list[Task] = []
    bytes_left = _size(files)
    room_in_task = 0
    for file in files:
        if not tasks or file.size > room_in_task:
            tasks.append([])
            # Large tasks mean few commits. Small ones at the start show the newest chats at once,
            # and small ones at the end let the two processes finish together.
            growing = (MIN_TASK_BYTES // 4) << min(2 * (len(tasks) - 1), 6)
            room_in_task = min(growing, max(bytes_left // 4, MIN_TASK_BYTES))
        tasks[-1].append(file)
        room_in_task -= file.size
        bytes_left -= file.size
    return tasks


class _Worker:
    """A worker's process, and the thread that hands it tasks while this process reads others."""

    def __init__(self, folder: Path, waiting: deque[Task], depth: Depth) -> None:
        self._command = module_command(__name__, str(folder), depth)
        self._waiting = waiting
        self._process: subprocess.Popen[bytes] | None = None
        self._thread: threading.Thread | None = None
        self.bytes_done = 0
        self.failed: list[Task] = []

    def start(self) -> None:
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _MALLOC_SETTINGS,
        )
        first = _next_task(self._waiting)
        self._thread = threading.Thread(target=self._hand_out_tasks, args=(first,), daemon=True)
        self._thread.start()

    def is_busy_after(self, seconds: float) -> bool:
        if self._thread is None:
            return False
        self._thread.join(seconds)
        return self._thread.is_alive()

    def kill(self) -> None:
        """Whatever it has not committed is read again next time."""
        if self._process:
            self._process.kill()
            if self._thread:
                self._thread.join()
            self._process.communicate()

    def _hand_out_tasks(self, task: Task | None) -> None:
        while task:
            if not self._run(task):
                logger().warning("A worker did not finish %d files", len(task))
                self.failed.append(task)
                return
            task = _next_task(self._waiting)

    def _run(self, task: Task) -> bool:
        """Returns whether the task was done."""
        assert self._process and self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):  # If it has died, its output ends, and the task fails.
            self._process.stdin.write(json.dumps([file.path for file in task]).encode() + b"\n")
            self._process.stdin.flush()
        bytes_before = self.bytes_done
        while (line := self._process.stdout.readline().strip()).isdigit():
            self.bytes_done = bytes_before + int(line)
        is_done = line == b"done"
        self.bytes_done = bytes_before + (_size(task) if is_done else 0)
        return is_done


def _run_worker(folder: Path, depth: Depth) -> None:
    def send(answer: int | str) -> None:
        print(answer, flush=True)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(100_000)  # Reading makes many objects and next to no cycles.
    with Archive.open(folder) as archive:
        archive.store.tune_for_bulk_writes()
        for line in sys.stdin:
            try:
                ingest(archive, json.loads(line), send, depth)
                send("done")
            except (FieldtermError, StoreError, OSError):
                logger().exception("A worker's task failed")
                send("failed")


if __name__ == "__main__":
    _run_worker(Path(sys.argv[1]), cast(Depth, sys.argv[2]))
