"""A trivial box against the same cell in ipykernel, through jupyter_client, in the same run.

python benchmarks/engine.py
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from measuring import Table, environment

CODE, COLD_ROUNDS, WARM_ROUNDS = "1 + 1", 7, 300


def seconds(work: Callable[[], str]) -> float:
    start = time.perf_counter()
    if (result := work()) != "2":
        raise SystemExit(f"wrong result: {result!r}")
    return time.perf_counter() - start


class Ours:
    """Cold, it starts the engine and its kernel."""

    def __init__(self, document: Path) -> None:
        from fieldterm.engine.documents.document import Document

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
        from fieldterm.engine.stopping import stop_engine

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
    return 1 if table.missed else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
