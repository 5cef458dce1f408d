"""Tab, pressed in real shells."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from fieldterm.demo import install_demo
from tests.claude_logs import ClaudeLog
from tests.engine.helpers import BoxDriver
from tests.requirements import require
from tests.screens.test_terminal import terminal  # noqa: F401

SHELLS = {
    "bash": ("bash --norc", 'eval "$(fieldterm completion bash)"'),
    "zsh": ("zsh -f", 'autoload compinit; compinit -u; eval "$(fieldterm completion zsh)"'),
    "fish": ("fish --no-config", "fieldterm completion fish | source"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(shell, terminal, archive, home, document, run, monkeypatch):  # noqa: F811
    require(shutil.which(shell), f"{shell}")
    install_demo(archive)
    log = ClaudeLog(project="zz$(touch ran) it's")
    log.user("A title with $(touch ran) and \x1b[31m in it")
    log.write(home)
    run("index")
    BoxDriver(document).run("Low water", "print('ebbing')")
    (home / "export.zip").touch()
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.defpath}")
    start, set_up = SHELLS[shell]
    terminal.tmux("new-session", "-d", "-x", "200", "-y", "50", "-c", home, start)
    terminal.send(
        f"{set_up}; echo ready$((1))" if shell != "fish" else f"{set_up}; echo ready(math 1)",
        "Enter",
        then="ready1",
    )

    def completes(typed, whole):
        terminal.send("C-u", f"fieldterm {typed}", "Tab", then=whole)

    completes("outl", "fieldterm outline")
    completes("--dem", "fieldterm --demo")
    completes("search x --sem", "x --semantic")
    completes("lens dra", "lens draft")
    completes("lens read tides/rollover st", "tides/rollover story")
    completes("index export.z", "index export.zip")
    completes(f"box run --doc {document} Lo", "water")
    terminal.send("Enter", then="ebbing")
    completes("outline zz", "aaaaaaaa")
    terminal.send("Enter", then="A title with")
    assert not (home / "ran").exists()
