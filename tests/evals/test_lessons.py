"""Misuse is recognised by the wording of errors, so these tests use the real errors."""

import msgspec

from fieldterm.evals.lessons import distil
from tests.evals.helpers import create_and_run, run_script, step


def test_the_errors_that_tools_give_are_recognised_as_misuse(tmp_path):
    misuses = {
        "near_tool:runbox": step("runbox"),
        "no_tool:qqq": step("qqq"),
        "arguments:read_box": step("read_box", name="Kite"),
        "box_name": step("read_box", box="Gone"),
        "revision": step("set_box", box="Kite", code="2", revision=99),
        "patch": step("patch_box", box="Kite", old="absent", new="x"),
        "no_picture": step("view_output", box="Kite"),
        "lens": step(
            "lens.write", chat="kitchen/rye", name="x", markdown="<<summary>>\n<<source:no.b0>>\nA."
        ),
        "program_imports": step("run_program", code="import numpy"),
        "program_names": step("run_program", code="undefined"),
        "program_await": step("run_program", code="await list_boxes()"),
        "program_calls": step("run_program", code="list_boxes()\nlist_boxes()", max_calls=1),
        "not_in_programs:ask_user": step("run_program", code="ask_user(question='Why?')"),
    }
    steps = [*misuses.values(), *misuses.values()]
    result = run_script(steps, setup=create_and_run("Kite", "1"), demo_archive=True, rounds=64)
    report = tmp_path / "report.json"
    report.write_bytes(msgspec.json.encode(result))
    lessons = distil(tmp_path / "document", [report]).lessons
    assert {lesson.key: lesson.seen for lesson in lessons} == dict.fromkeys(misuses, 2)
