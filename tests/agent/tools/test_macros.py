"""Macros: writing, recording, and playing them in both directions."""

import asyncio
import random

from msgspec.structs import replace

from fieldterm.engine import protocol as p
from fieldterm.engine.macros.playback import Trial, arrange
from fieldterm.engine.macros.recording import steps_from_history
from fieldterm.notebook.documents.document import Document
from tests.agent.helpers import ATTENDED, step

DOUBLE = [
    {"do": "edit", "box": "Tide", "old": "= 2", "new": "= 4"},
    {"do": "create", "box": "Show", "code": "print(height)"},
    {"do": "connect", "box": "Show", "parent": "Tide"},
    {"do": "run", "box": "Show"},
]


def contents(document):
    boxes = document.boxes
    return {
        box.name: (document.code(box), {boxes[parent].name for parent in box.parents})
        for box in boxes.values()
    }


async def test_a_macro_plays_on_another_box_and_backwards(harness):
    await harness.do(p.NewBox("Ebb", "height = 2"))
    before = contents(harness.document)
    await harness.call("write_macro", name="double", steps=DOUBLE)
    on_ebb = {"name": "double", "boxes": [{"name": "Tide", "box": "Ebb"}]}
    played = await harness.call("run_macro", **on_ebb)
    assert played["output"] == [{"box": "Show", "output": "4"}] and len(played["applied"]) == 4
    assert harness.document.next_undo == "play the macro double"
    assert len(harness.document.history) == 2

    reversed_ = await harness.call("run_macro", **on_ebb, backwards=True)
    assert reversed_["skipped"] == ["run Show: A run cannot be reversed."]
    assert contents(harness.document) == contents(Document(harness.folder)) == before


async def test_what_does_not_fit_is_refused_or_skipped(harness):
    await harness.call("write_macro", name="double", steps=DOUBLE[1:] + DOUBLE[:1])
    assert "Nothing was changed or run" in str(await harness.call("run_macro", name="double"))
    assert harness.names == []
    played = await harness.call("run_macro", name="double", skip=True)
    assert (played["applied"], len(played["skipped"])) == (["create Show", "run Show"], 2)
    assert "NameError" in played["errors"][0]

    await harness.do(p.NewBox("tide", "height = 2"))
    await harness.do(p.NewBox("TIDE", "height = 2"))
    assert "names 2 boxes" in str(await harness.call("run_macro", name="double", skip=True))


async def test_a_failed_run_ends_a_strict_macro_and_approval_shows_the_code(harness):
    steps = [
        {"do": "create", "box": "Bad", "code": "1 / 0"},
        {"do": "run", "box": "Bad"},
        {"do": "rename", "box": "Bad", "name": "Good"},
    ]
    await harness.call("write_macro", name="fail", steps=steps)
    turn = asyncio.create_task(harness.play(step("run_macro", name="fail"), permissions=ATTENDED))
    approval = await harness.decide("once")
    await turn
    assert "1 / 0" in str(approval)
    assert harness.names == ["Bad"] and harness.results[-1]["steps_not_reached"] == 1


async def test_bad_macros_are_not_saved(harness):
    await harness.call("write_macro", name="double", steps=DOUBLE)
    for arguments, message in [
        ({"name": "../x", "steps": DOUBLE}, "lower-case letters"),
        ({"name": "double", "steps": DOUBLE[:1]}, "at revision 1, not 0"),
        ({"name": "x", "steps": [{"do": "rename", "box": "A"}]}, "needs `name`"),
        ({"name": "x", "steps": []}, "at least one step"),
    ]:
        assert message in str(await harness.call("write_macro", **arguments))
    assert "not a range" in str(await harness.call("record_macro", name="x", first=1, last=2))
    assert (await harness.call("read_macro", name="double"))["steps"] == DOUBLE

    await harness.do(p.NewBox("A", "1"))
    recorded = await harness.call("record_macro", name="a", first=1, last=1, then_run=["A"])
    assert recorded["steps"] == ["create A", "run A"]
    listed = await harness.call("list_macros")
    assert [macro["name"] for macro in listed["macros"]] == ["a", "double"]


def test_any_recorded_stretch_reverses_and_replays(tmp_path):
    choose = random.Random(3)
    document = Document(tmp_path)
    states = [{}]
    for number in range(60):
        boxes = list(document.boxes.values())
        code = "".join(choose.choices(["a\n", "b\n", "\n", "a"], k=choose.randrange(8)))
        kind = (
            choose.choice(["new", "edit", "edit", "rename", "delete", "undo"]) if boxes else "new"
        )
        box = choose.choice(boxes) if boxes else None
        if kind == "new":
            document.new_box("you", f"B{number}", code, [box.id] if box else [])
        elif kind == "edit":
            document.commit("you", "edit", {box.id: replace(box, digest=document.add_code(code))})
        elif kind == "rename":
            document.rename("you", box.id, f"R{number}")
        elif kind == "delete":
            document.delete("you", box.id)
        else:
            document.undo("you")
        states.append(contents(document))

    for first in range(1, 61, 6):
        steps = steps_from_history(document, first, 60)
        backwards = arrange(steps, {}, backwards=True)
        assert contents(Trial(document, backwards, strict=True).copy) == states[first - 1]
        assert contents(Trial(document, backwards + steps, strict=True).copy) == states[60]
