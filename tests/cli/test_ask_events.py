"""`ask --output events`, and the other ways in which a script talks to the agent."""

import json
import re
import signal
import subprocess

import pytest

from fieldterm import __version__
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from tests.cli.test_ask import FIELDTERM, ask, script  # noqa: F401

# ruff: noqa: F811

ENDS = ("turn_done", "turn_error", "cancelled")
USAGE = '"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0}'


def events_of(text):
    return [json.loads(line) for line in text.splitlines()]


def ends_of(events):
    return [(event["type"], event["id"]) for event in events if event["type"] in ENDS]


def test_the_bytes_of_a_turn(ask, script):
    done = ask("Look", *script(("list_boxes", {}), "None \x9b yet."), "--output", "events")
    text = re.sub(r'"(call|chat|span)":"[^"]+"', r'"\1":"*"', done.out)
    boxes = (
        '"call":"*","tool":"list_boxes","status":"ok","text":"{\\"boxes\\":[]}","truncated":false'
    )
    assert text == (
        f'{{"type":"header","version":1,"fieldterm":"{__version__}"}}\n'
        '{"type":"agent_start","model":"scripted"}\n'
        '{"type":"message_start","id":1,"model":"scripted"}\n'
        '{"type":"tool_start","id":1,"call":"*","tool":"list_boxes"}\n'
        f'{{"type":"tool_delta","id":1,{boxes}}}\n'
        f'{{"type":"turn_done","id":1,"last":false,"text":"","tool_results":[{{{boxes}}}],{USAGE}}}\n'
        '{"type":"message_start","id":2,"model":"scripted"}\n'
        '{"type":"message_delta","id":2,"text":"None \\u009b yet."}\n'
        '{"type":"turn_done","id":2,"last":true,"text":"None \\u009b yet.","tool_results":[],'
        f'{USAGE},"result":{{"chat":"*","reply":"None \\u009b yet.","rounds":2,'
        '"tool_calls":[{"tool":"list_boxes","ok":true}],"ending":"done","problem":"",'
        '"choices":[],"draft":"","model":"scripted","span":"*","trouble":"",'
        '"left_machine":false,"cut_short":false}}\n'
    )
    assert done.code == 0


def test_each_way_to_end_ends_each_round_once(ask, script):
    def outcome(*arguments):
        done = ask(*arguments, "--output", "events")
        events = events_of(done.out)
        assert events[0]["type"] == "header" and events[-1]["last"]
        return done.code, ends_of(events), events[-1].get("error") or events[-1]["text"]

    code, ends, error = outcome("No model")
    assert (code, ends) == (1, [("turn_error", 1)]) and "No model is set up" in error
    code, ends, error = outcome("Loop", *script(*[("list_boxes", {})] * 3), "--rounds", "2")
    assert (code, ends) == (1, [("turn_done", 1), ("turn_error", 2)]) and "cap of 2" in error
    asked = outcome("Ask", *script(("ask_user", {"question": "Which?"})))
    assert asked == (0, [("turn_done", 1)], "Which?")
    code, ends, text = outcome("/mode")
    assert (code, ends) == (0, [("turn_done", 1)]) and "* default" in text
    assert outcome("/rewind 9")[:2] == (1, [("turn_error", 1)])


def test_full_events_have_arguments_and_long_texts_are_cut(ask, script):
    code = "# " + "é" * 5000
    steps = script(("new_box", {"name": "A", "code": code}), ("read_box", {"box": "A"}), "Done")
    events = events_of(ask(*steps, "--output", "events=full", "Go").out)
    long, short = (event for event in events if event["type"] == "tool_start")
    assert (len(long["arguments"]), long["truncated"]) == (4000, True)
    assert (json.loads(short["arguments"]), short["truncated"]) == ({"box": "A"}, False)
    read = [event for event in events if event["type"] == "tool_delta"][-1]
    assert (len(read["text"]), read["truncated"]) == (2000, True)


@pytest.fixture
def start(script, document):
    """Start a turn that runs a box, and read its events until that call."""
    children = []

    def start_with(code):
        steps = script(
            ("new_box", {"name": "Slow", "code": code}),
            ("run_box", {"box": "Slow"}),
            ("new_box", {"name": "Endless", "code": "import time; time.sleep(600)"}),
            ("run_box", {"box": "Endless"}),
        )
        command = [*FIELDTERM, "ask", "Go", *steps, "--yes", "--doc", document, "--output=events"]
        child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        children.append(child)
        seen = ""
        while '"run_box"' not in seen:
            line = child.stdout.readline()
            assert line, child.stderr.read()
            seen += line
        return child, seen

    yield start_with
    for child in children:
        with child:
            child.kill()


def last_ending(document):
    with Client.connect(document, "test") as client:
        state = client.call(p.ReadChat())
    return state.status.activity, state.lines[-1].ending


def test_ctrl_c_cancels_the_round_and_exits_130(start, document):
    child, seen = start("import time; time.sleep(600)")
    child.send_signal(signal.SIGINT)
    events = events_of(seen + child.stdout.read())
    assert child.wait() == 130
    assert ends_of(events) == [("turn_done", 1), ("cancelled", 2)]
    assert events[-1]["tool_results"][0]["status"] == "stopped"
    assert last_ending(document) == ("", "stopped")


def test_a_closed_pipe_stops_the_turn_quietly(start, document, tmp_path):
    go = tmp_path / "go"
    child, _ = start(f"import os, time\nwhile not os.path.exists({str(go)!r}): time.sleep(0.01)")
    child.stdout.close()
    go.touch()
    assert (child.wait(60), child.stderr.read()) == (0, "")
    assert last_ending(document) == ("", "stopped")


def test_the_message_and_the_system_prompt_can_come_from_files(ask, script, tmp_path, document):
    (message := tmp_path / "message.md").write_bytes(f"\ufeffOne\r\n@{message}".encode())
    (system := tmp_path / "system.md").write_bytes("\ufeffSpeak\r\nlike a pilot.".encode())
    assert ask("--prompt-file", message, "--system-prompt-file", system, *script("Aye")).code == 0
    log = events_of((document / "chats/document.jsonl").read_text())
    by_type = {line["type"]: line for line in log}
    assert by_type["request"]["text"] == f"One\n@{message}" and "attached" not in by_type
    sent = (document / "blobs" / by_type["setup"]["instructions"]).read_text()
    assert sent.startswith("Speak\nlike a pilot.\n")
    missing = ask("--prompt-file", tmp_path / "gone.md")
    assert missing.code == 1 and "gone.md" in missing.err


@pytest.mark.parametrize(
    "arguments", [[], ["Hi", "--prompt-file", "a.md"], ["Hi", "--json", "--output", "events"]]
)
def test_flags_that_clash_are_a_usage_error(ask, arguments):
    assert ask(*arguments).code == 2
