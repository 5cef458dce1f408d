import asyncio
import stat

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.shell.job import MAX_LOG_BYTES
from fieldterm.chatlog.sources.own import records as r
from tests.agent.helpers import eventually, step
from tests.agent.shell.test_bash import is_gone, written_line

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def until(name):
    return f"while [ ! -e {name} ]; do sleep 0.02; done"


def reports(shell):
    return [line for line in shell.chat.log.lines if getattr(line, "about_jobs", False)]


async def test_the_end_of_a_job_starts_a_turn(shell):
    job = (await shell.bash(f"{until('go')}; echo built; exit 2", background=True))["job"]
    assert (shell.chat.status.jobs, shell.chats.busy()) == (1, [f"the agent's job {job}"])
    assert (await shell.command("/jobs")).startswith(f"{job} has run for")
    (shell.root / "go").touch()
    [wake] = await eventually(lambda: reports(shell))
    assert isinstance(wake, r.Wake)
    assert wake.text.startswith(f"Job {job} exited with code 2: while")
    assert "\n> built\n" in wake.text
    await eventually(lambda: not shell.chats.busy())
    assert shell.chat.status.jobs == 0


async def test_it_steers_a_running_turn_and_keeps_what_was_typed(shell, monkeypatch):
    monkeypatch.setattr("fieldterm.agent.shell.tools.STEERING_GRACE_SECONDS", 600)
    steps = [
        step("bash", command=until("go"), background=True),
        step("bash", command=f"echo > begun; {until('done')}"),
    ]
    turn = asyncio.create_task(shell.play(*steps, permissions=shell.permissions))
    await written_line(shell.root / "begun")
    typed = asyncio.create_task(shell.say("and then?", shell.permissions, models=shell.chat.models))
    (shell.root / "go").touch()
    await eventually(lambda: shell.tree.waiting and shell.chat.status.jobs == 0)
    (shell.root / "done").touch()
    await asyncio.gather(turn, typed)
    assert [type(line) for line in reports(shell)] == [r.Steer]
    assert [kind for kind, _ in shell.blocks][-2:] == ["context", "queued"]
    assert ChatLog(shell.folder, "document").tree.nodes() == shell.tree.nodes()


async def test_an_end_that_a_call_has_returned_is_not_told_again(shell):
    job = (await shell.bash(f"{until('go')}; echo built", background=True))["job"]
    assert (await shell.call("bash_job", id=job))["running"]
    call = asyncio.create_task(shell.call("bash_job", id=job, action="output", wait=60))
    await eventually(lambda: shell.chat.is_calling_tool)
    (shell.root / "go").touch()
    result = await call
    assert (result["running"], result["exit_code"], result["output"]) == (False, 0, "built\n")
    assert "There is no job 'j'" in (await shell.call("bash_job", id="j"))["message"]
    assert (reports(shell), shell.chat.status.jobs) == ([], 0)


async def test_a_cancelled_job_starts_no_turn_but_the_next_turn_hears_of_it(shell):
    job = (await shell.bash("sleep 600 & echo $! > pid; wait", background=True))["job"]
    pid = await written_line(shell.root / "pid")
    assert (await shell.command(f"/jobs cancel {job}")).startswith(f"{job} was aborted")
    assert is_gone(pid)
    assert (reports(shell), shell.chats.busy()) == ([], [])
    await shell.bash("true")
    assert f"Job {job} was aborted" in reports(shell)[0].text


async def test_the_log_is_private_capped_redacted_and_outside_the_checkout(shell):
    command = f"seq 200000; printf {TOKEN[:9]}; sleep 0.1; echo {TOKEN[9:]}"
    job_id = (await shell.bash(command, background=True))["job"]
    await eventually(lambda: reports(shell))
    path = shell.chat.session.jobs.find(job_id).log_path
    assert str(path) in await shell.command(f"/jobs {job_id}")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert MAX_LOG_BYTES - 100 < path.stat().st_size <= MAX_LOG_BYTES
    assert "\n200000\n" in path.read_text()
    assert TOKEN not in path.read_text() + reports(shell)[0].text
    assert not list(shell.root.iterdir())


async def test_a_stopping_engine_ends_its_jobs_and_starts_no_turn(shell):
    await shell.bash("sleep 600 & echo $! > pid; wait", background=True)
    pid = await written_line(shell.root / "pid")
    await shell.chats.close()
    assert is_gone(pid)
    assert (reports(shell), shell.chats.busy()) == ([], [])
