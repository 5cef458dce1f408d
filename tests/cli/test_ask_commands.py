"""`ask` with attachments and commands, with the engine in a process of its own."""

import io
import json
import shlex
import sys

import pytest

APPROVE = """
import sys
from pathlib import Path
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client

with Client.connect(Path(sys.argv[1]), "you") as client:
    client.call(p.Approve("any", "once"))
"""


@pytest.fixture
def ask(run, document, tmp_path):
    (checkout := tmp_path / "checkout").mkdir()

    def ask(text, steps, *flags):
        (script := tmp_path / "script.json").write_text(json.dumps(steps))
        place = ["--doc", document, "--repo", checkout, "--sandbox", "off"]
        return run("ask", text, "--yes", "--script", script, *place, *flags)

    return ask


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says which process is calling")
def test_a_command_cannot_approve_even_without_its_mark(ask, document):
    program = shlex.join([sys.executable, "-c", APPROVE, str(document)])
    command = {"command": f"env -u FIELDTERM_IN_A_BOX {program}"}
    outcome = ask("go", [{"tool": "bash", "arguments": command}, {"final": "${bash.stderr}"}])
    assert "only a person may decide" in outcome.out


def test_files_are_attached_by_flag_and_by_mention(ask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tides.txt").write_text("High at noon.")
    (tmp_path / "checkout/plan.md").write_text("Sail.")
    steps = [
        {"tool": "read_attachment", "arguments": {"file": "tides.txt"}},
        {"final": "${read_attachment.text}"},
    ]
    outcome = ask("Read @plan.md.", steps, "--attach", "tides.txt")
    assert outcome.out == "High at noon.\n"
    assert "Attached: tides.txt (13 characters), plan.md (5 characters)" in outcome.err
    assert "Cannot attach gone: there is no such file" in ask("Hi", steps, "--attach", "gone").err

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"Send me @tides.txt")))
    piped = ask("-", [{"final": "No."}])
    assert (piped.out, "Attached" in piped.err) == ("No.\n", False)
