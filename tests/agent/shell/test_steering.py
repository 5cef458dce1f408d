import asyncio

import pytest

from fieldterm.agent.mail.message import Message
from fieldterm.agent.shell import jobs, tools
from fieldterm.chatlog.sources.own import records as r
from tests.agent.helpers import eventually, step
from tests.agent.shell.test_bash import is_gone, written_line
from tests.agent.shell.test_jobs import reports, until

SLEEP = "echo early; sleep 600 & echo $! > pid; wait"


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(tools, "STEERING_GRACE_SECONDS", 0)


def begin(shell, *steps):
    return asyncio.create_task(shell.play(*steps, permissions=shell.permissions))


def steer(shell, text="use the other branch"):
    return asyncio.create_task(shell.say(text, shell.permissions, models=shell.chat.models))


async def test_a_message_ends_a_long_sleep_early_and_the_sleep_goes_on(shell, no_grace):
    turn = begin(shell, step("bash", command=SLEEP))
    pid = await written_line(shell.root / "pid")
    await asyncio.gather(turn, steer(shell))
    [result] = shell.results
    assert result["running"]
    assert "goes on as a job" in result["message"]
    assert ("queued", "use the other branch") in shell.blocks
    assert not is_gone(pid)

    stopped = await shell.call("bash_job", id=result["job"], action="stop")
    assert stopped["output"] == "early\n"
    assert is_gone(pid)


async def test_the_job_reports_both_streams_from_before_and_after(shell, no_grace):
    command = f"echo before >&2; echo > begun; {until('go')}; echo after; exit 3"
    turn = begin(shell, step("bash", command=command))
    await written_line(shell.root / "begun")
    await asyncio.gather(turn, steer(shell))
    (shell.root / "go").touch()
    [wake] = await eventually(lambda: reports(shell))
    assert isinstance(wake, r.Wake)
    assert "exited with code 3" in wake.text
    assert "> before\n> after\n" in wake.text


@pytest.mark.parametrize("kind", ["agent", "child", "schedule"])
async def test_mail_ends_it_early_too(shell, no_grace, kind):
    turn = begin(shell, step("bash", command=SLEEP), step("bash", command="sleep 0.1; echo whole"))
    pid = await written_line(shell.root / "pid")
    shell.chat.session.incoming.put(Message(kind=kind, text="news"))
    await turn
    assert (shell.results[0]["running"], shell.results[1]["output"]) == (True, "whole\n")
    assert not is_gone(pid)


async def test_a_delivered_message_does_not_end_the_next_command(shell, no_grace):
    turn = begin(shell, step("bash", command=SLEEP), step("bash", command="sleep 0.1; echo whole"))
    await written_line(shell.root / "pid")
    await asyncio.gather(turn, steer(shell))
    assert shell.results[1]["output"] == "whole\n"


async def test_a_short_command_gives_its_own_result(shell, monkeypatch):
    monkeypatch.setattr(tools, "STEERING_GRACE_SECONDS", 600)
    await check_that_the_message_waits(shell, lambda command: step("bash", command=command))


async def test_with_no_room_for_a_job_the_message_waits(shell, no_grace, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_RUNNING", 0)
    await check_that_the_message_waits(shell, lambda command: step("bash", command=command))


async def test_a_command_in_a_program_is_not_ended_early(shell, no_grace):
    def program(command):
        return step("run_program", code=f"print(bash(command={command!r}))")

    await check_that_the_message_waits(shell, program)


async def check_that_the_message_waits(shell, make_step):
    turn = begin(shell, make_step(f"echo > begun; {until('go')}; echo $((6 * 7))th"))
    await written_line(shell.root / "begun")
    typed = steer(shell)
    await eventually(lambda: shell.tree.waiting)
    (shell.root / "go").touch()
    await asyncio.gather(turn, typed)
    assert "42th" in str(shell.results[0])
    assert shell.chat.session.jobs.all == {}


async def test_a_message_ends_a_wait_for_a_job(shell, no_grace):
    job = (await shell.bash("sleep 600", background=True))["job"]
    turn = begin(shell, step("bash_job", id=job, wait=600))
    await eventually(lambda: shell.chat.is_calling_tool)
    await asyncio.gather(turn, steer(shell))
    assert shell.results[-1]["running"]
