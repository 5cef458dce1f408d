"""Presenting slides, and browsing a box's history, in the app."""

from textual._context import active_app

from fieldterm.agent.providers.models import Models, Script
from fieldterm.engine import protocol as p
from fieldterm.notebook.decks import Cue, Slide, write_slide
from tests.agent.helpers import YES, step
from tests.screens.driver import run_workspace, wait_for_text

HISTORY = """
states = [
    {"id": "a", "title": "Flat hull"},
    {"id": "b", "parent": "a", "title": "[b]Deep keel", "current": True},
    {"id": "c", "parent": "a", "title": "Twin keel"},
    {"id": "d", "parent": "b", "title": "Deeper"},
]
def fork(id, name):
    states.append({"id": name, "parent": id, "title": name})
state_tree("hulls", "Hull designs", lambda: states, lambda id: f"drag of {id}", fork)
"""


def agent_calls(boxes, tool, **arguments):
    boxes.client.request(p.Say("go", "", Models(script=Script([step(tool, **arguments)])), YES))


async def test_an_engines_event_is_handled_in_the_apps_context(archive, boxes):
    async with run_workspace(archive, boxes) as app:
        seen = []
        events = app.app.services.engine_events
        events.subscribe(app.screen, lambda _: seen.append(active_app.get(None)), immediate=True)
        boxes.new("sum", "1 + 1")
        await app.until(lambda: seen)
        assert set(seen) == {app.app}


async def test_slides_and_states_by_key_and_at_the_agents_request(archive, boxes):
    boxes.new("sum", "print(4000 + 242)")
    async with run_workspace(archive, boxes) as app:
        await app.press("p", "Z")
        assert "no slides" in app.messages and "No box offers a history" in app.messages

        cues = [Cue("Twice a day"), Cue(box="sum")]
        slide = Slide("a", "Tides", "It is $h_0$ high", ["Sea"], cues)
        deck = write_slide(boxes.folder, "talk", slide, "")
        write_slide(boxes.folder, "talk", Slide("b", "Thanks"), deck.revision)
        await app.press("p")
        await wait_for_text(app, "It is h₀ high")
        assert "talk › Sea" in app.text and "Twice a day" not in app.text
        await app.press("right", "space")
        await wait_for_text(app, "Press r to run")
        assert "Twice a day" in app.text and boxes.text("sum") == ""
        await app.press("r")
        await wait_for_text(app, "4242")
        await app.until(lambda: app.screen.query_one("#slide-output").size.height == 1)
        await app.press("number_sign", "3", "enter")
        assert "from 1 to 2" in app.text
        await app.press("backspace", "2", "enter")
        assert "Thanks" in app.text and "4242" not in app.text
        await app.press("c", "escape")

        agent_calls(boxes, "control_slides", deck="talk", action="present")
        await wait_for_text(app, "1/2")
        await app.press("escape")

        boxes.run("search", HISTORY)
        await app.press("Z")
        await wait_for_text(app, "drag of b")
        for row in ("○ Flat hull", "├─● [b]Deep keel", "│ ○ Deeper", "└─○ Twin keel"):
            assert row in app.text
        await app.press("f")
        await app.type("fin", "enter")
        await wait_for_text(app, "│ └─○ fin")
        agent_calls(boxes, "show_state", tree="hulls", state="c")
        await wait_for_text(app, "drag of c")
        assert "● [b]Deep keel" in app.text
