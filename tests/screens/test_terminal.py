"""The real command in a real terminal."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.engine.helpers import BoxDriver, is_alive, wait_until
from tests.requirements import require
from tests.screens.driver import TIMEOUT_SECONDS

FIELDTERM = Path(sys.executable).with_name("fieldterm")


class Terminal:
    def __init__(self, socket):
        self._tmux = ["tmux", "-u", "-f", os.devnull, "-S", socket]

    def tmux(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], capture_output=True, text=True).stdout

    def start(self, *arguments):
        command = f"{shlex.join(map(str, [FIELDTERM, *arguments]))}; echo exit $?; cat"
        self.tmux("new-session", "-d", "-x", "80", "-y", "25", command)

    def send(self, *keys, then):
        self.tmux("send-keys", *keys)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while then not in (screen := self.tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, f"no '{then}' in\n{screen}"
            time.sleep(0.02)
        return screen


@pytest.fixture
def terminal():
    require(shutil.which("tmux"), "tmux")
    with tempfile.TemporaryDirectory() as folder:  # Short: a socket's path is limited.
        terminal = Terminal(f"{folder}/socket")
        yield terminal
        terminal.tmux("kill-server")


def test_from_a_search_to_a_lens_over_a_lens_and_back_down(terminal, samples):
    terminal.start(samples / "claude-code", samples / "chatgpt")
    terminal.send(then="10 chats")
    terminal.send("/", '"much like this"', then="1 chat")
    reader = terminal.send("Enter", then="branch 2 of 2, abandoned")
    address = reader.partition("▌ you")[2].split()[0]
    terminal.send("w", then="New lens block")
    terminal.send("Praise, later withdrawn.", "C-s", then="Saved 'notes'")
    terminal.send("d", then="Draft a lens")
    terminal.send("Enter", then="lens:storyline.b0")
    terminal.send("q", then="2 lenses")
    terminal.send("z", then="Zoom out to")
    terminal.send("Enter", then="lens:notes.b0")
    terminal.send("w", then="New lens block")
    terminal.send("Opinions moved.", "C-s", then="notes › notes › chat")
    terminal.send("Left", then="Opinions moved.")
    terminal.send("Right", "Right", then=f"▌ you                 {address}")
    terminal.send("C-c", then="exit 0")


def test_a_newcomer_reaches_the_demo_and_comes_back(terminal):
    terminal.start()
    terminal.send(then="No chats yet")
    terminal.send("D", then="Evening tides")
    terminal.send("Enter", then="u1.b0")
    terminal.send(
        "/", "dead wrong day", "C-u", "subtract", "Enter", then="match 1 of"
    )  # One burst.
    terminal.send("q", "q", then="5 chats")
    terminal.send("D", then="No chats yet")
    terminal.send("q", then="exit 0")


def test_no_color_sends_no_colour(terminal, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    terminal.start("--demo")
    terminal.send(then="Evening tides")
    terminal.send("Enter", then="u1.b0")
    terminal.send("z", then="░")
    styled = terminal.tmux("capture-pane", "-p", "-e")
    assert "\x1b[" in styled and "[38;" not in styled and "[48;" not in styled


def test_without_a_terminal_the_app_says_so(run):
    outcome = run("--demo")
    assert outcome.code == 1 and "needs a terminal" in outcome.err


def test_a_box_runs_on_after_a_hang_up_and_a_clean_quit_stops_the_engine(terminal, document):
    boxes = BoxDriver(document)
    waits = (
        "import os, time\nprint('wait' + 'ing')\nwhile not os.path.exists('go'): time.sleep(0.01)"
    )
    boxes.new("long", f"{waits}\nprint('fini' + 'shed')")
    boxes.client.close()
    terminal.tmux("new-session", "-d", "-s", "keep", "cat")
    terminal.start("--doc", document)
    terminal.send(then="import os")
    terminal.send("r", then="waiting")
    terminal.tmux("kill-session")
    terminal.start("--doc", document)
    assert "running" in terminal.send(then="waiting")
    (document / "go").touch()
    terminal.send(then="finished")
    terminal.send(then="✓ long")
    assert is_alive(boxes.pid)
    terminal.send("q", then="exit 0")
    wait_until(lambda: not is_alive(boxes.pid))
