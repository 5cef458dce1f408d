"""Four times the boxes must cost about four times the work, counted in lines of Python run."""

import asyncio
import sys

import pytest

from fieldterm.engine import protocol as p
from fieldterm.engine.operations import Operations
from fieldterm.notebook.documents.agent_edits import undo_edits
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.external_edits import OutsideEdits
from fieldterm.notebook.documents.storage import BoxRecord, DocumentFiles
from fieldterm.studies.graph import BuildGraph
from fieldterm.studies.history import AttemptHistory

SMALL, LARGE = 60, 240


class LineCounter:
    def __init__(self):
        self.lines = 0

    def __enter__(self):
        self._earlier = sys.gettrace()
        sys.settrace(self._trace)

    def __exit__(self, *error):
        sys.settrace(self._earlier)

    def _trace(self, frame, event, argument):
        self.lines += 1
        return self._trace


def chain(folder, size):
    """Each box is the child of the one before. All are made by the first edit."""
    document, boxes = Document(folder), {}
    for n in range(size):
        parents = (f"b{n - 1}",) if n else ()
        digest = document.add_code(f"{n}")
        boxes[f"b{n}"] = BoxRecord(f"b{n}", f"box{n}", f"box{n}.py", parents, digest=digest)
    document.commit("test", "create a chain", boxes)
    return document


def operations_on(document):
    return Operations(document, lambda: None, lambda box: None, lambda text: None)


def opening(document, counted):
    with counted:
        opened = Document(document.folder)
        assert not OutsideEdits(opened, pytest.fail).take_up()


def after_running_all(document, work):
    async def run():
        operations = operations_on(document)
        try:
            await operations.perform(p.Run(list(document.boxes)[-1]), "test")
            await work(operations)
        finally:
            await operations.close()

    asyncio.run(run())


def listing_after_a_run(document, counted):
    async def work(operations):
        await operations.perform(p.Run("box0"), "test")
        with counted:
            first, *others = (await operations.perform(p.ListBoxes(), "test")).boxes
        assert first.stale == "" and {box.stale for box in others} == {"ancestor"}

    after_running_all(document, work)


def running_the_last_box_again(document, counted):
    async def work(operations):
        first_run = operations.outputs["b0"].run
        with counted:
            outcome = await operations.perform(p.Run(list(document.boxes)[-1]), "test")
        assert outcome.state == "ok" and operations.outputs["b0"].run == first_run

    after_running_all(document, work)


def take_up(document, counted, verb):
    size, outside = len(document.boxes), OutsideEdits(document, pytest.fail)
    with counted:
        outside.take_up()
    assert [line.what.split()[0] for line in document.history[1:]] == [verb] * size
    assert Document(document.folder).boxes == document.boxes


def files_edited_outside(document, counted):
    for path in list(document.files.boxes.iterdir()):
        path.write_text(f"{path.read_text()} + 1")
    take_up(document, counted, "edit")


def files_added_outside(document, counted):
    for n in range(len(document.boxes)):
        (document.files.boxes / f"new{n}.py").write_text(f"-{n}")
    take_up(document, counted, "create")


def files_renamed_outside(document, counted):
    for path in list(document.files.boxes.iterdir()):
        path.rename(path.with_name(f"new_{path.name}"))
    take_up(document, counted, "rename")


def files_deleted_outside(document, counted):
    for path in list(document.files.boxes.iterdir()):
        path.unlink()
    take_up(document, counted, "delete")


def restoring_every_box(document, counted):
    boxes = dict(document.boxes)
    document.commit("test", "delete all", dict.fromkeys(boxes))
    for box in boxes.values():
        (document.files.boxes / box.file).touch()
    with counted:
        put_back, spared = undo_edits(document, [2], apply=True)
    assert len(put_back) == len(document.boxes) == len(boxes) and not spared


def rewinding_under_a_persons_edit(document, counted):
    document.set_code("you", list(document.boxes)[-1], "'mine'", None)
    with counted:
        put_back, spared = undo_edits(document, [1], apply=False)
    assert not put_back and len(spared) == len(document.boxes)


def surveying_stages(document, counted):
    history = AttemptHistory(document.folder, pytest.fail)
    for box in document.boxes:
        attempt = p.Attempt(f"study.{box}.1", "", 0.0, "test", "1", {}, {})
        history.attempts[attempt.id] = attempt
    with counted:
        assert len(BuildGraph({}, {}, history).stages) == len(document.boxes)


@pytest.mark.parametrize(
    "work",
    [
        opening,
        listing_after_a_run,
        running_the_last_box_again,
        files_edited_outside,
        files_added_outside,
        files_renamed_outside,
        files_deleted_outside,
        restoring_every_box,
        rewinding_under_a_persons_edit,
        surveying_stages,
    ],
)
def test_the_work_grows_in_step_with_the_document(tmp_path, work):
    small, large = LineCounter(), LineCounter()
    work(chain(tmp_path / "small", SMALL), small)
    work(chain(tmp_path / "large", LARGE), large)
    assert 2 < large.lines / small.lines < 4.6


def test_many_outside_edits_write_the_manifest_once(tmp_path, monkeypatch):
    document, written = chain(tmp_path, 10), []
    for path in list(document.files.boxes.iterdir()):
        path.write_text("'edited'")
    monkeypatch.setattr(DocumentFiles, "write_manifest", lambda _, new: written.append(new))
    assert OutsideEdits(document, pytest.fail).take_up()
    assert [manifest.boxes for manifest in written] == [list(document.boxes.values())]
