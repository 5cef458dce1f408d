import json

from fieldterm.agent.providers.models import Models, Script, ScriptStep
from fieldterm.agent.types import Permissions
from fieldterm.engine import protocol as p
from fieldterm.settings import settings_path
from tests.engine.helpers import BoxDriver, is_alive, wait_until


def schedule(boxes, text, delay):
    script = Script([ScriptStep("schedule_message", {"text": text, "delay": delay})])
    boxes.client.call(p.Say("Remind me", "", Models(script=script), Permissions()))


def received(document):
    lines = map(json.loads, (document / "chats/document.jsonl").read_text().splitlines())
    return [line["mail"]["text"] for line in lines if "mail" in line]


def test_the_engine_stays_up_for_a_due_message_and_then_stops(document):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text("engine_idle_minutes = 0.005\n")
    boxes = BoxDriver(document)
    schedule(boxes, "water the fern", delay=3)
    assert boxes.client.call(p.Quit()) == ["1 scheduled message"]
    boxes.client.close()
    wait_until(lambda: not is_alive(boxes.pid))
    assert received(document) == ["water the fern"]


def test_a_new_engine_takes_up_the_schedule(document):
    boxes = BoxDriver(document)
    schedule(boxes, "water the fern", delay=3600)
    boxes.client.call(p.Quit(even_if_busy=True))
    wait_until(lambda: not is_alive(boxes.pid))
    again = BoxDriver(document)
    assert again.client.call(p.Quit()) == ["1 scheduled message"]
