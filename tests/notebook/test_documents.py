import json
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.agent.mail.message import Message
from fieldterm.agent.providers.models import Model, Models
from fieldterm.engine import protocol as p
from fieldterm.engine.shutdown import stop_engine
from fieldterm.errors import FieldtermError
from fieldterm.lenses.requests import LensRequest
from fieldterm.notebook.documents.document import Document
from tests.engine.helpers import BoxDriver, wait_until


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_edits_are_recorded_with_who_made_them_and_undone_across_a_restart(boxes):
    boxes.new("a", "1")
    boxes.new("b", "2", "a")
    BoxDriver(boxes.folder, "other")(p.RenameBox("a", "Sea level"))
    assert (boxes.folder / "boxes/sea_level.py").read_text() == "1"
    boxes(p.DeleteBox("Sea level"))
    assert boxes.box("b").parents == []
    assert [(e.who, e.what) for e in boxes(p.ReadHistory())][2:] == [
        ("other", "rename a to Sea level"),
        ("test", "delete Sea level"),
    ]
    stop_engine(boxes.folder)
    boxes = BoxDriver(boxes.folder)
    assert boxes(p.Undo()) == "delete Sea level"
    assert boxes.box("b").parents == [boxes.box("Sea level").id]
    boxes(p.Undo())
    assert boxes.names() == ["a", "b"]
    assert boxes(p.Redo()) == "rename a to Sea level"


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (p.Connect("c", "a"), "cycle"),
        (p.Connect("a", "a"), "cycle"),
        (p.Disconnect("a", "c"), "not a parent"),
        (p.NewBox("a"), "already a box"),
        (p.RenameBox("b", "a"), "already a box"),
        (p.NewBox(" "), "printable"),
        (p.NewBox("\x1b[2J"), "printable"),
        (p.NewBox("d", parents=["nope"]), "No box is named 'nope'"),
        (p.Redo(), "nothing to redo"),
    ],
)
def test_refusals_name_the_cause_and_change_nothing(boxes, request_, message):
    for name, *parents in ("a", "ba", "cb"):
        boxes.new(name, "", *parents)
    before = files_in(boxes.folder)
    with pytest.raises(p.EngineError, match=message):
        boxes(request_)
    assert files_in(boxes.folder) == before


def test_an_ambiguous_name_is_refused_and_a_name_is_never_a_path(boxes):
    first, second = boxes.new("Tide"), boxes.new("TIDE")
    with pytest.raises(p.EngineError, match=f"{first.id}.*{second.id}"):
        boxes.box("tide")
    assert boxes.box(second.id).name == "TIDE" and first.file != second.file
    assert Path(boxes.new("../../out").file).parent == boxes.folder / "boxes"


def test_another_editors_work_is_picked_up(boxes):
    box = boxes.new("a", "1")
    Path(box.file).write_bytes(b"\xef\xbb\xbfx = 2\r\nx\r\n")
    assert boxes.run("a").state == "ok" and boxes.text("a") == "2"
    assert boxes(p.ReadHistory("a"))[-1].who == "another editor"
    Path(box.file).rename(boxes.folder / "boxes/b.py")
    assert boxes.box("b").id == box.id
    (boxes.folder / "boxes/c.py").write_text("3")
    assert boxes.names() == ["b", "c"]
    (boxes.folder / "boxes/c.py").unlink()
    wait_until(lambda: boxes.names() == ["b"])
    boxes(p.Undo())
    assert (boxes.folder / "boxes/c.py").read_text() == "3"


def test_a_conflict_keeps_both_texts(boxes):
    box = boxes.new("a", "base")
    Path(box.file).write_text("theirs")
    with pytest.raises(p.EditConflictError, match="changed by another editor"):
        boxes(p.SetCode("a", "mine", box.revision))
    assert Path(box.file).read_text() == "theirs"
    assert [path.read_text() for path in (boxes.folder / "conflicts").iterdir()] == ["mine"]


def test_a_file_that_is_not_text_is_neither_run_nor_overwritten(boxes):
    file = Path(boxes.new("a", "1").file)
    file.write_bytes(b"# caf\xe9\n")
    for request in (p.Run("a"), p.SetCode("a", "2"), p.DeleteBox("a")):
        with pytest.raises(p.EngineError, match="line 1 is not UTF-8"):
            boxes(request)
    assert file.read_bytes() == b"# caf\xe9\n"


