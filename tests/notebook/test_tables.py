"""Tables of real pandas, polars and numpy values, and their pages."""

import gc
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fieldterm.engine import protocol as p
from fieldterm.notebook.kernel import tables
from fieldterm.notebook.kernel.display import to_display_data
from tests.engine.helpers import BoxDriver, wait_until

GRID = np.arange(250 * 40).reshape(250, 40)
NAMES = [f"c{number}" for number in range(40)]
MAKERS = {
    "pandas": lambda: pd.DataFrame(GRID.copy(), columns=NAMES),
    "polars": lambda: pl.DataFrame(GRID.copy(), schema=NAMES),
    "numpy": GRID.copy,
    "dicts": lambda: [dict(zip(NAMES, row, strict=True)) for row in GRID.tolist()],
}


def shown(value):
    table = to_display_data(value, 80)["table"]
    return [table["columns"], *table["rows"]]


@pytest.mark.parametrize("kind", MAKERS)
def test_the_last_page_has_the_cells_that_the_value_had_when_it_was_shown(kind):
    value = MAKERS[kind]()
    data = to_display_data(value, 80)
    if kind == "pandas":
        value.iloc[249, 39] = -1
    elif kind == "dicts":
        value[249]["c39"] = -1
    else:
        value[249, 39] = -1
    table = data["table"]
    index = table["index_columns"]
    assert (table["row_count"], table["column_count"]) == (250, 40 + index)
    assert f"200 of 250 rows, 30 of {40 + index} columns)" in data["text"]
    page = data.table_source.page(248, 38 + index, 100, 30)
    assert page["rows"] == [["9958", "9959"], ["9998", "9999"]]
    assert [name.lstrip("c") for name in page["columns"]] == ["38", "39"]
    assert data.table_source.page(250, 0, 100, 30)["rows"] == []


def test_series_levels_records_and_odd_frames():
    sales = pd.DataFrame({"shop": ["a", "a"], "year": [1, 2], "sum": [1.5, np.nan]})
    by_level = sales.groupby(["shop", "year"]).agg({"sum": ["min", "max"]})
    assert shown(by_level) == [
        ["shop", "year", "sum / min", "sum / max"],
        ["a", "1", "1.5", "1.5"],
        ["a", "2", "nan", "nan"],
    ]
    assert tables.from_pandas(by_level).page(0, 1, 1, 2)["rows"] == [["1", "1.5"]]
    assert shown(sales["year"]) == [["", "year"], ["0", "1"], ["1", "2"]]
    assert shown(pl.Series("n", [1, None])) == [["n"], ["1"], [""]]
    assert shown(pl.DataFrame({"list": [[1, 2]]})) == [["list"], ["[1, 2]"]]
    assert shown(pd.DataFrame([[1, 2]], columns=["x", "x"])) == [["", "x", "x"], ["0", "1", "2"]]
    assert shown(pd.DataFrame(index=["only"])) == [[""], ["only"]]
    assert shown(sales.iloc[:0]) == [["", "shop", "year", "sum"]]
    assert shown(pl.DataFrame()) == [[]]
    assert shown(np.array([(1, 2.5)], "i4,f8")) == [["", "f0", "f1"], ["0", "1", "2.5"]]
    assert shown([{"a": 1}] * 300 + [{"late": 2}])[0] == ["a", "late"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(1234567.891, "1234567.89"), (20000.0, "20000"), (1 / 3, "0.333333"), (1e20, "1e+20")],
)
def test_a_large_amount_keeps_its_digits(value, text):
    assert tables.format_cell(value) == text


def test_a_cell_that_is_cut_says_so():
    assert tables.format_cell("x" * 500) == "x" * 199 + "…"


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, np.asarray])
def test_a_large_value_is_not_copied(make):
    value = make(np.zeros((1_000_000, 3)))
    tracemalloc.start()
    data = to_display_data(value, 80)
    rows = data.table_source.page(999_999, 0, 100, 30)["rows"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(rows) == 1 and peak < 2_000_000
    assert data["table"]["is_shared"] == (make is np.asarray)


def test_the_store_lets_go_of_values_that_are_no_longer_shown():
    class Rows(list):
        pass

    store, rows = tables.TableStore(), Rows([[1]])
    source, reference = tables.from_rows(["n"], rows), weakref.ref(rows)

    def is_kept(table):
        return store.read(table, (0, 0, 1, 1)) != {"state": "gone"}

    many = [store.keep("loop", "", source) for _ in range(51)]
    on_channel = [store.keep("live", "feed", source) for _ in range(2)]
    assert list(map(is_kept, many)) == [False] + [True] * 50
    assert list(map(is_kept, on_channel)) == [False, True]
    store.forget("loop")
    store.forget("live")
    del rows, source
    gc.collect()
    assert reference() is None


def test_pages_come_from_a_running_box_and_say_when_they_cannot(boxes, tmp_path):
    gate = tmp_path / "gate"
    code = f"""
class Bad:
    def __str__(self): raise SystemExit
class Slow:
    def __str__(self):
        while not os.path.exists({str(gate)!r}): time.sleep(0.01)
        return 'at last'
import os, time
display([{{'n': n}} for n in [*range(300), Bad(), Slow()]])
time.sleep(600)
"""
    running = boxes.start("a", code)
    table = wait_until(lambda: [e.table for e in boxes.entries("a") if e.table])[0]

    def read(row):
        return wait_until(lambda: (page := ask(row)).state != "busy" and page)

    def ask(row):
        return boxes(p.ReadTable(table.id, row, row_count=1))

    assert read(299) == p.TablePage(["n"], [["299"]])
    assert read(300) == p.TablePage(state="failed", error="SystemExit")
    assert ask(301).state == "busy"
    gate.touch()
    assert read(301).rows == [["at last"]]
    with pytest.raises(p.EngineError, match="row"):
        ask(-1)
    boxes(p.Stop("a"))
    running.result(60)
    boxes(p.SetCode("a", "1"))
    boxes.run("a")
    assert read(299).state == "gone"
    boxes(p.RestartKernel())
    assert read(299).state == "gone"


def test_a_provider_key_is_hidden_in_every_page(document, monkeypatch):
    secret = "invented-key-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", secret)
    boxes = BoxDriver(document)
    boxes.run("a", f"[{{{secret!r}: {secret!r}}}] * 300")
    table = boxes.entries("a")[0].table
    page = wait_until(lambda: (page := boxes(p.ReadTable(table.id, 299))).rows and page)
    boxes.client.close()
    assert len(page.rows) == 1 and secret not in repr((table, page))
