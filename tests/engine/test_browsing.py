"""State trees and slides, as the agent's tools and the engine's requests reach them."""

import json

import pytest

from fieldterm.agent.provenance import read_marks
from fieldterm.agent.tools.definition import ToolContext
from fieldterm.engine import protocol as p
from fieldterm.engine.tools import state_trees
from fieldterm.engine.tools.slides import SlideTools
from fieldterm.errors import FieldtermError
from fieldterm.notebook.decks import Slide, read_deck, write_slide
from tests.agent.helpers import AgentHarness

HISTORY = """
states = [{"id": n, "parent": n // 2 or None, "title": f"design {n} " + "x" * 200}
          for n in range(1, 51)]
text = ["é" * 7000]
def fork(id, name):
    states.append({"id": name, "parent": id})
    return name
def inspect(id):
    return text[0] if id == 1 else {"mass": 6 / (id - 2)}
state_tree("hulls", "Hull designs", lambda: iter(states), inspect, fork)
state_tree("loop", "", lambda: [{"id": "a", "parent": "b"}, {"id": "b", "parent": "a"}], str)
state_tree("twins", "", lambda: [{"id": 1}, {"id": "1"}], str)
state_tree("words", "", lambda: ["a"], str)
"""
SHOW = """
async def rise():
    print("rose")
slide_show("live", [
    {"title": "Start"},
    {"id": "sea", "title": "Sea", "checkpoint": True, "cues": [{"run": rise}, "Done"]},
], reset=lambda id: print("reset to", id))
"""


@pytest.fixture
async def harness(tmp_path):
    harness = AgentHarness(tmp_path / "document")
    yield harness
    await harness.close()


async def test_the_agent_lists_reads_and_forks_a_history(harness, monkeypatch):
    call = harness.call
    await harness.box("search", HISTORY)
    trees = (await call("list_states"))["trees"]
    assert trees[0] == {"name": "hulls", "label": "Hull designs", "can_fork": True}
    page = await call("list_states", tree="hulls")
    assert (len(page["states"]), page["total"], page["next_offset"]) == (40, 50, 40)
    assert [state["id"] for state in page["states"][:3]] == ["1", "2", "4"]
    assert len(page["states"][0]["title"]) == 180
    assert (await call("list_states", tree="hulls", query="DESIGN 5"))["total"] == 2

    first = await call("read_state", tree="hulls", state="1")
    later = {"tree": "hulls", "state": "1", "offset": 6000, "expected_hash": first["hash"]}
    assert first["text"] + (await call("read_state", **later))["text"] == "é" * 7000
    await harness.box("change", "text[0] += '!'", "search")
    assert "has changed" in str(await call("read_state", **later))
    assert json.loads((await call("read_state", tree="hulls", state="5"))["text"]) == {"mass": 2}

    assert await call("fork_state", tree="hulls", state="3", name="wide") == {"result": "wide"}
    (forked,) = (await call("list_states", tree="hulls", query="wide"))["states"]
    assert (forked["parent"], forked["current"]) == ("3", False)

    monkeypatch.setattr(state_trees, "APP_WAIT_SECONDS", 0.01)
    for tool, arguments, message in [
        ("show_state", {"tree": "hulls", "state": "1"}, "No app"),
        ("read_state", {"tree": "hulls", "state": "99"}, "no state '99'"),
        ("read_state", {"tree": "hulls", "state": "2"}, "ZeroDivisionError"),
        ("fork_state", {"tree": "hulls", "state": "1", "name": " "}, "one line"),
        ("fork_state", {"tree": "loop", "state": "a", "name": "x"}, "cannot be forked"),
        ("list_states", {"tree": "loop"}, "its own ancestor"),
        ("list_states", {"tree": "twins"}, "same id"),
        ("list_states", {"tree": "words"}, "gave no states"),
        ("list_states", {"tree": "keels"}, "There are: hulls"),
    ]:
        assert message in str(await call(tool, **arguments))
    await harness.do(p.Stop("search"))
    assert await call("list_states") == {"trees": []}


