"""Tables and charts in the output pane: what is in view, and what is said to be hidden."""

import re

import msgspec
import pytest

from fieldterm.engine import protocol as p
from fieldterm.notebook.kernel.box_api import chart
from fieldterm.notebook.kernel.display import to_display_data
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.workspace.output_lines import entry_lines
from fieldterm.screens.workspace.table_view import TableView
from fieldterm.theme_files import Palette
from tests.screens.driver import run_workspace, wait_for_text

THEME = ThemeStyles(Palette(**dict.fromkeys(Palette.__annotations__, "#808080")))


def entry_of(value):
    return msgspec.convert({"kind": "result", **to_display_data(value, 80)}, p.Entry)


def draw(view, first=0, count=8, width=60):
    lines = view.lines(first, count, width, THEME)
    assert len(lines) == min(count, len(view) - first)
    assert all(line.cell_len <= width for line in lines)
    return [line.plain.rstrip() for line in lines]


class Kernel:
    """A view of a value whose pages are read by the kernel's own code, in this process."""

    def __init__(self, value):
        self.source = to_display_data(value, 80).table_source
        table = msgspec.structs.replace(entry_of(value).table, id="kept")
        self.view = TableView(table, can_fetch=True)
        self.view.has_focus = True
        self.reads = 0

    async def read(self, r):
        self.reads += 1
        return p.TablePage(**self.source.page(r.row, r.column, r.row_count, r.column_count))

    async def draw(self, *arguments, **options):
        lines = draw(self.view, *arguments, **options)
        while self.view.pages.wanted:
            await self.view.pages.fetch_next(self.read)
            lines = draw(self.view, *arguments, **options)
        return lines


def grid(rows, columns):
    return [{f"c{x}": f"{y}:{x}" for x in range(columns)} for y in range(rows)]


def test_numbers_line_up_despite_missing_values_and_wide_characters():
    rows = [("東京", 1.5), ("Oslo", float("nan")), ("\x1b[2J", 120.25)]
    view = TableView(entry_of([{"city": city, "price": price} for city, price in rows]).table)
    assert draw(view) == [
        "city   price",
        "────  ──────",
        "東京    1.5",
        "Oslo  nan",
        "␛[2J  120.25",
        "3 rows",
    ]


@pytest.mark.parametrize("width", [30, 73])
async def test_every_column_is_reached_and_the_hidden_ones_are_counted(width):
    kernel = Kernel(grid(230, 65))
    seen = set()
    for _ in range(65):
        header, _, row, status = await kernel.draw(229, 4, width)
        names = header.split()
        assert row.split() == [f"229:{name[1:]}" for name in names]
        assert f"+{65 - len(names)} columns" in status
        seen.update(names)
        kernel.view.scroll_columns(1, width)
    assert len(seen) == 65 and "←" in status and "→" not in status
    assert kernel.reads <= 3


@pytest.mark.parametrize("height", [2, 3, 4, 9])
async def test_every_row_is_reached_in_a_pane_of_any_height(height):
    kernel = Kernel(grid(205, 1))
    seen = set()
    for first in range(len(kernel.view) - height + 1):
        *lines, status = await kernel.draw(first, height)
        seen.update(line for line in lines if ":" in line)
        assert "205" in status
    assert seen == {f"{row}:0" for row in range(205)}


async def test_only_a_few_pages_are_held_however_far_one_scrolls():
    kernel = Kernel(grid(5000, 1))
    for first in range(0, 5000, 100):
        assert (await kernel.draw(first))[2] == f"{first}:0"
    assert sum(kernel.view.pages.cell(row, 0) is not None for row in range(5000)) <= 1800


@pytest.mark.parametrize(
    ("page", "notice"),
    [
        (p.TablePage(state="busy"), "Waiting for the kernel, which is busy…"),
        (p.TablePage(state="failed", error="KeyError"), "Reading these cells raised KeyError."),
    ],
)
async def test_cells_that_cannot_be_read_say_why(page, notice):
    async def read(request):
        return page

    view = Kernel(grid(600, 1)).view
    draw(view, 550, 4)
    await view.pages.fetch_next(read)
    assert draw(view, 550, 4) == ["c0", notice, "…", "rows 551–551 of 600"]
    assert bool(view.pages.wanted) == (page.state == "busy")


