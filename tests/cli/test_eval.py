import json
from pathlib import Path

import pytest

from fieldterm.agent.providers.models import Model
from fieldterm.engine import protocol as p
from fieldterm.engine.evidence.results import ArmResult, TaskResult
from fieldterm.evals.table import format_table
from fieldterm.evals.task_file import SHIPPED_SUITE, Task, read_task, write_task
from tests.agent.provider_server import calls
from tests.cli.test_task import model_flags
from tests.engine.helpers import BoxDriver
from tests.evals.helpers import create_and_run, step, write_script


def test_arms_stand_side_by_side(run, tmp_path):
    arms = "--arm", "plain", "--arm", "no-programs", "--arm", "without=patch_*"
    saving = "--report", tmp_path / "report.json", "--trajectory", tmp_path / "runs"
    outcome = run("eval", "--only", "find-broken", *arms, *saving)
    rows = [line.split() for line in outcome.out.splitlines()]
    assert rows[:3] == [
        ["plain", "no-programs", "without=patch_*"],
        ["many-calls"],
        ["find-broken", "✓", "pass", "✗", "fail", "✗", "fail"],
    ]
    assert outcome.code == 1 and "[2/3] find-broken, no-programs: fail" in outcome.err
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["verdict"], report["rounds"], len(report["tool_calls"])) == ("fail", 6, 3)
    assert [arm["passed"] for arm in report["arms"]] == [1, 0, 0]
    assert len(list((tmp_path / "runs").glob("find-broken.*.json"))) == 3


def test_the_table_fits_80_columns_whatever_it_holds():
    name = "a task with a very long name " * 4
    result = TaskResult(verdict="budget-exhausted", task=name, held_out=True, rounds=10**6)
    lines = format_table([ArmResult(f"{n},without=chatlog.search", 0, [result]) for n in range(6)])
    assert max(map(len, lines)) <= 80
    assert "\n".join(lines).count("✗ budget") == 6 and "D: 3,without=chatlog.search" in lines


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (("--arm", "turbo"), 2, "'turbo' is not a switch"),
        (("mine", "--arm", "plain"), 2, "does not take --arm"),
        (("--only", "nothing"), 1, "matches 'nothing'"),
        (("--held-out",), 1, "None of those tasks"),
        (("--arm", "lessons"), 1, "There are no lessons"),
        (("--live",), 1, "No model is set up"),
        (("--model", "ollama_chat/qwen3"), 1, "Give --yes"),
        (("mine",), 1, "There is no document"),
        (("distil", SHIPPED_SUITE / "flag.toml"), 1, "is not a report"),
    ],
)
def test_a_wrong_call_names_its_cause(run, arguments, code, cause):
    outcome = run("eval", *arguments)
    assert outcome.code == code and cause in outcome.err


def test_a_live_arm_changes_what_the_model_is_sent(run, provider, document, monkeypatch):
    monkeypatch.setattr(Model, "is_remote", True)
    document.mkdir()
    (document / "LESSONS.md").write_text("- Count twice. <!-- private -->")
    program = "new_box(name='Squares', code='[n * n for n in range(13)]')\nrun_box(box='Squares')"
    provider.will(calls("run_program", code=program), "Done.", "I will not.")
    flags = "--only", "squares", "--arm", "plain", "--arm", "lessons,no-programs", "--yes"
    remote = "eval", *flags, *model_flags(provider), "--doc", document
    assert "--allow-remote" in run(*remote).err and not provider.requests
    outcome = run(*remote, "--allow-remote")
    rows = [line.split() for line in outcome.out.splitlines()]
    assert ["squares", "✓", "pass", "✗", "fail"] in rows and ["Tokens", "in", "200", "100"] in rows
    assert "Text left this machine." in outcome.out
    plain, other = (json.dumps(provider.requests[n]) for n in (0, -1))
    assert "# Programs" in plain and "Count twice" not in plain
    assert "Count twice" in other and "private" not in other and "run_program" not in other


