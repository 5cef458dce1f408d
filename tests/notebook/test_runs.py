import os
import signal
import subprocess
import sys

import pytest

from fieldterm.engine import protocol as p
from tests.engine.helpers import TIMEOUT_SECONDS, BoxDriver, is_alive, wait_until

COUNT_THE_RUN = "runs = open('runs', 'a'); runs.write('.'); runs.close()\n"


def test_a_child_sees_its_ancestors_which_run_first_and_only_once(boxes):
    boxes.new("top", COUNT_THE_RUN + "x = 2")
    boxes.new("middle", "y = x * 10", "top")
    assert boxes.run("low", "x + y", "middle").state == "ok"
    assert boxes.run("sibling", "x = 5\nx", "top").state == "ok"
    assert boxes.run("low").state == "ok" and boxes.text("low") == "22"
    assert (boxes.folder / "runs").read_text() == "."
    assert "NameError" in boxes.run("stranger", "x").reason
    assert "NameError" in boxes.run("cousin", "y", "top").reason


def test_in_a_diamond_a_name_set_on_one_side_is_not_hidden_by_the_other(boxes):
    boxes.new("top", "x = 'top'")
    boxes.new("left", "x = 'left'", "top")
    boxes.new("right", "y = x", "top")
    boxes.run("low", "x, y", "left", "right")
    assert boxes.text("low") == "('left', 'top')"


def test_a_rerun_forgets_the_names_of_the_run_before(boxes):
    boxes.run("a", "old = 1")
    boxes(p.SetCode("a", "old"))
    assert "NameError" in boxes.run("a").reason


def test_staleness_follows_code_ancestors_and_connections(boxes):
    boxes.new("top", "x = 1")
    boxes.run("low", "x", "top")

    def stale():
        return boxes.box("top").stale, boxes.box("low").stale

    assert stale() == ("", "")
    boxes(p.SetCode("top", "x = 2"))
    assert stale() == ("code", "ancestor")
    boxes.run("low")
    assert stale() == ("", "") and boxes.text("low") == "2"
    boxes.run("top")
    assert stale() == ("", "ancestor")
    boxes.run("low")
    boxes(p.Disconnect("top", "low"))
    assert stale() == ("", "ancestor")
    boxes(p.RestartKernel())
    assert stale() == ("lost", "lost")


def test_a_failed_ancestor_is_named_and_the_child_does_not_run(boxes):
    top = boxes.new("top", "1 / 0")
    outcome = boxes.run("low", COUNT_THE_RUN, "top")
    assert (outcome.state, outcome.blamed) == ("failed", top.id) and "'top'" in outcome.reason
    assert not (boxes.folder / "runs").exists() and boxes.box("low").state == "idle"


def test_an_error_has_the_boxes_own_lines_and_none_of_ours(boxes):
    boxes.new("lib", "\n\ndef half(n):\n    return 1 / n")
    outcome = boxes.run("use", "print('before')\nhalf(0)", "lib")
    assert outcome.reason == "failed: ZeroDivisionError: division by zero (line 2)"
    printed, error = boxes.entries("use")
    assert printed.text == "before\n" and error.kind == "error"
    assert '"<box use>", line 2' in error.text and '"<box lib>", line 4' in error.text
    assert "return 1 / n" in error.text and "kernel" not in error.text
    assert "(line 2)" in boxes.run("typo", "print('ran')\nif").reason
    assert [entry.kind for entry in boxes.entries("typo")] == ["error"]


@pytest.mark.parametrize(
    ("code", "state"),
    [
        ("import sys; sys.exit()", "ok"),
        ("import sys; sys.exit(3)", "failed"),
        ("input()", "failed"),
        ("def f(): f()\nf()", "failed"),
        ("", "ok"),
        ("import asyncio\nawait asyncio.sleep(0)", "ok"),
        (
            "import pickle, dataclasses as d\n@d.dataclass\nclass A: n: int\npickle.dumps(A(1))",
            "ok",
        ),
    ],
)
def test_the_kernel_survives_unusual_code(boxes, code, state):
    boxes.run("kept", "x = 1")
    assert boxes.run("odd", code).state == state
    assert boxes.box("kept").stale == ""


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "import time; time.sleep(999)",
        "import asyncio; await asyncio.sleep(999)",
        "while True: print('flood')",
        "import os; os.system('sleep 999')\nwhile True: pass",
        "class A:\n    def __repr__(self):\n        while True: pass\nA()",
    ],
)
def test_an_endless_box_is_interrupted_and_nothing_else_is_lost(boxes, code):
    boxes.run("kept", "x = 1")
    running = boxes.start("endless", code)
    boxes(p.Stop("endless"))
    assert running.result(TIMEOUT_SECONDS).state == "interrupted"
    assert boxes.box("kept").stale == ""
    assert boxes.run("after", "x", "kept").state == "ok"