def test_a_table_saved_by_an_earlier_version_gives_its_whole_size():
    saved = {"columns": ["n"], "rows": [["1"]] * 200, "note": "int64, 200 of 1,600 rows"}
    view = TableView(msgspec.convert(saved, p.Table), can_fetch=True)
    assert draw(view, 198, 5)[1::3] == [
        "Run the box again to see past 200 rows.",
        "rows 199–200 of 1,600 · int64",
    ]


def test_text_is_narrowed_to_fit_and_can_be_widened_but_numbers_are_never_cut():
    view = TableView(entry_of([{"text": "word " * 11, "n": 10**24}]).table)
    assert re.fullmatch(f"word .*…  {10**24}", draw(view)[2])
    view.is_wide = True
    assert draw(view)[2:] == [("word " * 11).strip(), "1 row · +1 column"]


def test_a_widened_cell_can_be_read_to_its_end():
    words = [f"w{number}" for number in range(45)]
    view = TableView(entry_of([{"text": " ".join(words), "after": "next"}]).table)
    view.toggle_wide()
    seen = set()
    for _ in range(20):
        seen.update(draw(view)[2].split())
        view.scroll_columns(1, 60)
    assert seen >= {*words, "next"}
    view.scroll_columns(-1, 60)
    assert draw(view)[2].startswith("w0 w1") and not view.can_scroll_left(60)


def test_chart_numbers_share_a_format_and_the_axis_fits_a_short_pane():
    def text(data, kind, height=None):
        lines = entry_lines(entry_of(chart(data, kind, "Sales")), 60, THEME, height)
        return [line.plain for line in lines]

    bars = text({1234567: 134195.4, 2: 2881, 3: 0.25}, "bar")
    assert [line.split()[-1] for line in bars[1:]] == ["134,195", "2,881", "0.25"]
    assert bars[1].startswith("1234567 ")
    assert text([-1e308, 1e308], "line")[1] == "this cannot be plotted here"
    for height in (4, 8):
        plot = text({"Jan": 2881, "Feb": 134195.4}, "line", height)
        assert len(plot) == height and "134,195" in plot[1] and "Jan" in plot[-1]


async def test_a_million_row_frame_scrolls_both_ways_until_its_kernel_ends(archive, boxes):
    code = "import pandas as pd\nprint('loaded')\n"
    boxes.run("Big", code + "pd.DataFrame({f'column_{n}': range(n, n + 10**6) for n in range(9)})")
    async with run_workspace(archive, boxes) as app:
        await wait_for_text(app, "1,000,000")
        assert re.search(r"\+\d columns", app.text)
        await app.press("o", "G")
        assert "–1,000,000 of 1,000,000" in app.text and "column_0" in app.text
        await app.press(*["right"] * 5, "l")
        assert app.screen.focused is app.screen.output
        assert re.search(r"999999 .* 1000007", app.text) and "column_0" not in app.text

        await app.press("0", "number_sign")
        await app.type("0", "enter")
        assert "Give a number from 1 to 1,000,000." in app.text
        await app.type("500,000", "enter")
        last = int(re.search(r"rows 500,000–([\d,]+)", app.text)[1].replace(",", ""))
        await app.press("pagedown")
        assert f"rows {last + 1:,}–" in app.text
        await app.press("left_square_bracket", "left_square_bracket")
        assert "1 loaded" in app.text
        await app.press("right_square_bracket", "dollar_sign")
        assert "1 loaded" not in app.text and "column_8" in app.text

        boxes(p.RestartKernel())
        await app.press("number_sign")
        await app.type("7000", "enter")
        assert "Run the box again to see past 200 rows." in app.text
        assert "–200 of 1,000,000" in app.text
        await app.press("0", "left")
        assert app.screen.focused is app.screen.boxes
    assert boxes.box("Big").code.startswith(code)
