import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.engine.helpers import BoxDriver, is_alive, wait_until


@pytest.fixture
def box(run, document, tmp_path):
    def box(*arguments, code=None):
        if code is not None:
            (file := tmp_path / "code.py").write_text(code)
            arguments += ("--file", file)
        return run("box", *arguments, "--doc", document)

    return box


def test_new_run_list_and_stop(box, run, document):
    assert box("new", "Top", code="x = 20").code == 0
    box("new", "Low", "--parent", "Top", code="print('sum'); x + 22")
    ran = box("run", "Low")
    assert (ran.code, ran.out) == (0, "sum\n42\n")
    top, low = box("list", "--json").json
    assert (low["name"], low["parents"], low["state"]) == ("Low", [top["id"]], "ok")
    assert run("box", "--doc", document, "list").out.splitlines()[1].endswith("ran  ← Top")
    pid = BoxDriver(document).pid
    assert run("engine", "stop", "--doc", document, "--json").json == {"stopped": True}
    wait_until(lambda: not is_alive(pid))
    assert "No engine" in run("engine", "stop", "--doc", document).out
    assert box("output", "Low").out == "sum\n42\n"


def test_failures_exit_1_with_the_cause(box):
    box("new", "bad", code="print('\\x1b]0;x\\x07')\n1 / 0")
    box("new", "under", "--parent", "bad")
    box("new", "slow", code="while True: pass")
    failed = box("run", "bad")
    assert failed.code == 1 and "line 2" in failed.err and failed.out == "␛]0;x␇\n"
    assert "its ancestor 'bad' failed: ZeroDivisionError" in box("run", "under").err
    timed_out = box("run", "slow", "--timeout", "0.3", "--json")
    assert timed_out.code == 1 and timed_out.json["state"] == "interrupted"
    for arguments, why in [
        (("run", "nope"), "No box is named"),
        (("new", "x", "--file", "/nowhere.py"), "No such file"),
        (("new", "x", "--read-only"), "read-only"),
    ]:
        refused = box(*arguments)
        assert refused.code == 1 and why in refused.err
    assert box("run", "slow", "--timeout", "-1").code == 2


def test_the_other_edits(box):
    box("new", "a")
    box("new", "b")
    for arguments in (("connect", "a", "b"), ("rename", "a", "c"), ("disconnect", "c", "b")):
        assert box(*arguments).code == 0
    box("set", "b", code="every(9, print)")
    assert box("show", "b").out == "every(9, print)\n"
    assert box("launch", "b", "--json").json["state"] == "live"
    box("stop", "b")
    assert "stopped" in box("list").out
    box("delete", "b")
    assert box("undo").out == "Undid: delete b\n"
    assert box("history", "--json").json[-1]["who"] == "command line"


def test_reading_a_document_that_is_not_there_makes_none(box, document):
    listed = box("list")
    assert listed.code == 0 and "No boxes yet" in listed.err and not document.exists()


@pytest.mark.parametrize(
    ("sent", "state"), [(signal.SIGINT, "interrupted"), (signal.SIGHUP, "running")]
)
def test_output_streams_ctrl_c_interrupts_and_a_hang_up_does_not(box, document, sent, state):
    box("new", "a", code="import time\nprint('under way')\ntime.sleep(999)")
    command = [Path(sys.executable).with_name("fieldterm"), "box", "run", "a", "--doc", document]

    def restore_default_handler():
        signal.signal(sent, signal.SIG_DFL)

    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=restore_default_handler
    ) as process:
        assert process.stdout.readline() == b"under way\n"
        process.send_signal(sent)
    assert box("list", "--json").json[0]["state"] == state


def test_running_all_the_stale_or_the_descendants(box):
    box("new", "Top", code="x = 1; print('top')")
    box("new", "Low", "--parent", "Top", code="10 // x")
    box("new", "Apart", code="print('apart')")
    ran = box("run-all")
    assert ran.code == 0 and sorted(ran.out.split()) == ["10", "apart", "top"]
    assert box("run-all", "--stale", "--json").json == []

    box("set", "Top", code="x = 2")
    top, low = box("run-all", "--stale", "--json").json
    assert top["ok"] and low["entries"][0]["text"] == "5"
    assert box("run", "Top", "--descendants").out == "5\n"

    box("set", "Top", code="1 / 0")
    failed = box("run", "Top", "--descendants")
    assert failed.code == 1 and "1 box after it did not run" in failed.err


def test_a_timeout_that_is_no_number_is_refused_in_plain_words(run):
    refused = run("box", "run", "Tides", "--timeout", "soon")
    assert refused.code == 2 and "'soon' is not a number of seconds above 0" in refused.err
