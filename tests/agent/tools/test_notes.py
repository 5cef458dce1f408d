"""Review notes, through the agent's tools and a person's requests."""

import json

import pytest

from fieldterm.agent.provenance import mark_box
from fieldterm.agent.tools.definition import ToolContext
from fieldterm.engine import protocol as p
from fieldterm.engine.tools.notes import NoteTools
from fieldterm.errors import FieldtermError

FINDING = {"subject": "lines", "target": "Tide", "kind": "warning", "key": "units", "text": "Feet?"}


@pytest.fixture
async def tide(harness):
    await harness.do(p.NewBox("Tide", "low = 1\nhigh = 12\nhigh - low"))
    return harness


async def read_directly(harness, note):
    context = ToolContext(folder=harness.folder, caller="test")
    return await NoteTools(harness.operations).read_note(context, note), context


async def test_a_finding_is_one_thread_that_only_a_checked_request_resolves(tide):
    made = await tide.call("report_finding", **FINDING, revision=1, first_line=2, wanted="A unit.")
    assert (made["note"], made["version"], made["outdated"]) == (1, 1, False)

    await tide.do(p.SetCode("Tide", "# metres\nlow = 1\nhigh = 12\n"))
    (listed,) = (await tide.call("list_notes"))["notes"]
    assert (listed["state"], listed["outdated"], listed["current_line"]) == ("open", True, 3)
    for tool, arguments in [
        ("report_finding", FINDING),
        ("reply_to_note", {"note": 1, "version": 1, "text": "Done."}),
        ("set_note_state", {"note": 1, "version": 1, "state": "resolved"}),
    ]:
        assert "at revision 2, not 1" in str(await tide.call(tool, **arguments, revision=1))

    await tide.do(p.UpdateNote(1, 1, "2", text="Metres."))
    late = await tide.call("set_note_state", note=1, version=1, revision=2, state="resolved")
    assert "moved on" in str(late)
    await tide.call("set_note_state", note=1, version=2, revision=2, state="resolved")
    assert (await tide.call("list_notes"))["total"] == 0

    again = await tide.call("report_finding", **FINDING, revision=2)
    assert (again["note"], again["state"], again["outdated"]) == (1, "open", False)
    await tide.do(p.UpdateNote(1, 4, "2", "resolve"))
    assert (await tide.call("report_finding", **FINDING, revision=2))["state"] == "resolved"
    assert (await tide.call("report_finding", **FINDING, revision=2, producer="lint"))["note"] == 2

    history = (await tide.call("read_note", note=1))["history"]
    actions = [entry["action"] for entry in history]
    assert actions == ["report", "reply", "resolve", "report", "resolve"]
    assert (history[0]["target"]["excerpt"], history[0]["wanted"]) == ("high = 12", "A unit.")


async def test_pictures_are_kept_from_that_time_and_checked(tide):
    await tide.box("Plot", "from PIL import Image\nImage.new('RGB', (4, 4), 'red')")
    await tide.do(p.AddNote("Plot", "Too red.", "picture"))
    (original,) = (await read_directly(tide, 1))[0].pictures
    await tide.box("Plot", "from PIL import Image\nImage.new('RGB', (4, 4), 'blue')")
    result, _ = await read_directly(tide, 1)
    assert result.pictures == [original] and result.data["outdated"]

    next((tide.folder / "notes").glob("*.png")).write_bytes(b"other")
    result, _ = await read_directly(tide, 1)
    assert result.pictures == [] and "has changed" in result.data["warnings"][0]


async def test_a_note_on_a_build_outlives_rebuilding(tide):
    code = """
        @build_runner("sea").stage(inputs={"days": %d})
        def fit(build):
            from PIL import Image
            Image.new("RGB", (4, 4)).save("fit.png")
    """

    async def build(days):
        await tide.box("Study", code % days)
        await tide.do(p.WaitForBuilds([(await tide.do(p.StartBuild("sea.fit"))).id]))

    await build(1)
    seen = await tide.call("view_note_target", subject="build", target="sea.fit")
    finding = FINDING | {"subject": "build", "target": "sea.fit", "revision": seen["revision"]}
    assert (await tide.call("report_finding", **finding))["target"] == "sea.fit.1"
    await build(2)
    assert "has changed" in str(await tide.call("report_finding", **finding))
    (view,) = (await tide.do(p.ListNotes())).notes
    assert view.is_outdated and view.note.state == "open" and len(view.note.target.pictures) == 1


async def test_pages_of_ten_and_a_damaged_file_that_is_left_alone(tide):
    for number in range(12):
        await tide.do(p.AddNote("Tide", f"Note {number}"))
    first = tide.folder / "notes/1.json"
    first.write_bytes(b"\xef\xbb\xbf" + first.read_bytes().replace(b"\n", b"\r\n"))
    newer = tide.folder / "notes/12.json"
    newer.write_text(json.dumps({"version": 2}))
    listed = await tide.call("list_notes", page=2)
    assert ([note["note"] for note in listed["notes"]], listed["pages"]) == ([1], 2)
    assert "newer fieldterm" in listed["warnings"][0]
    assert (await tide.do(p.AddNote("Tide", "More"))).note.id == 13

    await tide.do(p.DeleteBox("Tide"))
    assert (await tide.do(p.UpdateNote(1, 1, "gone", "resolve"))).note.state == "resolved"


async def test_bad_notes_are_refused_and_nothing_is_written(tide, tmp_path):
    for request, message in [
        (p.AddNote("Tide", " "), "1 to 16,000"),
        (p.AddNote("Tide", "x" * 16_001), "1 to 16,000"),
        (p.AddNote("Tide", "x", first_line=4), "has lines 1 to 3"),
        (p.AddNote("Tide", "x", "picture"), "has no picture"),
        (p.AddNote("Ebb", "x"), "No box"),
        (p.UpdateNote(7, 1, "1", text="x"), "no note 7"),
    ]:
        with pytest.raises(FieldtermError, match=message):
            await tide.do(request)
    assert not (tide.folder / "notes").exists()
    (tide.folder / "notes").symlink_to(tmp_path)
    with pytest.raises(FieldtermError, match="is a link"):
        await tide.do(p.AddNote("Tide", "x"))


async def test_a_note_keeps_the_mark_of_archive_text(tide):
    await tide.do(p.AddNote("Tide", "Plain."))
    mark_box(tide.folder, tide.document.find("Tide").id)
    await tide.do(p.AddNote("Tide", "Quoted.", first_line=1))
    assert not (await read_directly(tide, 1))[1].from_archive
    assert (await read_directly(tide, 2))[1].from_archive
