"""Times a trivial box against the same cell in ipykernel, and `box list` as a document grows.

python benchmarks/engine.py
"""

import asyncio
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from measurement import Table, use_bare_environment

CODE = "1 + 1"
COLD_ROUNDS = 7
WARM_ROUNDS = 300
CHAIN_BOXES = 250
LISTING_ROUNDS = 5


def time_run(work: Callable[[], str]) -> float:
    start = time.perf_counter()
    result = work()
    if result != "2":
        raise SystemExit(f"wrong result: {result!r}")
    return time.perf_counter() - start


class FieldtermRunner:
    """Runs the code as a box. A cold run also starts the engine and its kernel."""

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


class JupyterRunner:
    """Runs the code in ipykernel, over Unix sockets like ours. Cold, only its start is timed."""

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

    def open_document() -> Operations:
        return Operations(Document(folder), lambda: None, lambda box: None, print)

    async def time_listing(operations: Operations | None = None) -> float:
        start = time.process_time()
        await (operations or open_document()).perform(ListBoxes(), "benchmark")
        return time.process_time() - start

    async def measure() -> tuple[float, float]:
        cold = [await time_listing() for _ in range(LISTING_ROUNDS)]
        operations = open_document()
        warm = []
        await operations.perform(Run(f"box{size - 1}"), "benchmark")
        for _ in range(LISTING_ROUNDS):
            await operations.perform(Run("box0"), "benchmark")  # This makes every cache stale.
            warm.append(await time_listing(operations))
        await operations.close()
        return min(cold), min(warm)

    return asyncio.run(measure())


def main(home: Path) -> int:
    use_bare_environment(home)
    cold, warm = [], []
    for number in range(COLD_ROUNDS):
        folder = home / str(number)
        folder.mkdir()
        ours, theirs = FieldtermRunner(folder), JupyterRunner(folder)
        try:
            cold.append((time_run(ours.cold), theirs.start()))
            if number == 0:
                warm = [(time_run(ours.warm), time_run(theirs.warm)) for _ in range(WARM_ROUNDS)]
        finally:
            ours.stop()
            theirs.stop()
    table = Table()
    for work, pairs in (("A warm run", warm), ("A cold run", cold)):
        mine, peer = (1000 * median(times) for times in zip(*pairs, strict=True))
        table.add_row(work, f"{mine:.1f} ms; ipykernel {peer:.1f} ms", mine / peer, "×", 1)
    small, large = (listing_seconds(home / f"chain{n}", n) for n in (CHAIN_BOXES, 4 * CHAIN_BOXES))
    for when, few, many in zip(("newly opened", "after it ran"), small, large, strict=True):
        measured = (
            f"{1000 * many:.0f} ms for {4 * CHAIN_BOXES:,}; {1000 * few:.0f} ms for {CHAIN_BOXES}"
        )
        table.add_row(
            f"Listing four times the boxes, in a chain, {when}", measured, many / few, "×", 5
        )
    return table.exit_code


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