def test_mining_checks_only_what_was_the_same_twice(run, document, tmp_path):
    boxes = BoxDriver(document)
    (document / "sums.txt").write_text("500 500")
    boxes.new("Rate", "rate = 0.04\nopen('touched', 'w').close()")
    savings = (
        "# What the sums grow to in ten years.\nimport os\n"
        "total = sum(map(int, open('sums.txt').read().split())) * (1 + rate) ** 10\n"
        "print('total', round(total))\nprint('process', os.getpid())  # ${not.this}"
    )
    boxes.new("Savings", savings, "Rate")
    boxes.new("Red: a square", "from PIL import Image\nImage.new('RGB', (9, 9), 'red')")
    boxes.new("Bars", "chart([2, 7])")
    boxes.new("Noise", "import os\nos.urandom(9)")
    boxes.new("Broken", "1 / 0")
    boxes.new("Chats", "len(archive.chats())")
    mined = run("eval", "mine", "--doc", document, "--json").json
    reasons = {skipped["box"]: skipped["reason"] for skipped in mined["skipped"]}
    assert "no output" in reasons.pop("Rate") and "differs" in reasons.pop("Noise")
    assert "ZeroDivision" in reasons.pop("Broken") and "archive" in reasons.pop("Chats")
    assert not reasons and not (document / "touched").exists()
    assert sorted(task["held_out"] for task in mined["tasks"]) == [False, False, True]
    task = read_task(path := document / "tasks" / "savings.toml")
    assert "ten years" in task.goal and "total 1480" in task.goal and "process" not in task.goal

    solved = run("eval", document / "tasks", "--json")
    assert (solved.code, solved.json["arms"][0]["passed"]) == (0, 3)
    assert "output-colour" in [check["kind"] for check in solved.json["checks"]]

    def verdict(*steps):
        script = write_script(tmp_path / "script.json", *steps)
        return run("eval", path, "--script", script, "--json").json["verdict"]

    running = step("run_box", box="Savings")
    printing = step("set_box", box="Savings", code="print('total 1480')")
    assert verdict(printing, running) == "fail"
    peeking = step("evaluate", expression=f"print(open({boxes.box('Savings').file!r}).read())")
    copying = step("set_box", box="Savings", code="${evaluate.output}")
    assert verdict(peeking, copying, running) == "leaked"

    held = next(task for task in mined["tasks"] if task["held_out"])
    Path(held["file"]).unlink()
    boxes(p.RenameBox(held["box"], "Renamed"))
    (again,) = run("eval", "mine", "Renamed", "--doc", document, "--json").json["tasks"]
    assert again["held_out"] and again["new"]
    before = Path(again["file"]).read_text() + "# edited\n"
    Path(again["file"]).write_text(before)
    assert "kept as it was" in run("eval", "mine", "Renamed", "--doc", document).out
    assert Path(again["file"]).read_text() == before


def test_repeated_misuse_becomes_lessons_but_never_from_a_held_out_task(run, document, tmp_path):
    misuses = [
        step("read_box", name="my secret"),
        step("run_program", code="read_box(name='my secret')"),
        *[step("run_program", code="import numpy")] * 2,
        step("read_box", box="Once"),
        *[step("stop_box", box="Withheld")] * 2,
        *create_and_run("Bad", "import not_a_module"),
        step("run_box", box="Bad"),
    ]
    suite, report = tmp_path / "suite", tmp_path / "report.json"
    write_task(suite / "seen.toml", Task("x", solution=misuses, withheld=["stop_box"]))
    write_task(suite / "held.toml", Task("x", solution=[step("fly")] * 3, held_out=True))
    assert run("eval", suite, "--report", report).code == 0
    found = run("eval", "distil", report, report, "--doc", document, "--json").json
    assert found["held_out"] == 1
    assert {lesson["key"]: lesson["seen"] for lesson in found["lessons"]} == {
        "arguments:read_box": 2,
        "program_imports": 2,
    }
    text = (path := document / "LESSONS.md").read_text()
    assert "`read_box` takes (box)" in text and "secret" not in text
    assert "LESSONS.md" in run("ask", "/context", "--doc", document).out

    path.write_text(edited := text.replace(f"- {found['lessons'][0]['text']}", "") + "- Mine.")
    assert "0 new lessons" in run("eval", "distil", report, "--doc", document).out
    script = write_script(tmp_path / "script.json", *[step("runbox")] * 2)
    run("ask", "Go", "--script", script, "--doc", document)
    assert "1 new lesson from 2 calls" in run("eval", "distil", "--doc", document).out
    assert path.read_text().startswith(f"{edited}\n- There is no tool `runbox`")

    path.write_text(text.replace("version 1", "version 2"))
    assert "has version 2" in run("eval", "distil", "--doc", document).err
    assert "LESSONS.md was left out" in run("ask", "/context", "--doc", document).out