def test_a_timeout_interrupts_also_while_waiting_for_another_box(boxes):
    assert boxes.run("a", "while True: pass", timeout=0.5).reason == "timed out after 0.5 s"
    running = boxes.start("hog", "while True: pass")
    assert "waited for another box" in boxes.run("b", COUNT_THE_RUN, timeout=0.1).reason
    assert not running.done()
    boxes(p.Stop("hog"))
    assert not (boxes.folder / "runs").exists()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import os; os._exit(7)", "exited with code 7"),
        ("import ctypes; ctypes.string_at(0)", "crashed (signal 11"),
    ],
)
def test_a_crash_ends_only_the_kernel_and_names_what_was_lost(boxes, code, cause):
    boxes.run("data", COUNT_THE_RUN + "x = 1")
    boxes.run("clock", "every(9, print)", launch=True)
    outcome = boxes.run("crash", f"print('last words')\n{code}")
    assert outcome.state == "failed" and cause in outcome.reason
    text = boxes.text("crash")
    assert "last words" in text and "variables of data, clock" in text and "live: clock" in text
    assert boxes.box("clock").state == "interrupted"
    assert boxes.run("after", "x", "data").state == "ok"
    assert (boxes.folder / "runs").read_text() == ".."
    assert boxes(p.ListBoxes()).pid == boxes.pid


def test_a_stuck_native_call_is_killed(boxes):
    boxes.run("data", "x = 1")
    running = boxes.start("stuck", "sum(range(10**15))")
    boxes(p.Stop("stuck"))
    assert running.result(TIMEOUT_SECONDS).state == "interrupted"
    assert "did not answer an interrupt" in boxes.text("stuck")
    assert boxes.run("after", "x", "data").state == "ok"


STARTS_BACKGROUND_WORK = """
import asyncio, subprocess, threading
ticks = []
async def tick():
    while True:
        ticks.append(1); display(len(ticks), channel='n'); await asyncio.sleep(0.01)
task = asyncio.create_task(tick())
timer = asyncio.get_running_loop().call_later(999, print)
thread = threading.Timer(999, print); thread.start()
child = subprocess.Popen(['sleep', '999'])
on_stop(lambda: open('stopped', 'a').write('.'))
import builtins; builtins.made = getattr(builtins, 'made', []) + [(task, timer, thread, child)]
"""
STILL_ALIVE = """
task, timer, thread, child = made[0]
not task.done(), not timer.cancelled(), not thread.finished.is_set(), child.pid
"""


@pytest.mark.parametrize("end", [p.Stop("a"), p.Run("a", launch=True), p.DeleteBox("a")])
def test_a_launchs_background_work_lives_until_the_box_is_stopped(boxes, end):
    assert boxes.run("a", STARTS_BACKGROUND_WORK, launch=True).state == "live"
    wait_until(lambda: int(boxes.text("a") or 0) > 3)
    *alive, child = eval(boxes.only_entry(STILL_ALIVE).text)
    assert all(alive) and is_alive(child) and len(boxes.entries("a")) == 1
    boxes(end)
    assert not any(eval(boxes.only_entry(STILL_ALIVE).text)[:3])
    wait_until(lambda: not is_alive(child))
    assert (boxes.folder / "stopped").read_text() == "."


def test_a_plain_run_ends_its_tasks_and_timers(boxes):
    assert boxes.run("a", STARTS_BACKGROUND_WORK).state == "ok"
    assert not any(eval(boxes.only_entry(STILL_ALIVE).text)[:3])


