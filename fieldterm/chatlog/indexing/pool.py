"""Reads many files on several cores.

Each worker is a subprocess that writes to the archive itself, so no chat text crosses a pipe.
It reads a JSON list of paths from each line of its input. It answers with lines that give the
bytes read so far, and then with `done` or `failed`. It ends when its input does, which happens
even if its parent is killed.
"""

import gc
import json
import os
import selectors
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fieldterm.chatlog.indexing.ingest import ingest
from fieldterm.chatlog.indexing.scan import ChangedFile
from fieldterm.chatlog.store import Archive, StoreError
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger
from fieldterm.processes import module_command

MIN_TASK_BYTES = 8 << 20
# Writers take turns, so a third would mostly wait, and each may hold a very long line.
MAX_WORKERS = 2
_HUGE_TASK_BYTES = 512 << 20
# Without these, glibc returns each batch's memory to the system, and must fault it in again.
_MALLOC_SETTINGS = {"MALLOC_TRIM_THRESHOLD_": str(64 << 20), "MALLOC_MMAP_THRESHOLD_": str(8 << 20)}
Task = list[ChangedFile]
"""The files that one process reads in one go."""


def read_files(archive: Archive, files: list[ChangedFile], on_bytes: Callable[[int], None]) -> None:
    """Read the files into the archive. `on_bytes` is told how many of their bytes are done."""
    tasks = _split_into_tasks(files)
    # The memory that a log needs grows with its records, so two huge ones never run at once.
    huge = [task for task in tasks if _size(task) >= _HUGE_TASK_BYTES]
    ordinary = [task for task in tasks if _size(task) < _HUGE_TASK_BYTES]
    if len(ordinary) > 1 and (os.cpu_count() or 1) > 1:
        tasks = _read_in_workers(archive, ordinary, on_bytes) + huge
    done = _size(files) - sum(map(_size, tasks))

    def on_task_bytes(task_bytes: int) -> None:
        on_bytes(done + task_bytes)

    for task in tasks:
        ingest(archive, [file.path for file in task], on_task_bytes)
        done += _size(task)
        on_bytes(done)


def _size(files: list[ChangedFile]) -> int:
    return sum(file.size for file in files)


def _split_into_tasks(files: list[ChangedFile]) -> list[Task]:
    tasks: list[Task] = []
    bytes_left = _size(files)
    room_in_task = 0
    for file in files:
        if not tasks or file.size > room_in_task:
            tasks.append([])
            # Large tasks mean few commits. Small ones at the end let the workers finish together.
            room_in_task = min(max(bytes_left // 6, MIN_TASK_BYTES), 8 * MIN_TASK_BYTES)
        tasks[-1].append(file)
        room_in_task -= file.size
        bytes_left -= file.size
    return tasks


class _Worker:
    """A worker's process, as its parent sees it."""

    def __init__(self, folder: Path) -> None:
        self._process = subprocess.Popen(
            module_command(__name__, str(folder)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=os.environ | _MALLOC_SETTINGS,
        )
        assert self._process.stdin and self._process.stdout
        self._input = self._process.stdin
        self.output = self._process.stdout
        self.task: Task = []
        self.task_bytes_done = 0

    def start_task(self, task: Task) -> None:
        self.task = task
        with suppress(BrokenPipeError):  # If it has died, its output ends, and the task fails.
            self._input.write(json.dumps([file.path for file in task]).encode() + b"\n")

    def kill(self) -> None:
        """Whatever it has not committed is read again next time."""
        self._process.kill()
        self._process.communicate()


def _read_in_workers(
    archive: Archive, tasks: list[Task], on_bytes: Callable[[int], None]
) -> list[Task]:
    """Returns the tasks that were not done. Run in this process, they succeed or say why not."""
    waiting = deque(tasks)
    failed = []
    done = 0
    workers = [_Worker(archive.folder) for _ in range(MAX_WORKERS)]
    selector = selectors.DefaultSelector()

    def give_next_task(worker: _Worker) -> None:
        if waiting:
            worker.start_task(waiting.popleft())
            selector.register(worker.output, selectors.EVENT_READ, worker)

    try:
        for worker in workers:
            give_next_task(worker)
        while selector.get_map():
            for key, _ in selector.select():
                worker = key.data
                line = worker.output.readline().strip()
                if line.isdigit():
                    worker.task_bytes_done = int(line)
                else:
                    worker.task_bytes_done = 0
                    selector.unregister(worker.output)
                    if line == b"done":
                        done += _size(worker.task)
                    else:
                        logger().warning("A worker did not finish %d files", len(worker.task))
                        failed.append(worker.task)
                    if line:  # Otherwise the worker has died.
                        give_next_task(worker)
                on_bytes(done + sum(each.task_bytes_done for each in workers))
    finally:
        for worker in workers:
            worker.kill()
        selector.close()
    return [*failed, *waiting]


def _run_worker(folder: Path) -> None:
    def send(answer: int | str) -> None:
        print(answer, flush=True)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(100_000)  # Reading makes many objects and next to no cycles.
    with Archive.open(folder) as archive:
        archive.store.tune_for_bulk_writes()
        for line in sys.stdin:
            try:
                ingest(archive, json.loads(line), send)
                send("done")
            except (FieldtermError, StoreError, OSError):
                logger().exception("A worker's task failed")
                send("failed")


if __name__ == "__main__":
    _run_worker(Path(sys.argv[1]))