def test_read_only_refuses_every_change_and_writes_nothing(boxes):
    Path(boxes.new("a", "1").file).write_text("2")
    boxes.client.close()
    stop_engine(boxes.folder)
    Path(boxes.folder / "boxes/a.py").write_text("3")
    before, reader = files_in(boxes.folder), BoxDriver(boxes.folder, read_only=True)
    assert reader.box("a").code == "3"
    changes = [kind for kind in p.AnyRequest.__args__ if issubclass(kind, p.WriteRequest)]
    assert len(changes) > 10
    values = {"answer": "no", "accept": True, "model": Model("a"), "models": Models()}
    values["order"] = LensRequest("draft", "a", "a")
    values["boxes"] = ["a"]
    values |= {"note": 1, "version": 1, "message": Message(text="a")}
    for kind in changes:
        required = (field.name for field in msgspec.structs.fields(kind) if field.required)
        with pytest.raises(p.EngineError, match="read-only"):
            reader(kind(*(values.get(name, "a") for name in required)))
    assert files_in(boxes.folder) == before
    writer = BoxDriver(boxes.folder)
    assert writer(p.ReadHistory())[-1].who == "another editor" and writer.pid == reader.pid


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version=2), "newer fieldterm"),
        (lambda m: m["boxes"][0].update(file="../../x.py"), "cannot be read"),
        (lambda m: m["boxes"][0].update(parents=["gone"]), "has no parent gone"),
        (lambda m: m["boxes"][0].update(parents=[m["boxes"][0]["id"]]), "its own ancestor"),
    ],
)
def test_a_bad_manifest_is_refused_and_left_alone(document, change, message):
    Document(document).new_box("test", "a", "", [])
    manifest = json.loads((document / "fieldterm.json").read_text())
    change(manifest)
    (document / "fieldterm.json").write_text(json.dumps(manifest))
    before = files_in(document)
    with pytest.raises(p.EngineGoneError, match=message):
        BoxDriver(document)
    assert files_in(document) == before


def test_a_link_cannot_make_opening_a_document_write_elsewhere(document, tmp_path):
    Document(document).new_box("test", "a", "", [])
    (document / "boxes/a.py").write_text("edited")
    (outside := tmp_path / "profile").write_text("mine")
    (document / "history.jsonl").unlink()
    (document / "history.jsonl").symlink_to(outside)
    with pytest.raises(p.EngineGoneError, match="is a link"):
        BoxDriver(document)
    assert outside.read_text() == "mine"


def test_a_format_1_document_opens(document):
    (document / "boxes").mkdir(parents=True)
    (document / "boxes/top.py").write_text("x = 1\n")
    (document / "boxes/low.py").write_text("x + 1\n")
    (document / "fieldterm.json").write_text(
        '{"version": 1, "python": "", "boxes": ['
        '{"id": "b2", "name": "Low", "file": "low.py", "parents": ["b1"], "revision": 3},'
        '{"id": "b1", "name": "Top", "file": "top.py"}]}'
    )
    boxes = BoxDriver(document)
    assert boxes.run("b2").state == "ok" and boxes.text("Low") == "2"


NAMES = st.sampled_from(["a", "b", "A!", "c"])
EDITS = st.tuples(
    st.sampled_from(["new", "set", "rename", "connect", "disconnect", "delete"]), NAMES, NAMES
)


@given(st.lists(EDITS, max_size=12))
def test_undo_and_redo_walk_through_every_state_on_disk(edits):
    def state():
        on_disk = Document(folder).boxes.values()
        files = {path.name: path.read_text() for path in folder.glob("boxes/*")}
        return {box.id: (box.name, box.parents, files.pop(box.file)) for box in on_disk}, files

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        document = Document(folder)
        actions = {
            "new": lambda a, b: document.new_box("t", a, b, []),
            "set": lambda a, b: document.set_code("t", a, b, None),
            "delete": lambda a, b: document.delete("t", a),
        }
        states = [state()]
        for action, a, b in [("new", "a", "1"), ("new", "b", "2"), *edits]:
            with suppress(FieldtermError):
                if action in actions:
                    actions[action](a, b)
                else:
                    getattr(document, action)("t", a, b)
            if len(document.history) == len(states):
                states.append(state())
        for step, expected in ((document.undo, states[-2::-1]), (document.redo, states[1:])):
            for wanted in expected:
                step("t")
                assert state() == wanted
