"""Import and export of notebooks and scripts, without an engine."""

import base64
import json
import subprocess
import sys

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbformat import v4

from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.interchange.cells import markdown_as_code, markdown_of
from fieldterm.notebook.interchange.exporting import document_cells, export_notes, write_cells
from fieldterm.notebook.interchange.formats import save_export
from fieldterm.notebook.interchange.importing import add_cells, import_notes, read_cells
from fieldterm.notebook.model import Entry, Table
from fieldterm.notebook.runs.output_store import OutputStore

PICTURE = b"\x89PNG\r\n\x1a\n invented"


class Boxes:
    def __init__(self, folder):
        self.document = Document(folder)
        self.outputs = OutputStore(folder, lambda box: None)

    def new(self, name, code, *parents):
        return self.document.new_box("test", name, code, list(parents))

    def load(self, path):
        return add_cells(self.document, self.outputs, read_cells(path), "test", path.name)

    def cells(self):
        return document_cells(self.document, self.outputs)

    def export(self, path):
        save_export(path, write_cells(self.cells(), path.suffix[1:]))
        return path

    def tree(self):
        boxes = self.document.boxes
        return [
            (box.name, self.document.code(box), [boxes[parent].name for parent in box.parents])
            for box in boxes.values()
        ]


@pytest.fixture
def ours(tmp_path):
    return Boxes(tmp_path / "ours")


@pytest.fixture
def theirs(tmp_path):
    return Boxes(tmp_path / "theirs")


def notebook(path, *cells, **metadata):
    nbformat.write(v4.new_notebook(cells=list(cells), metadata=metadata), path)
    return path


def test_a_notebook_becomes_a_chain_of_boxes_with_their_output(ours, tmp_path):
    shown = {"image/png": base64.b64encode(PICTURE).decode(), "text/plain": "<Figure>"}
    failure = v4.new_output("error", ename="E", evalue="", traceback=["\x1b[31mKeyError\x1b[0m"])
    path = notebook(
        tmp_path / "tides.ipynb",
        v4.new_markdown_cell("# Tides\nHeights in $\\mu$m"),
        v4.new_code_cell("%matplotlib inline\n%pip install tides\nhigh = 3"),
        v4.new_code_cell(""),
        v4.new_code_cell("high", outputs=[v4.new_output("display_data", shown)]),
        v4.new_code_cell("high", outputs=[v4.new_output("stream", text="a\n"), failure]),
        v4.new_code_cell("%%time\n# Slow part\nhigh\\\n%3"),
    )
    boxes = ours.load(path)
    assert ours.tree() == [
        ("Tides", 'markdown(r"""\n# Tides\nHeights in $\\mu$m\n""")', []),
        ("high = 3", "# %matplotlib inline\n%pip install tides\nhigh = 3", ["Tides"]),
        ("high", "high", ["high = 3"]),
        ("high 2", "high", ["high"]),
        ("Slow part", "%%time\n# Slow part\nhigh\\\n%3", ["high 2"]),
    ]
    (picture,) = ours.outputs[boxes[2].id].images()
    assert (tmp_path / picture).read_bytes() == PICTURE
    failed = ours.outputs[boxes[3].id]
    assert (failed.state, [e.text for e in failed.read().entries]) == (
        "failed",
        ["a\n", "KeyError"],
    )
    (note,) = import_notes(read_cells(path))
    assert "Jupyter's %%time." in note
    assert ours.document.undo("test") == "import tides.ipynb"
    assert ours.tree() == []


@pytest.mark.parametrize("suffix", [".ipynb", ".py"])
def test_names_code_and_parents_survive_a_round_trip(ours, theirs, tmp_path, suffix):
    ours.new("Notes", markdown_as_code("# Plan\n\n- one"))
    ours.new("Load 潮", 'text = """\n# %% not a cell\n"""')
    ours.new('Left "a"', "a = 1", "Load 潮")
    ours.new("Empty", "", "Load 潮")
    ours.new("Both", "print(a, len(text))", 'Left "a"', "Empty")
    ours.new("Blank", "", "Both")
    theirs.load(ours.export(tmp_path / f"out{suffix}"))
    assert theirs.tree() == ours.tree()


def test_an_exported_script_runs_in_plain_python(ours, theirs, tmp_path):
    ours.new("Child", "print(x + 1)")
    ours.new("Top", "!ls\n# %% inner\nx = 41")
    ours.document.connect("test", "Top", "Child")
    script = ours.export(tmp_path / "out.py")
    assert subprocess.check_output([sys.executable, script], text=True) == "42\n"
    assert [box.name for box in theirs.load(script)] == ["Top", "Child"]


