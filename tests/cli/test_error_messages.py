"""What a newcomer is told when something is missing or wrong."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.requirements import require_programs

FIELDTERM = Path(sys.executable).with_name("fieldterm")


@pytest.mark.parametrize("command", [["list"], ["box", "new", "Rate"]])
def test_a_read_only_home_says_how_to_go_elsewhere(home, tmp_path, command):
    if os.geteuid() == 0:  # Root may write anywhere.
        require_programs("setpriv")
    unprivileged = ["setpriv", "--bounding-set", "-dac_override"] * (os.geteuid() == 0)

    def run(*arguments, **more):
        line = [*unprivileged, FIELDTERM, *arguments]
        return subprocess.run(line, env=os.environ | more, capture_output=True, text=True)

    home.chmod(0o555)
    refused = run(*command)
    assert refused.returncode == 1 and "FIELDTERM_HOME can name" in refused.stderr
    assert run(*command, FIELDTERM_HOME=str(tmp_path)).returncode == 0
    run("engine", "stop", FIELDTERM_HOME=str(tmp_path))


def test_searching_an_empty_archive_says_so(run):
    assert "No chats yet" in run("search", "tide").err


@pytest.mark.parametrize("command", ["lens", "box", "study", "rule"])
def test_a_command_without_its_action_lists_them(run, command):
    outcome = run(command)
    assert outcome.code == 2 and "examples:" in outcome.err and "ACTION" in outcome.err


def test_doctor_gives_the_absent_usual_places_one_line(run):
    assert run("doctor").out.count("not there") == 1
    assert ".claude/projects" in str(run("doctor", "--json").json["places"])


def test_an_interrupt_among_the_first_imports_leaves_no_traceback():
    code = (
        "import sys, fieldterm.cli\n"
        "class Interrupting:\n"
        "    def find_spec(self, *name): raise KeyboardInterrupt\n"
        "sys.meta_path.insert(0, Interrupting())\n"
        "fieldterm.cli.start()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")


def test_a_bad_address_names_the_setting(run):
    assert "`api_base`" in run("ask", "hi", "--model", "openai/x", "--api-base", "localhost:1").err
