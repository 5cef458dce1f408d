import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fieldterm.demo import example_boxes, install_demo
from fieldterm.engine import protocol as p
from fieldterm.engine.shutdown import stop_engine
from fieldterm.notebook.runs import run_record
from tests.engine.helpers import BoxDriver


def test_entries_are_numbered_in_order_with_those_of_child_processes(boxes):
    code = """
import os, subprocess, sys
print('one')
subprocess.run('echo two; echo three >&2', shell=True)
print('four', file=sys.stderr)
display('five')
os.write(1, b'six \\xff\\n')
'seven'
"""
    boxes.run("a", code)
    assert [(e.number, e.kind, e.text) for e in boxes.entries("a")] == [
        (1, "stdout", "one\ntwo\n"),
        (2, "stderr", "three\nfour\n"),
        (3, "display", "five"),
        (4, "stdout", "six \ufffd\n"),
        (5, "result", "'seven'"),
    ]


def test_threads_and_forked_workers_print_into_their_box(boxes):
    code = """
import multiprocessing, threading
thread = threading.Thread(target=print, args=['thread']); thread.start(); thread.join()
def work(): print('worker')
worker = multiprocessing.get_context('fork').Process(target=work); worker.start(); worker.join()
"""
    assert boxes.run("a", code).state == "ok"
    assert "thread\n" in boxes.text("a") and "worker\n" in boxes.text("a")


def test_a_channel_is_replaced_in_place(boxes):
    boxes.run("a", "display(1, channel='n')\nprint('between')\ndisplay(2, channel='n')")
    assert [(e.number, e.text) for e in boxes.entries("a")] == [(1, "2"), (2, "between\n")]


def test_rich_values(boxes):
    def with_repr(method, value):
        return boxes.only_entry(f"class A:\n    def {method}(self, **k): return {value}\nA()")

    assert boxes.only_entry("markdown('# Hi')").form == "markdown"
    assert with_repr("_repr_markdown_", "'*x*'").form == "markdown"
    assert with_repr("_repr_html_", "'<style>p{}</style><p>a &amp; b</p>'").text == "a & b"
    table = with_repr("_repr_html_", "'<table><tr><th>n<tr><td>1</table>'").table
    assert (table.columns, table.rows) == (["n"], [["1"]])
    assert with_repr("_repr_latex_", "'$x$', {}").text == "$x$"
    assert with_repr("_repr_mimebundle_", "{'text/plain': 'plain'}").text == "plain"
    assert "object at" in with_repr("_repr_png_", "None").text
    panel = boxes.only_entry("from rich.panel import Panel\nPanel('[red]hot')")
    assert panel.form == "ansi" and "\x1b[31mhot" in panel.text and "╭" in panel.text
    assert boxes.only_entry("[{'a': 1}, {'b': 2.5}]").table.rows == [["1", ""], ["", "2.5"]]
    array = boxes.only_entry("import numpy\nnumpy.zeros((500, 2))").table
    assert array.note == "500 × 2 float64, 200 of 500 rows"
    chart = boxes.only_entry("chart({'up': [1, 2], 'down': [2, float('nan')]}, 'line')").chart
    assert (chart.x, chart.series) == ([0, 1], {"up": [1, 2], "down": [2, None]})


@pytest.mark.parametrize(
    "code",
    [
        "import numpy\nnumpy.full((4, 6, 3), (255, 0, 0), 'uint8')",
        "from PIL import Image\nImage.new('RGB', (6, 4), 'red')",
        "import matplotlib.pyplot as plt\nplt.figure(facecolor='red'); plt.plot([1]); plt.show()",
    ],
)
def test_pictures(boxes, code):
    boxes.run("a", code)
    (entry,) = [entry for entry in boxes.entries("a") if entry.kind != "stderr"]
    with open(entry.image, "rb") as file:
        assert Image.open(io.BytesIO(file.read())).convert("RGB").getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.parametrize(
    "code",
    [
        "for n in range(300_000): print(n, 'of a flood')",
        "print('x' * 30_000_000)",
        "for n in range(5000): display(n)",
        "import os; os.system('yes | head -c 20000000')",
    ],
)
def test_excess_output_keeps_its_beginning_and_its_end(boxes, code):
    assert boxes.run("a", f"print('first')\n{code}\nprint('last')").state == "ok"
    output, text = boxes(p.ReadOutput("a")), boxes.text("a")
    assert text.startswith("first") and text.endswith("last\n") and output.dropped_chars
    assert len(text) <= run_record.MAX_CHARS and len(output.entries) <= run_record.MAX_ENTRIES


@given(st.lists(st.tuples(st.sampled_from(["a", "\n", "bc\n"]), st.integers(1, 9000)), max_size=8))
def test_reading_only_the_changes_gives_the_whole_stream(pieces):
    record, seen, version = run_record.RunRecord(), {}, 0
    for piece, times in pieces:
        record.add(p.Entry("stdout", piece * times))
        output = record.read(version)
        for entry in output.entries:
            assert entry.text.startswith(seen.get(entry.number, ""))
            seen[entry.number] = entry.text
        version = output.version
    assert "".join(seen.values()) == "".join(piece * times for piece, times in pieces)


def test_the_last_output_is_there_after_reopening_and_nothing_runs(boxes):
    boxes.run("a", "open('runs', 'a').write('.')\nfrom PIL import Image\nImage.new('L', (2, 2))")
    before = boxes.entries("a")
    stop_engine(boxes.folder)
    again = BoxDriver(boxes.folder)
    assert again.entries("a") == before and (again.box("a").state, again.box("a").stale) == (
        "ok",
        "lost",
    )
    assert (boxes.folder / "runs").read_text() == "."


def test_boxes_read_the_archive_and_the_demo_boxes_work(archive, boxes):
    install_demo(archive)
    for request in example_boxes():
        boxes(request)
        assert boxes.run(request.name, launch=request.name == "Tide").reason == ""
    assert sum(boxes.entries("Failures by week")[0].chart.series[""]) >= 2
    assert (
        boxes.only_entry("archive.read('tides/rollover', 'x1.b0')[0].text[:13]").text
        == "'Just subtract'"
    )
    assert (
        boxes.only_entry("[lens.name for lens in archive.lenses('tides/rollover')]").text
        == "['story']"
    )
    assert (
        boxes.only_entry("archive.lens('tides/rollover', 'story')[0].sources").text == "['u1.b0']"
    )
    assert "No chat is named 'nope'" in boxes.run("a", "archive.read('nope')").reason


def test_models_are_loaded_once(model, document):
    boxes = BoxDriver(document)
    code = "a, b, c = embed(['a small dog', 'a puppy', 'tax law'])\nbool(a @ b > a @ c), a.shape"
    assert boxes.only_entry(code).text == "(True, (384,))"
    keep = "import builtins\nbuiltins.kept = getattr(builtins, 'kept', [])"
    boxes.run("a", f"{keep} + [onnx_session({str(model)!r})]\nkept[0] is kept[-1], len(kept)")
    boxes.run("a")
    assert boxes.text("a") == "(True, 2)"
    assert "download=True" in boxes.run("b", "embed(['x'], 'nobody/nothing')").reason
