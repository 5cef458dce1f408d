"""Times a page of a million-row frame against one of 100 rows, from the kernel to drawn lines.

python benchmarks/tables.py
"""

import asyncio
import random
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

from measurement import MB, Table, use_bare_environment

from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.shutdown import stop_engine
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.workspace.table_pages import PAGE_COLUMNS
from fieldterm.screens.workspace.table_view import TableView
from fieldterm.theme_files import Palette

SMALL, LARGE = 100, 1_000_000
# Two pages wide, so that the small frame too has a page that must come from the kernel.
COLUMNS = 2 * PAGE_COLUMNS
ROUNDS = 15
WIDTH, HEIGHT = 73, 20
THEME = ThemeStyles(Palette(**dict.fromkeys(Palette.__annotations__, "#808080")))


def make_frame(client: Client, library: str, rows: int) -> str:
    """Make a frame in one box, and return the name of a box that only shows it."""
    name = f"{library} {rows}"
    cells = f"numpy.random.default_rng(0).random(({rows}, {COLUMNS}), 'float32')"
    code = f"import numpy, {library}\nframe = {library}.DataFrame({cells})"
    parent = client.call(p.NewBox(f"make {name}", code))
    client.call(p.NewBox(name, "frame", [parent.id]))
    client.call(p.Run(name))
    return name


def show_first_page(client: Client, box: str) -> TableView:
    client.call(p.Run(box))
    view = TableView(client.call(p.ReadOutput(box)).entries[0].table, can_fetch=True)
    view.lines(0, HEIGHT, WIDTH, THEME)
    return view


async def scroll(client: Client, view: TableView, line: int) -> None:
    async def read(request: p.ReadTable) -> p.TablePage:
        return client.call(request)

    view.go_to_column(PAGE_COLUMNS + 1)
    lines = view.lines(line, HEIGHT, WIDTH, THEME)
    while view.pages.wanted:
        await view.pages.fetch_next(read)
        lines = view.lines(line, HEIGHT, WIDTH, THEME)
    if any("…" in line.plain for line in lines) or view.pages.is_gone:
        raise SystemExit("a page did not arrive")


async def time_pages(client: Client, box: str) -> tuple[float, float]:
    start = time.perf_counter()
    view = show_first_page(client, box)
    shown = time.perf_counter()
    await scroll(client, view, len(view) - HEIGHT)
    return shown - start, time.perf_counter() - shown


async def peak_memory(client: Client, box: str) -> float:
    """Return the most that the app's side allocates, in MB, as it jumps around the frame."""
    tracemalloc.start()
    view = show_first_page(client, box)
    for line in random.Random(0).sample(range(LARGE - HEIGHT), 30):
        await scroll(client, view, line)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / MB


async def measure(client: Client, library: str, table: Table) -> None:
    boxes = {rows: make_frame(client, library, rows) for rows in (SMALL, LARGE)}
    times: dict[int, list[tuple[float, float]]] = {SMALL: [], LARGE: []}
    for _ in range(ROUNDS):
        for rows, box in boxes.items():
            times[rows].append(await time_pages(client, box))
    for index, work in enumerate(("Running the box and drawing its first page", "The last page")):
        small, large = (1000 * median(pair[index] for pair in times[rows]) for rows in boxes)
        measured = f"{large:.0f} ms; {SMALL} rows {small:.0f} ms"
        table.add_row(f"{work}, {library}", measured, large / small, "×", 2)
    peak = await peak_memory(client, boxes[LARGE])
    frame_mb = LARGE * COLUMNS * 4 / MB
    measured = f"{peak:.1f} MB; the frame {frame_mb:.0f} MB"
    table.add_row(f"Memory for 30 jumps, {library}", measured, 100 * peak / frame_mb, "%", 5)


def main(home: Path) -> int:
    use_bare_environment(home)
    table = Table()
    for library in ("pandas", "polars"):
        document = home / library
        try:
            asyncio.run(measure(Client.connect(document, "benchmark"), library, table))
        finally:
            stop_engine(document)
    return table.exit_code


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