def test_an_exported_notebook_is_valid_and_has_only_current_output(ours, tmp_path):
    box, edited = ours.new("Show", "frame"), ours.new("Edited", "1")
    ours.outputs.begin(box.id, box.digest)
    for entry in (
        Entry("stdout", "hi\n"),
        Entry("result", "a", table=Table(["a"], [["<script>"]], "1 of 9 rows")),
        Entry("display", "plot", image=ours.outputs.store_picture(box.id, PICTURE, ".png")),
        Entry("error", "Traceback (most recent call last):\n  line 1\nKeyError: 'a'\n"),
        Entry("note", "ours alone"),
    ):
        ours.outputs.add(box.id, entry)
    ours.outputs.begin(edited.id, "older code").add(Entry("result", "0"))
    path = ours.export(tmp_path / "out.ipynb")
    nbformat.validate(json.loads(path.read_text()))
    shown, stale = nbformat.read(path, 4).cells
    stream, table, picture, error = shown.outputs
    assert (stream.text, error.ename, error.evalue, stale.outputs) == (
        "hi\n",
        "KeyError",
        "'a'",
        [],
    )
    assert "<td>&lt;script&gt;</td>" in table.data["text/html"]
    assert "1 of 9 rows" in table.data["text/html"]
    assert base64.b64decode(picture.data["image/png"]) == PICTURE
    assert path.read_text() == ours.export(tmp_path / "again.ipynb").read_text()


def test_export_says_what_will_differ_outside(ours):
    ours.new("Load", "import os\nrows = [1]")
    ours.new("Clean", "import os\nrows = rows[1:]", "Load")
    ours.new("Chart", "display(os)\nchart(rows)", "Load")
    ours.new("Wait", "await thing")
    clash = "'Chart' gets `rows` from 'Load', but in the file 'Clean' sets it in between."
    assert export_notes(ours.cells(), "ipynb") == [
        "The code uses names that only boxes have: chart.",
        clash,
    ]
    assert export_notes(ours.cells(), "py") == [
        "The code uses names that only boxes have: chart, display.",
        clash,
        "'Wait' is not plain Python. Check it in the script.",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_script_from_windows_reads_like_any_other(ours, tmp_path, encoding):
    path = tmp_path / "Job.PY"
    text = "import os\n\n#%%\nx = 'é'\n# %% [markdown]\n# Why\n# %% Sum parents=[\"gone\"]\nx\n"
    path.write_text(text, encoding, newline="\r\n")
    ours.load(path)
    assert ours.tree() == [
        ("Job", "import os", []),
        ("x = 'é'", "x = 'é'", ["Job"]),
        ("Why", markdown_as_code("Why"), ["x = 'é'"]),
        ("Sum", "x", ["Why"]),
    ]


def test_a_second_import_leaves_the_first_alone(ours, tmp_path):
    (path := tmp_path / "a.py").write_text('# %% A\n1\n# %% B\n2\n# %% C parents=["A"]\n3')
    ours.load(path)
    ours.load(path)
    assert ours.tree()[3:] == [("A 2", "1", []), ("B 2", "2", ["A 2"]), ("C 2", "3", ["A 2"])]
    assert len(Document(ours.document.folder).boxes) == 6


def test_a_notebook_of_version_3_is_read(ours, tmp_path):
    cell = {"cell_type": "code", "input": ["x = 1"], "language": "python", "outputs": []}
    old = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [{"cells": [cell]}]}
    (path := tmp_path / "old.ipynb").write_text(json.dumps(old))
    ours.load(path)
    assert ours.tree() == [("x = 1", "x = 1", [])]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ipynb", '{"cells": [\n<<<<<<< HEAD', "Jupyter notebook: .*line 2"),
        ("a.ipynb", "[]", "cannot be read as a Jupyter notebook"),
        ("a.ipynb", '{"nbformat": 9}', "version 9"),
        ("a.ipynb", '{"nbformat": 4, "metadata": {}, "cells": [{}]}', "cannot be read"),
        ("a.ipynb", v4.writes(v4.new_notebook(metadata={"language_info": {"name": "R"}})), "in R,"),
        ("a.py", "\n# %%\n", "nothing to import"),
        ("a.txt", "1", "must end in .ipynb"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(ours, tmp_path, name, text, message):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(FieldtermError, match=message):
        ours.load(path)
    assert not ours.document.folder.exists()


@given(st.text(alphabet="a\"\\\n\r\0{' é"))
def test_markdown_never_becomes_code(text):
    shown = []
    exec(markdown_as_code(text), {"markdown": shown.append})
    assert [each.strip("\n") for each in shown] == [text.strip("\n")]
    assert markdown_of(markdown_as_code(text)).strip("\n") == text.strip("\n")