async def test_the_agent_writes_presents_and_runs_slides(harness):
    call = harness.call
    await harness.do(p.NewBox("sum", "print(40 + 2)"))
    slide = {"id": "end", "title": "End", "cues": [{"markdown": "So:", "box": "sum"}]}
    first = (await call("write_slide", deck="talk", slide=slide, revision=""))["revision"]
    assert "nothing was written" in str(
        await call("write_slide", deck="talk", slide=slide, revision="")
    )
    assert "Bad arguments" in str(
        await call("write_slide", deck="talk", slide={"id": "a", "titel": ""}, revision=first)
    )
    assert (await call("read_slides", deck="talk", id="end"))["slide"] == slide
    assert "has code to run" in str(await call("run_slide_cue", deck="talk"))
    assert (await call("control_slides", deck="talk", action="next"))["box"] == "sum"
    assert (await harness.do(p.ReadOutput("sum"))).entries == []
    assert "42" in (await call("run_slide_cue", deck="talk"))["output"]
    assert "0 to 0" in str(await call("control_slides", deck="talk", action="go", number=1))

    await harness.box("show", SHOW)
    assert await call("read_slides") == {"decks": ["live", "talk"]}
    moves = ["previous", "next", "next", "next", "next"]
    places = [await harness.do(p.MoveInDeck("live", move)) for move in moves]
    assert [(at.number, at.step) for at in places] == [(0, 0), (1, 0), (1, 1), (1, 2), (1, 2)]
    await call("run_slide_cue", deck="live")
    reset = await call("run_slide_cue", deck="live", reset=True)
    assert (reset["id"], reset["step"]) == ("sea", 0)
    printed = "".join(entry.text for entry in (await harness.do(p.ReadOutput("show"))).entries)
    assert printed == "rose\nreset to sea\n"


async def test_a_deck_keeps_its_order_its_place_and_its_provenance(harness):
    tools = SlideTools(harness.operations, lambda: True, lambda event: None)
    context = ToolContext(folder=harness.folder, caller="test", from_archive=True)
    revision = ""
    for number in range(52):
        slide = {"id": str(number), "title": "Old"}
        revision = (await tools.write_slide(context, "talk", slide, revision)).data["revision"]
    await harness.do(p.MoveInDeck("talk", "go", 5))
    deck = write_slide(harness.folder, "talk", Slide("new", "New"), revision, after_id="0")
    deck = write_slide(harness.folder, "talk", Slide("0", "First"), deck.revision, after_id="9")
    assert [slide.title for slide in deck.slides[:3]] == ["First", "New", "Old"]
    assert (await harness.do(p.MoveInDeck("talk"))).slide.id == "5"

    later = ToolContext(folder=harness.folder, caller="test")
    page = (await tools.read_slides(later, "talk")).data
    assert (len(page["outline"]), page["next_offset"], page["total"]) == (50, 50, 53)
    assert later.from_archive and read_marks(harness.folder).guides == {"files/talk.slides.json"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not a deck"),
        ('{"version": 2, "pages": []}', "has version 2"),
        ('{"slides": [{"id": "a", "title": "", "notes": "mine"}]}', "unknown field `notes`"),
        ('{"slides": [{"id": "a", "title": ""}, {"id": "a", "title": ""}]}', "id of its own"),
    ],
)
def test_a_deck_that_cannot_be_read_is_not_written_over(tmp_path, text, message):
    path = tmp_path / "files/talk.slides.json"
    path.parent.mkdir()
    path.write_text(text)
    with pytest.raises(FieldtermError, match=message):
        write_slide(tmp_path, "talk", Slide("b", "B"), "")
    assert path.read_text() == text


def test_a_deck_stays_in_its_document_and_reads_as_people_save_it(tmp_path):
    document = tmp_path / "document"
    written = write_slide(document, "talk", Slide("a", "Marée"), "")
    path = document / "files/talk.slides.json"
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(json.dumps(json.loads(path.read_bytes())).encode(encoding))
        assert read_deck(document, "talk").slides == written.slides
    (document / "files/link.slides.json").symlink_to(tmp_path / "outside.json")
    for name, message in [("link", "leads out"), ("../talk", "deck's name")]:
        with pytest.raises(FieldtermError, match=message):
            write_slide(document, name, Slide("a", "A"), "")
