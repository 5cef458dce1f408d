"""Four times the boxes must cost about four times the work, counter in lines of Python run."""

import asyncio
import sys

import pytest

from fieldterm.engine import protocol as p
from fieldterm.engine.operations import Operations
from fieldterm.notebook.documents.agent_edits import boxes_at, restore_boxes
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.external_edits import ExternalEdits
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


def opening(document, counter):
    with counter:
        opened = Document(document.folder)
        assert not ExternalEdits(opened, pytest.fail).sync()


def after_running_all(document, work):
    async def run():
        operations = operations_on(document)
        try:
            await operations.perform(p.Run(list(document.boxes)[-1]), "test")
            await work(operations)
        finally:
            await operations.close()

    asyncio.run(run())


def listing_after_a_run(document, counter):
    async def work(operations):
        await operations.perform(p.Run("box0"), "test")
        with counter:
            first, *others = (await operations.perform(p.ListBoxes(), "test")).boxes
        assert first.stale == "" and {box.stale for box in others} == {"ancestor"}

    after_running_all(document, work)


def running_the_last_box_again(document, counter):
    async def work(operations):
        first_run = operations.outputs["b0"].run
        with counter:
            outcome = await operations.perform(p.Run(list(document.boxes)[-1]), "test")
        assert outcome.state == "ok" and operations.outputs["b0"].run == first_run

    after_running_all(document, work)


def assert_synced_as(document, counter, verb):
    size = len(document.boxes)
    external_edits = ExternalEdits(document, pytest.fail)
    with counter:
        external_edits.sync()
    assert [line.what.split()[0] for line in document.history[1:]] == [verb] * size
    assert Document(document.folder).boxes == document.boxes


def files_edited_externally(document, counter):
    for path in list(document.files.boxes.iterdir()):
        path.write_text(f"{path.read_text()} + 1")
    assert_synced_as(document, counter, "edit")


def files_added_externally(document, counter):
    for n in range(len(document.boxes)):
        (document.files.boxes / f"new{n}.py").write_text(f"-{n}")
    assert_synced_as(document, counter, "create")


def files_renamed_externally(document, counter):
    for path in list(document.files.boxes.iterdir()):
        path.rename(path.with_name(f"new_{path.name}"))
    assert_synced_as(document, counter, "rename")


def files_deleted_externally(document, counter):
    for path in list(document.files.boxes.iterdir()):
        path.unlink()
    assert_synced_as(document, counter, "delete")


def restoring_every_box(document, counter):
    boxes = dict(document.boxes)
    document.commit("test", "delete all", dict.fromkeys(boxes))
    for box in boxes.values():
        (document.files.boxes / box.file).touch()
    with counter:
        reverted, skipped = restore_boxes(document, *boxes_at(document, 0, [], [2]), apply=True)
    assert len(reverted) == len(document.boxes) == len(boxes) and not skipped


def rewinding_under_a_persons_edit(document, counter):
    document.set_code("you", list(document.boxes)[-1], "'mine'", None)
    with counter:
        reverted, skipped = restore_boxes(document, *boxes_at(document, 0, [], [1]), apply=False)
    assert not reverted and len(skipped) == len(document.boxes)


def building_the_stage_graph(document, counter):
    history = AttemptHistory(document.folder, pytest.fail)
    for box in document.boxes:
        attempt = p.Attempt(f"study.{box}.1", "", 0.0, "test", "1", {}, {})
        history.attempts[attempt.id] = attempt
    with counter:
        assert len(BuildGraph({}, {}, history).stages) == len(document.boxes)


@pytest.mark.parametrize(
    "work",
    [
        opening,
        listing_after_a_run,
        running_the_last_box_again,
        files_edited_externally,
        files_added_externally,
        files_renamed_externally,
        files_deleted_externally,
        restoring_every_box,
        rewinding_under_a_persons_edit,
        building_the_stage_graph,
    ],
)
def test_the_work_is_linear_in_the_number_of_boxes(tmp_path, work):
    small, large = LineCounter(), LineCounter()
    work(chain(tmp_path / "small", SMALL), small)
    work(chain(tmp_path / "large", LARGE), large)
    assert 2 < large.lines / small.lines < 4.6


def test_many_external_edits_write_the_manifest_once(tmp_path, monkeypatch):
    document, written = chain(tmp_path, 10), []
    for path in list(document.files.boxes.iterdir()):
        path.write_text("'edited'")
    monkeypatch.setattr(DocumentFiles, "write_manifest", lambda _, new: written.append(new))
    assert ExternalEdits(document, pytest.fail).sync()
    assert [manifest.boxes for manifest in written] == [list(document.boxes.values())]
