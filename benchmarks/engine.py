"""A trivial box against the same cell in ipykernel, through jupyter_client, in the same run;
and how the time of `box list` grows with the document.

python benchmarks/engine.py
"""

import asyncio
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from measurement import Table, environment

CODE, COLD_ROUNDS, WARM_ROUNDS = "1 + 1", 7, 300
CHAIN, LISTING_ROUNDS = 250, 5


def seconds(work: Callable[[], str]) -> float:
    start = time.perf_counter()
    if (result := work()) != "2":
        raise SystemExit(f"wrong result: {result!r}")
    return time.perf_counter() - start


class Ours:
    """Cold, it starts the engine and its kernel."""

    def __init__(self, document: Path) -> None:
        from fieldterm.notebook.documents.document import Document

        Document(document).new_box("benchmark", "sum", CODE, [])
        self._document = document

    def cold(self) -> str:
        from fieldterm.engine.client import Client

        self._client = Client.connect(self._document, "benchmark")
        return self.warm()

    def warm(self) -> str:
        from fieldterm.engine.protocol import ReadOutput, Run

        self._client.call(Run("sum"))
        return self._client.call(ReadOutput("sum")).entries[0].text

    def stop(self) -> None:
        from fieldterm.engine.shutdown import stop_engine

        stop_engine(self._document)


class Jupyter:
    """Cold, it only starts the kernel, over Unix sockets like ours."""

    def __init__(self, folder: Path) -> None:
        from jupyter_client.manager import KernelManager

        self._manager = KernelManager(transport="ipc", ip=str(folder / "kernel"))

    def start(self) -> float:
        start = time.perf_counter()
        self._manager.start_kernel()
        self._client = self._manager.client()
        self._client.start_channels()
        self._client.wait_for_ready(60)
        return time.perf_counter() - start

    def warm(self) -> str:
        messages = []
        self._client.execute_interactive(CODE, output_hook=messages.append)
        results = (m["content"]["data"] for m in messages if m["msg_type"] == "execute_result")
        return next(results)["text/plain"]

    def stop(self) -> None:
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)


def listing_seconds(folder: Path, size: int) -> tuple[float, float]:
    """CPU time to open a chain of boxes and list it, and to list it once every box has run."""
    from fieldterm.engine.operations import Operations
    from fieldterm.engine.protocol import ListBoxes, Run
    from fieldterm.notebook.documents.document import Document
    from fieldterm.notebook.documents.storage import BoxRecord

    document, boxes = Document(folder), {}
    for n in range(size):
        parents = (f"b{n - 1}",) if n else ()
        digest = document.add_code(str(n))
        boxes[f"b{n}"] = BoxRecord(f"b{n}", f"box{n}", f"box{n}.py", parents, digest=digest)
    document.commit("benchmark", "create a chain", boxes)

    def opened() -> Operations:
        return Operations(Document(folder), lambda: None, lambda box: None, print)

    async def listing(operations: Operations | None = None) -> float:
        start = time.process_time()
        await (operations or opened()).perform(ListBoxes(), "benchmark")
        return time.process_time() - start

    async def measure() -> tuple[float, float]:
        cold = [await listing() for _ in range(LISTING_ROUNDS)]
        operations, warm = opened(), []
        await operations.perform(Run(f"box{size - 1}"), "benchmark")
        for _ in range(LISTING_ROUNDS):
            await operations.perform(Run("box0"), "benchmark")  # Nothing cached still holds.
            warm.append(await listing(operations))
        await operations.close()
        return min(cold), min(warm)

    return asyncio.run(measure())


def main(home: Path) -> int:
    bare = environment(home)
    os.environ.clear()
    os.environ.update(bare)
    cold, warm = [], []
    for number in range(COLD_ROUNDS):
        (folder := home / str(number)).mkdir()
        ours, theirs = Ours(folder), Jupyter(folder)
        try:
            cold.append((seconds(ours.cold), theirs.start()))
            if number == 0:
                warm = [(seconds(ours.warm), seconds(theirs.warm)) for _ in range(WARM_ROUNDS)]
        finally:
            ours.stop()
            theirs.stop()
    table = Table()
    for work, pairs in (("A warm run", warm), ("A cold run", cold)):
        mine, peer = (1000 * median(times) for times in zip(*pairs, strict=True))
        table.row(work, f"{mine:.1f} ms; ipykernel {peer:.1f} ms", mine / peer, "×", 1)
    small, large = (listing_seconds(home / f"chain{n}", n) for n in (CHAIN, 4 * CHAIN))
    for when, few, many in zip(("newly opened", "after it ran"), small, large, strict=True):
        measured = f"{1000 * many:.0f} ms for {4 * CHAIN:,}; {1000 * few:.0f} ms for {CHAIN}"
        table.row(f"Listing four times the boxes, in a chain, {when}", measured, many / few, "×", 5)
    return 1 if table.missed else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
