import asyncio
import os
import signal
import sys

import psutil
import pytest

from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.shell import process_tree
from fieldterm.agent.types import Permissions
from fieldterm.engine import protocol as p
from tests.agent.helpers import KEY, eventually, step


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def written_line(path):
    await eventually(lambda: path.exists() and path.read_text().endswith("\n"))
    return path.read_text().strip()


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(process_tree, "GRACE_SECONDS", 0.2)


async def test_a_command_runs_in_the_root_with_no_input(shell):
    result = await shell.bash("pwd; cat; printf '\\033[31mred\\033[0m\\377' >&2; exit 3")
    assert (result["output"], result["stderr"]) == (f"{shell.root}\n", "red\ufffd")
    assert (result["success"], result["exit_code"]) == (False, 3)
    assert result["message"] == "The command exited with code 3."
    assert "killed" not in result


async def test_it_needs_a_scope_and_approval(shell):
    await shell.play(step("bash", command="touch made"))
    assert "no tool 'bash'" in shell.results[-1]["message"]
    shell.permissions = Permissions(scope=shell.permissions.scope)
    assert "Refused" in (await shell.bash("touch made"))["message"]
    assert not (shell.root / "made").exists()


async def test_bad_commands_get_a_reason(shell):
    assert "empty" in (await shell.bash(" "))["message"]
    assert "cannot be read" in (await shell.bash("echo \0"))["message"]
    assert "timeout" in (await shell.bash("true", timeout=-1))["message"]
    shell.root.rmdir()
    assert "is gone" in (await shell.bash("true"))["message"]


async def test_variables_lie_over_the_inherited_ones(shell, monkeypatch):
    monkeypatch.setenv("TIDE", "high")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("FIELDTERM_CHAT_ID", "stale")
    result = await shell.bash(
        'echo "$TIDE|${OPENAI_API_KEY-unset}|$FIELDTERM_CHAT_ID|$FIELDTERM_CHAT_LOG|'
        '$FIELDTERM_CHAT_MODEL|${FIELDTERM_CHAT_PROVIDER+set}"'
    )
    chat = [shell.tree.info().id, str(shell.chat.log.path), shell.chat.models.label, "set"]
    assert result["output"].strip().split("|") == ["high", "unset", *chat]


@pytest.mark.parametrize("start", ["sleep 600", "setsid sleep 600"])
async def test_an_orphan_that_holds_the_pipes_is_ended(shell, start):
    result = await shell.bash(f"{start} & echo $!", timeout=0)
    assert result["success"]
    assert "background=true" in result["note"]
    await eventually(lambda: is_gone(result["output"]))


async def test_the_timer_stays_armed_while_an_orphan_holds_the_pipes(shell, monkeypatch):
    monkeypatch.setattr(process_tree, "PIPE_WAIT_SECONDS", 600)
    result = await shell.bash("sleep 600 & exit 0", timeout=1)
    assert (result["killed"], result["exit_code"], result["success"]) == ("timeout", 0, False)


async def test_a_stop_ends_children_that_ignore_term_or_left_the_group(shell):
    command = "trap '' TERM; echo begun; env -i setsid sleep 600 & echo $$ $! > pids; wait"
    turn = asyncio.create_task(shell.bash(command))
    pids = (await written_line(shell.root / "pids")).split()
    await shell.do(p.StopTurn())
    result = await turn
    assert (result["killed"], result["output"]) == ("aborted", "begun\n")
    assert result["exit_code"] == -signal.SIGKILL
    assert shell.blocks[-1] == ("status", "Stopped.")
    await eventually(lambda: all(map(is_gone, pids)))


async def test_a_flood_is_ended_at_its_timeout_and_only_its_end_is_kept(shell):
    result = await shell.bash("seq 100000; yes flood >&2", timeout=1)
    assert result["killed"] == "timeout"
    assert result["output"].split() == [str(number) for number in range(99_001, 100_001)]
    assert result["output_cut"] == "Only the end is shown, of 588,895 bytes."
    assert len(result["stderr"].splitlines()) == 1000


async def test_the_default_sandbox_runs_it_or_says_why_not(shell):
    shell.permissions = Permissions(yes=True, scope=Scope(str(shell.root), write=("**",)))
    result = await shell.bash("sleep 600 & echo hi")
    if result["sandbox"] == "refused":
        pytest.skip(result["stderr"])
    assert (result["output"], result["success"]) == ("hi\n", True)
    assert result["sandbox"] != "off"


async def test_a_killed_engine_takes_its_commands_with_it(tmp_path):
    program = (
        "import asyncio, os\n"
        "from fieldterm.agent.shell.process_tree import run_tree\n"
        "argv = ['sh', '-c', 'trap \"\" TERM; sleep 600 & echo $! > pid; wait']\n"
        "asyncio.run(run_tree(argv, '.', os.environ, timeout=None, stdout=print))"
    )
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", program, cwd=tmp_path)
    pid = await written_line(tmp_path / "pid")
    await eventually(lambda: len(psutil.Process(parent.pid).children()) == 2)  # And the watchdog.
    os.kill(parent.pid, signal.SIGKILL)
    await parent.wait()
    await eventually(lambda: is_gone(pid))