def test_a_launch_may_await_for_ever_and_fail_later(boxes):
    code = "import asyncio\ngo = asyncio.Event()\nawait go.wait()\nraise ValueError('late')"
    assert boxes.run("a", code, launch=True).state == "live"
    assert boxes.run("b", "go.set()", "a").state == "ok"
    wait_until(lambda: boxes.box("a").state == "failed")
    assert "ValueError: late" in boxes.text("a") and boxes.text("b") == ""


def test_a_background_error_is_shown_in_its_own_box(boxes):
    boxes.run("a", "kept = every(1, lambda: 1 / 0)", launch=True)
    boxes.run("b", "pass")
    wait_until(lambda: "ZeroDivisionError" in boxes.text("a"))


def test_a_live_box_that_blocks_the_kernel_can_be_stopped(boxes):
    boxes.run("kept", "x = 1")
    code = "import asyncio\nawait asyncio.sleep(0.4)\nprint('hogging')\nwhile True: pass"
    boxes.run("hog", code, launch=True)
    wait_until(lambda: "hogging" in boxes.text("hog"))
    boxes(p.Stop("hog"))
    assert (
        boxes.run("after", "x", "kept").state == "ok"
        and boxes.box("hog").state not in p.BUSY_STATES
    )


def test_deleting_a_running_box_interrupts_it_but_no_other(boxes):
    boxes.run("idle", "x = 1")
    running = boxes.start("busy", "while True: pass")
    boxes(p.DeleteBox("idle"))
    assert boxes.box("busy").state == "running"
    boxes(p.DeleteBox("busy"))
    assert running.result(TIMEOUT_SECONDS).state == "interrupted" and boxes.names() == []


def test_boxes_run_in_the_documents_own_python_with_archive_and_completion(boxes):
    venv = boxes.folder / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    boxes.run("where", "import sys, importlib.util as u\nprint(sys.prefix, u.find_spec('msgspec'))")
    boxes(p.SetPython(".venv"))
    boxes.run("where")
    assert boxes.text("where") == f"{venv} None\n"
    assert boxes.only_entry("archive.chats()").text == "[]"
    boxes.run("made", "globals()['made_at' + '_run_time'] = 1")
    (found,) = boxes(p.Suggest("made", "made_a", 1, 6)).completions
    assert found.name == "made_at_run_time"
    with pytest.raises(p.EngineError, match="no Python at"):
        boxes(p.SetPython("/nowhere"))


def test_a_python_that_cannot_be_a_kernel_says_why(boxes, tmp_path):
    broken = tmp_path / "python"
    broken.write_text("#!/bin/sh\necho 'libpython is missing' >&2\nexit 1\n")
    broken.chmod(0o700)
    boxes(p.SetPython(str(broken)))
    assert "libpython is missing" in boxes.run("a", "1").reason
    boxes(p.SetPython(""))
    assert boxes.run("a").state == "ok"


def test_suggestions_need_no_kernel_and_run_nothing(boxes):
    boxes.new("lib", COUNT_THE_RUN + "def area(width, height=1): ...")
    boxes.new("use", "", "lib")
    assert [c.name for c in boxes(p.Suggest("use", "are", 1, 3)).completions] == ["area"]
    found = boxes(p.Suggest("use", "area(3, ", 1, 8))
    assert (found.signature, found.parameter) == ("area(width, height=1)", "height=1")
    assert not (boxes.folder / "runs").exists()
    boxes.run("live", "class A:\n    @property\n    def p(self): open('runs', 'a')\na = A()")
    assert "p" in [c.name for c in boxes(p.Suggest("live", "a.", 1, 2)).completions]
    boxes(p.Suggest("live", "a.p.", 1, 4))
    assert not (boxes.folder / "runs").exists()


def test_a_kernel_killed_while_idle_is_announced(document):
    events = []
    boxes = BoxDriver(document, on_event=events.append)
    boxes.run("a", "import os\nos.getpid()")
    os.kill(int(boxes.text("a")), signal.SIGKILL)
    (announcement,) = wait_until(lambda: [e for e in events if isinstance(e, p.Announcement)])
    assert "variables of a" in announcement.text
