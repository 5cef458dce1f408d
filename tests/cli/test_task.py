import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fieldterm.agent.providers.models import Model
from fieldterm.evals.task_file import SHIPPED_SUITE
from fieldterm.folders import cache_folder
from tests.agent.provider_server import ErrorReply, calls
from tests.cli.test_export import harbor  # noqa: F401
from tests.engine.helpers import BoxDriver, is_alive, wait_until
from tests.evals.helpers import create_and_run, step, write_script

KITE = "--goal", "Fly a kite", "--check", "output-contains:Kite:42", "--check", "last-run-ok:Kite"


@pytest.fixture
def script(tmp_path):
    return lambda *steps: ("--script", write_script(tmp_path / "script.json", *steps))


def model_flags(provider):
    return "--model", "openai/gpt-4o", "--api-base", provider.base("openai")


def test_a_verdict_is_printed_and_decides_the_exit_code(run, script):
    passed = run("task", *KITE, *script(*create_and_run("Kite", "6 * 7")), "--yes")
    assert passed.code == 0 and passed.out.splitlines()[:3] == [
        "✓ output-contains:Kite  ✓ last-run-ok:Kite — PASS (scripted replay, no model was called)",
        "✓ output-contains:Kite — the output has '42'",
        "✓ last-run-ok:Kite — it ran",
    ]
    refused = run(
        "task", *KITE, *script(*create_and_run("Kite", "6 * 7")), "--withhold", "run-box", "--json"
    )
    assert (refused.code, refused.json["verdict"], refused.json["rounds"]) == (1, "fail", 3)
    assert [(call["tool"], call["ok"]) for call in refused.json["tool_calls"]] == [
        ("new_box", True),
        ("run_box", False),
    ]
    assert "--yes" in refused.err and "No tool matches 'run-box'" in refused.err
    unchecked = run("task", "--goal", "Rest", *script())
    assert unchecked.code == 0 and unchecked.out.startswith("No checks — UNCHECKED")


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ((), 2, "give --goal"),
        (("--goal", " "), 2, "it is empty"),
        (("--goal", "x", "--check", "flies:Kite"), 2, "no kind 'flies'"),
        (("--goal", "x", "--timeout", "0"), 2, "seconds above 0"),
        (("--goal", "x", "--solution"), 2, "needs a FILE"),
        (("--goal", "x"), 1, "No model is set up"),
        (("--goal", "x", "--setup", "gone.json"), 1, "gone.json: No such file"),
        ((SHIPPED_SUITE / "flag.toml", "--solution", "--trajectory", "."), 1, "is not a file"),
    ],
)
def test_a_wrong_call_names_its_cause(run, arguments, code, cause):
    outcome = run("task", *arguments)
    assert outcome.code == code and cause in outcome.err


def test_a_live_task_has_follow_ups_and_never_sees_its_set_up(run, provider, tmp_path):
    setup = write_script(tmp_path / "setup.json", step("new_box", name="Kite", code="'hidden'"))
    program = "set_box(box='Kite', code='chart([6 * 7])')\nrun_box(box='Kite')"
    provider.will("Ready.", calls("run_program", code=program), calls("view_output", box="Kite"))
    provider.will("Flown.")
    flags = "--setup", setup, "--follow-up", "Now", "--withhold", "lens.*", "--yes", "--json"
    report = run("task", *KITE, *model_flags(provider), *flags).json
    assert (report["verdict"], report["rounds"], report["reply"]) == ("pass", 4, "Flown.")
    assert report["tokens"] == {"input": 160, "cached": 240, "output": 40}
    assert report["cost"] > 0 and report["seconds"] > 0 and not report["left_machine"]
    assert [call["tool"] for call in report["tool_calls"][0]["calls"]] == ["set_box", "run_box"]
    assert "hidden" not in provider.sent and "data:image/png" in provider.sent
    assert "lens_read" not in provider.tools and "chatlog_read" in provider.tools


def test_a_remote_model_needs_consent_and_is_recorded_even_if_it_fails(run, provider, monkeypatch):
    monkeypatch.setattr(Model, "is_remote", True)
    remote = model_flags(provider)
    refused = run("task", *KITE, *remote, "--yes")
    assert refused.code == 1 and "--allow-remote" in refused.err and not provider.requests
    provider.will(ErrorReply(400, "no such model"))
    failed = run("task", *KITE, *remote, "--allow-remote", "--json")
    assert (failed.code, failed.json["verdict"], failed.json["left_machine"]) == (1, "error", True)
    assert "no such model" in failed.json["problem"] and len(provider.requests) == 1


def test_a_trajectory_has_every_turn_and_the_verdict(run, tmp_path, harbor):  # noqa: F811
    path = tmp_path / "new" / "run.json"
    task = SHIPPED_SUITE / "remember.toml"
    assert run("task", task, "--solution", "--yes", "--trajectory", path).code == 0
    steps = json.loads(path.read_text())["steps"]
    assert sum(step["source"] == "user" for step in steps) == 3
    assert "— PASS" in json.dumps(steps[-1], ensure_ascii=False)
    assert harbor(path) == ""


def test_a_task_works_on_a_copy_of_a_document(run, script, document):
    (boxes := BoxDriver(document)).new("Kite", "print(open('wind.txt').read())")
    (document / "wind.txt").write_text("42 knots")
    steps = (
        step("run_box", box="Kite"),
        *create_and_run("Vandal", "open('wind.txt', 'w').write('calm')"),
    )
    assert run("task", *KITE, *script(*steps), "--doc", document, "--yes").code == 0
    assert boxes.names() == ["Kite"] and boxes.box("Kite").state == "idle"
    assert (document / "wind.txt").read_text() == "42 knots"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_nothing_is_left_after_an_interrupt(script, tmp_path, monkeypatch, ending):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    pids = tmp_path / "pids"
    code = (
        f"import os, time\nprint(os.getpid(), os.getppid(), file=open({str(pids)!r}, 'w'),"
        " flush=True)\ntime.sleep(99)"
    )
    command = Path(sys.executable).with_name("fieldterm"), "task", *KITE, "--yes"
    with subprocess.Popen([*command, *script(*create_and_run("Kite", code))]) as task:
        kernel, engine = wait_until(lambda: pids.exists() and pids.read_text().split())
        assert list(scratch.iterdir())
        task.send_signal(ending)
    assert task.returncode == 130 and not list(scratch.iterdir())
    assert not list(cache_folder().glob("engines/*"))
    wait_until(lambda: not (is_alive(int(engine)) or is_alive(int(kernel))))
