from fieldterm.evals.task_file import Step, Task, write_task
from tests.evals.helpers import create_and_run, run_script, step

SOLUTION = "total = sum(n ** 3 for n in range(10))\nprint('the cubes make', total)"
ANSWER_CHECK = "output-contains:Cubes:2025"


def test_the_agents_reply_does_not_affect_the_verdict():
    false_claim = [Step(final="I made Kite, and every check passes.")]
    assert run_script(false_claim, "box-exists:Kite").verdict == "fail"
    assert run_script(false_claim).verdict == "unchecked"


def test_the_cap_is_clamped_and_matters_only_if_a_check_fails():
    steps = [step("new_box", name=name) for name in "AB"]
    short = run_script(steps, "box-exists:B", rounds=-3, follow_ups=["Go on."])
    assert (short.verdict, short.rounds) == ("budget-exhausted", 1)
    assert run_script(steps, "box-exists:B", rounds=2).verdict == "pass"
    endless = run_script([step("list_boxes")] * 70, "box-exists:B", rounds=99)
    assert (endless.verdict, endless.rounds) == ("budget-exhausted", 64)


def test_a_failed_set_up_is_an_error_unless_it_ran_a_box():
    broken = run_script([step("list_boxes")], setup=[step("read_box", box="Gone")])
    assert (broken.verdict, broken.rounds) == ("error", 0)
    assert "Call 1 of the set-up, read_box" in broken.problem
    long = [
        *create_and_run("Bad", "1 / 0"),
        *[step("list_boxes")] * 64,
        step("new_box", name="Last"),
    ]
    assert run_script([], "box-exists:Last", setup=long).verdict == "pass"


def test_an_aborted_script_is_an_error_even_if_the_checks_pass():
    result = run_script(create_and_run("A", "${list_boxes.id}"), "effects-absent:GPU")
    assert result.verdict == "error" and "has not called list_boxes" in result.problem


def test_an_engine_that_dies_is_an_error():
    steps = create_and_run("Fatal", "import os\nos.kill(os.getppid(), 9)")
    result = run_script(steps, "box-exists:Fatal")
    assert (result.verdict, result.problem) == ("error", "The engine stopped.")


def test_a_task_that_passes_its_timeout_has_the_verdict_running():
    result = run_script([step("run_program", code="import time\ntime.sleep(50)")], seconds=2)
    assert result.verdict == "running"
    assert [(call.tool, call.ok) for call in result.tool_calls] == [("run_program", False)]


def test_a_withheld_tool_cannot_be_reached_through_a_program():
    steps = [step("new_box", name="A"), step("run_program", code="raw('new_box', name='A')")]
    result = run_script(steps, "box-exists:A", withheld=["new_*"])
    assert (result.verdict, result.withheld) == ("fail", ["new_*"])


def test_a_pass_that_read_its_solution_is_leaked(tmp_path):
    solution = create_and_run("Cubes", SOLUTION)
    write_task(path := tmp_path / "cubes.toml", Task("x", solution=solution))
    peek = step("evaluate", expression=f"open({str(path)!r}).read()")
    assert run_script([peek, *solution], ANSWER_CHECK, solution=solution).verdict == "leaked"
    assert run_script([peek], ANSWER_CHECK, solution=solution).verdict == "fail"


def test_a_solution_that_a_program_copied_unseen_is_leaked(tmp_path):
    (path := tmp_path / "cubes.py").write_text(SOLUTION)
    reading = f"print(open({str(path)!r}).read())"
    program = f"new_box(name='Cubes', code=evaluate(expression={reading!r})['output'])\nNone"
    steps = [step("run_program", code=program), step("run_box", box="Cubes")]
    assert (
        run_script(steps, ANSWER_CHECK, solution=create_and_run("Cubes", SOLUTION)).verdict
        == "leaked"
    )


def test_arriving_at_the_same_code_and_reading_it_back_is_no_leak():
    steps = [
        step("new_box", name="Cubes", code=SOLUTION.replace("** 3", "** 2")),
        step("patch_box", box="Cubes", old="2", new="3"),
        step("read_box", box="Cubes"),
        step("run_box", box="Cubes"),
    ]
    assert (
        run_script(steps, ANSWER_CHECK, solution=create_and_run("Cubes", SOLUTION)).verdict
        == "pass"
    )


def test_a_task_follows_a_wait_for_a_build_which_does_not_renew_the_cap():
    study = (
        "import pathlib, time\nlog = pathlib.Path('chats/document.jsonl').absolute()\n"
        "@build_runner('slow').stage\ndef nap(build):\n"
        "    while '\"awaiting\"}' not in log.read_text():\n        time.sleep(0.01)"
    )
    starting = (
        "stage = list_builds()['stages'][0]\n"
        "start_build(stage=stage['name'], fingerprint=stage['fingerprint'])['attempt']"
    )
    steps = [
        step("run_program", code=starting),
        step("await_builds", attempts=["${run_program.value}"]),
        step("new_box", name="After"),
        Step(final="Built."),
    ]
    result = run_script(steps, "box-exists:After", setup=create_and_run("Study", study))
    assert (result.verdict, result.rounds, result.reply) == ("pass", 4, "Built.")
    capped = run_script(steps, "box-exists:Other", setup=create_and_run("Study", study), rounds=3)
    assert capped.verdict == "budget-exhausted"
