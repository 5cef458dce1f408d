"""`ask` and `chat`, with the engine in a process of its own."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import threading
from multiprocessing import connection
from pathlib import Path

import pytest

from tests.agent.helpers import COUNTER, KEY
from tests.agent.provider_server import ModelReply, calls
from tests.engine.helpers import BoxDriver, is_alive, wait_until

FIELDTERM = [Path(sys.executable).with_name("fieldterm")]
FORMAT_1 = Path(__file__).with_name("agent-chat-1.jsonl")


@pytest.fixture
def script(tmp_path):
    def write(*steps):
        listed = [
            {"final": s} if isinstance(s, str) else {"tool": s[0], "arguments": s[1]} for s in steps
        ]
        (path := tmp_path / "script.json").write_text(json.dumps(listed))
        return "--script", path

    return write


@pytest.fixture
def ask(run, document):
    return lambda *arguments: run("ask", *arguments, "--doc", document)


def test_a_scripted_turn_is_reported_and_lands_in_the_archive(run, ask, script):
    steps = script(
        ("new_box", {"name": "Kite", "code": "'aloft'"}), ("run_box", {"box": "Kite"}), "Flown."
    )
    refused = ask("Fly a kite", *steps, "--json")
    assert refused.json["tool_calls"] == [
        {"tool": "new_box", "ok": True},
        {"tool": "run_box", "ok": False},
    ]
    assert "--yes" in refused.err and "scripted" in refused.err
    allowed = ask(
        "Again", *script(("run_box", {"box": "Kite"}), "It is ${run_box.output}"), "--yes"
    )
    assert (allowed.code, allowed.out) == (0, "It is 'aloft'\n")
    (chat,) = run("list", "--json").json
    assert (chat["id"], chat["source"], chat["user_turns"]) == (
        refused.json["chat"],
        "fieldterm",
        2,
    )
    assert (chat["title"], chat["tool_calls"]) == ("Fly a kite", 3)
    assert run("search", "Flown", "--json").json[0]["chat"] == chat["id"]


def test_branches_reach_the_archive_and_addresses_hold(run, ask, script, document):
    BoxDriver(document).run("Counter", COUNTER)
    for text in ("One", "Two"):
        chat = ask(text, *script(("bump", {}), f"Did {text}"), "--json").json["chat"]
    before = run("tree", chat, "--json").json["nodes"]
    assert ask("/rewind 2").code == 0 and ask("/count").out == "count is 1\n"
    ask("Other", *script("Elsewhere"))
    after = run("tree", chat, "--json").json["nodes"]
    assert [n["blocks"] for n in after[: len(before)]] == [n["blocks"] for n in before]
    assert "Did Two" not in run("read", chat).out and "Elsewhere" in run("read", chat).out
    assert run("index", document, "--json").json["skipped"] == []


def test_each_box_has_a_chat_of_its_own(run, ask, script, document):
    BoxDriver(document).new("Kite")
    chats = {
        ask("Hi", *script("Hello"), *box, "--json").json["chat"] for box in ([], ["--box", "Kite"])
    }
    assert len(chats) == 2
    assert "No box is named 'Kit'" in ask("Hi", *script("Hello"), "--box", "Kit").err


def test_failures_exit_1_with_their_cause(ask, script, document):
    nothing = ask("Hello")
    assert nothing.code == 1 and "No model is set up" in nothing.err and not document.exists()
    capped = ask("Loop", *script(*[("list_boxes", {})] * 30), "--json")
    assert (capped.code, capped.json["rounds"]) == (1, 24) and "cap of 24" in capped.err
    assert ask("/rewind 9").code == 1


def test_after_kill_9_the_turn_is_there_marked_and_the_next_is_accepted(
    run, ask, provider, document, home, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model = "--model", "openai/any", "--api-base", provider.base("openai")
    boxes = BoxDriver(document)
    boxes.new("Slow", "import time\nprint('going')\ntime.sleep(60)")
    provider.will(
        ModelReply("Starting it.", [("run_box", {"box": "Slow"}), ("list_boxes", {})]), "Back."
    )
    asking = subprocess.Popen([*FIELDTERM, "ask", "Run it", "--yes", "--doc", document, *model])
    wait_until(lambda: "going" in boxes.text("Slow"))
    (chat,) = wait_until(lambda: run("list", "--json").json)
    assert "Interrupted" not in run("read", chat["id"], "--full").out
    os.kill(boxes.pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(boxes.pid))
    assert asking.wait() == 1
    wait_until(lambda: "Interrupted" in run("read", chat["id"], "--full").out)
    marked = run("tree", chat["id"], "--json").json["nodes"]
    texts = [block["text"] for node in marked for block in node["blocks"]]
    assert texts[1] == "Starting it." and texts[-1].startswith("Interrupted")
    assert ask("Still there?", *model).out == "Back.\n"
    assert run("tree", chat["id"], "--json").json["nodes"][: len(marked)] == marked
    assert provider.keys[-1] == f"Bearer {KEY}"
    files = (path for folder in (home, document) for path in folder.rglob("*") if path.is_file())
    assert not [path for path in files if KEY.encode() in path.read_bytes()]


def test_ctrl_c_stops_the_turn_and_a_hang_up_does_not(run, provider, document):
    model = "--model", "anthropic/any", "--api-base", provider.base("anthropic")
    provider.will(ModelReply("One", wait=threading.Event()))
    provider.will(
        ModelReply("Two", [("list_boxes", {})], wait=(go := threading.Event())), "Finished."
    )
    for number, stop in enumerate((signal.SIGINT, signal.SIGHUP), 1):
        asking = subprocess.Popen([*FIELDTERM, "ask", "Talk", "--doc", document, *model])
        wait_until(lambda number=number: len(provider.requests) == number)
        asking.send_signal(stop)
        asking.wait()
    go.set()
    (chat,) = wait_until(lambda: run("list", "--json").json)
    wait_until(lambda: "Finished." in run("read", chat["id"]).out)
    assert run("read", chat["id"], "--full").out.count("Stopped.") == 1


def test_a_log_of_format_1_opens_whole_even_with_a_torn_end(run, ask, script, document):
    (document / "chats").mkdir(parents=True)
    log = Path(shutil.copy(FORMAT_1, document / "chats" / "document.jsonl"))
    log.write_bytes(log.read_bytes() + b'{"type":"request","id":"to')
    assert (
        ask("/branches").out
        == "  1. 2 requests, Log a low tide.\n* 2. calm: 1 request, Log a high tide.\n"
    )
    chat = ask("More", *script("Yes."), "--json").json["chat"]
    assert chat == "3f647b22c809"
    tree = run("tree", chat, "--json").json
    blocks = {b["address"]: b["text"] for node in tree["nodes"] for b in node["blocks"]}
    assert blocks["a00000000002.b1"] == "log_tide\nmetres: 3.4\n=> entries: 1"
    assert list(blocks.values())[-2:] == ["More", "Yes."]


def test_a_log_from_a_newer_release_is_not_touched(ask, script, document):
    (document / "chats").mkdir(parents=True)
    newer = FORMAT_1.read_text().replace('"version":1', '"version":2')
    (log := document / "chats" / "document.jsonl").write_text(newer)
    assert "newer fieldterm" in ask("Hi", *script("Hello")).err and log.read_text() == newer


def test_chat_takes_lines_from_a_pipe(script, document):
    command = [*FIELDTERM, "chat", "--doc", document, *script("First \x1b[31mreply", "Second")]
    done = subprocess.run(command, input="One\n\nTwo\n/rewind 2\n", capture_output=True, text=True)
    assert done.returncode == 0 and "\x1b" not in done.stdout
    assert done.stdout.splitlines()[1:] == [
        "Second",
        "Rewound to before request 2. /branches has what came after.",
    ]


class Terminal:
    def __init__(self, command):
        self._ours, theirs = pty.openpty()
        self.process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self._unread = ""

    def expect(self, words, then=""):
        def has_come():
            while connection.wait([self._ours], 0):
                self._unread += os.read(self._ours, 4096).decode(errors="replace")
            return words in self._unread

        wait_until(has_come)
        self._unread = self._unread.partition(words)[2]
        os.write(self._ours, then.encode())


def test_chat_at_a_terminal_completes_approves_queues_and_remembers(provider, document, home):
    BoxDriver(document).new("Tide table", "print('high water')")
    model = "--model", "openai/any", "--api-base", provider.base("openai")
    provider.will(ModelReply("Looking", [("list_boxes", {})], wait=(go := threading.Event())))
    provider.will(calls("run_box", box="Tide table"), "It ran.", "Again.")
    prompt = "\x1b[?2004h"
    terminal = Terminal([*FIELDTERM, "chat", "--doc", document, *model])
    try:
        terminal.expect(prompt, then="Run Tide t\t")
        terminal.expect("able", then="\r")
        terminal.expect("Looking", then="And be quick\r")
        wait_until(lambda: "And be quick" in (document / "chats" / "document.jsonl").read_text())
        go.set()
        terminal.expect("print('high water')")
        terminal.expect("or never: ", then="y\r")
        terminal.expect("It ran.")
        assert "Run Tide table" in provider.sent and "And be quick" in provider.sent
        assert "high water" in provider.sent
        terminal.expect(prompt, then="/conte\t")
        terminal.expect("xt", then="\r")
        terminal.expect("Tools sent")
        terminal.expect(prompt, then="/quit\r")
        assert terminal.process.wait(30) == 0
    finally:
        terminal.process.kill()
    (history,) = home.rglob("chat-history")
    assert "+Run Tide table" in history.read_text() and history.stat().st_mode & 0o077 == 0


def test_a_refusal_exits_1_with_its_words(ask, provider):
    provider.will(ModelReply("I will not help with that.", finish="refusal"))
    done = ask("Do it", "--model", "openai/mine", "--api-base", provider.base("openai"), "--json")
    assert (done.code, done.json["ending"]) == (1, "failed")
    assert "I will not help with that." in done.json["problem"]
