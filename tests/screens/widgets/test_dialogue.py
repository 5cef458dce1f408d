"""Plans, to-do lists and questions in the reader."""

import pytest

from fieldterm.chatlog.indexing import catch_up
from tests.claude_logs import ClaudeLog
from tests.screens.driver import matches_snapshot, run_app

STEPS = ["Mark out the pond", "Lay the liner", "Fill it from the butt"]
PLAN = "# A pond by the shed\n\n1. Dig to **60 cm**.\n2. Line it with `butyl`."


def update_todos(log, done):
    statuses = ["completed"] * done + ["in_progress"] + ["pending"] * len(STEPS)
    todos = [{"content": s, "status": status} for s, status in zip(STEPS, statuses, strict=False)]
    log.result(log.call("TodoWrite", todos=todos), "Todos have been modified.")
    log.result(log.call("Bash", command="measure"), "ok")


@pytest.fixture
def pond(archive, home):
    log = ClaudeLog(project="garden")
    log.user("Plan a pond.")
    options = [
        {"label": "Butyl", "description": "Lasts thirty years"},
        {"label": "Clay", "description": "Cheap, but cracks in a drought"},
    ]
    asked = log.call("AskUserQuestion", questions=[{"question": "Liner?", "options": options}])
    log.result(asked, 'User has answered your questions: "Liner?"="Butyl". You can now continue.')
    log.result(log.call("ExitPlanMode", plan=PLAN), "User has approved your plan.")
    update_todos(log, 0)
    log.reply("It is marked out.")
    update_todos(log, 1)
    log.write(home)
    catch_up(archive)
    return log.name


async def test_a_list_is_whole_when_new_and_then_one_line_until_unfolded(archive, pond):
    async with run_app(archive, (80, 40)) as app:
        await app.app.navigator.open_chat(pond)
        await app.settle()
        assert "○ Fill it" in app.text and "✓" not in app.text
        assert "to-do · 1 of 3 done · Lay the liner" in app.text
        await app.press("G", "enter", "j", "enter")
        assert "✓ Mark out the pond" in app.text and "status" not in app.text


async def test_a_match_in_a_part_that_is_not_drawn_shows_the_call(archive, pond):
    async with run_app(archive) as app:
        await app.app.navigator.open_chat(pond)
        await app.settle()
        await app.type("/")
        await app.type("has approved", "enter")
        assert "User has approved your plan." in app.text


def test_picture(snap_compare, archive, pond):
    async def scene(app):
        await app.app.navigator.open_chat(pond)
        await app.settle()
        assert "● Butyl" in app.text and "plan · approved" in app.text and "{" not in app.text
        assert "◐ Mark out the pond" in app.text

    assert matches_snapshot(snap_compare, archive, scene, (80, 36))
