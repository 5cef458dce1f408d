import sys
from pathlib import Path

import psutil
import pytest

from fieldterm.agent.lsp import servers
from fieldterm.agent.lsp.positions import Edit, Lines, Position
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions
from fieldterm.errors import FieldtermError
from tests.agent.helpers import eventually, step
from tests.engine.helpers import is_alive
from tests.requirements import require_programs

JEDI = str(Path(sys.executable).with_name("jedi-language-server"))
TIDES = "def height(hour):\n    return hour\n"
REPORT = 'from tides import height\r\nprint("🌊🌊", height(3))\r\n'


@pytest.fixture
def clone(tmp_path, configure):
    configure(language_servers={"python": {"command": [JEDI], "extensions": ["py"]}})
    (folder := tmp_path / "clone").mkdir()
    (folder / "tides.py").write_bytes(TIDES.encode())
    (folder / "report.py").write_bytes(REPORT.encode())
    return folder


@pytest.fixture
def call(harness, clone):
    async def call(tool, write=("**",), yes=True, sandbox="off", **arguments):
        scope = Scope(str(clone), write=write, sandbox=sandbox)
        await harness.play(step(tool, **arguments), permissions=Permissions(yes=yes, scope=scope))
        return harness.results[-1]

    return call


def running_servers():
    children = psutil.Process().children()
    return [each for each in children if each.status() != "zombie" and JEDI in each.cmdline()]


async def kill_server(harness):
    """asyncio learns of an exit from a thread, some time after the process has gone."""
    (process,) = running_servers()
    (server,) = harness.chats._host.language_servers._servers.values()
    process.kill()
    await eventually(lambda: server.client.has_ended)


async def test_places_and_a_rename_across_two_files_after_an_emoji(call, clone):
    at_call = {"path": "report.py", "line": 2, "column": 13}
    found = await call("lsp", action="definition", **at_call)
    assert found["places"] == [
        {"path": "tides.py", "line": 1, "column": 5, "text": "def height(hour):"}
    ]
    found = await call("lsp", action="references", path="tides.py", line=1, column=5)
    places = {(each["path"], each["line"], each["column"]) for each in found["places"]}
    assert places == {("tides.py", 1, 5), ("report.py", 1, 19), ("report.py", 2, 13)}

    refused = await call("lsp.rename", write=("report.py",), new_name="level", **at_call)
    assert refused["error"] and "tides.py" in refused["message"]
    assert (clone / "report.py").read_bytes() == REPORT.encode()

    renamed = await call("lsp.rename", new_name="level", **at_call)
    assert renamed["written"] == ["report.py", "tides.py"]
    assert (clone / "report.py").read_bytes() == REPORT.replace("height", "level").encode()
    assert (clone / "tides.py").read_bytes() == TIDES.replace("height", "level").encode()
    assert (
        "no line 9" in (await call("lsp", action="definition", path="tides.py", line=9))["message"]
    )


async def test_diagnostics_follow_the_file_and_the_server_comes_back(
    harness, call, clone, monkeypatch
):
    monkeypatch.setattr("fieldterm.agent.lsp.client.DIAGNOSTICS_SECONDS", 60)
    check = {"action": "diagnostics", "path": "tides.py"}
    assert (await call("lsp", **check))["diagnostics"] == []
    (clone / "tides.py").write_text(TIDES + "x = (\n")
    (problem,) = (await call("lsp", **check))["diagnostics"]
    assert (problem["line"], problem["severity"]) == (3, "error")

    await kill_server(harness)
    monkeypatch.setattr(servers, "IDLE_SECONDS", 0)
    assert (await call("lsp", action="definition", path="report.py", line=2, column=13))["total"]
    await eventually(lambda: not running_servers())


async def test_a_server_comes_back_while_its_child_holds_the_pipes(harness, call, clone, configure):
    script = f"sleep 600 & echo $! >> children; exec {JEDI}"
    configure(language_servers={"python": {"command": ["sh", "-c", script], "extensions": ["py"]}})
    ask = {"action": "definition", "path": "report.py", "line": 2, "column": 13}
    assert (await call("lsp", **ask))["total"]
    (child,) = map(int, (clone / "children").read_text().split())
    await kill_server(harness)
    assert (await call("lsp", **ask))["total"]
    await eventually(lambda: not is_alive(child))


async def test_a_server_runs_in_the_sandbox(call, clone, configure, tmp_path):
    require_programs("bwrap")
    script = f"touch inside {tmp_path}/outside; echo no more >&2"
    configure(language_servers={"python": {"command": ["sh", "-c", script], "extensions": ["py"]}})
    assert (await call("lsp", sandbox="workspace", action="diagnostics", path="tides.py"))["error"]
    assert (clone / "inside").exists() and not (tmp_path / "outside").exists()


async def test_missing_failing_and_unapproved_servers(call, clone, configure, monkeypatch):
    check = {"action": "diagnostics", "path": "tides.py"}
    assert "approval" in (await call("lsp", yes=False, **check))["message"]
    assert not running_servers()
    assert await call("lsp", action="diagnostics", path="a.txt") == {
        "note": "No language server is set for a.txt."
    }
    configure(language_servers={"python": {"command": ["no-such"], "extensions": [".py"]}})
    assert await call("lsp", **check) == {"note": "The language server no-such is not installed."}
    configure(language_servers={"python": {"command": "false", "extensions": [".py"]}})
    assert "language_servers.python" in (await call("lsp", **check))["message"]

    monkeypatch.setattr(servers, "RESTART_DELAYS", (0, 600))
    configure(language_servers={"python": {"command": ["false"], "extensions": [".py"]}})
    messages = [(await call("lsp", **check))["message"] for _ in range(3)]
    assert ["ended" in message for message in messages] == [True, True, False]
    assert "keeps failing" in messages[2]


@pytest.mark.parametrize(("counts_utf16", "character"), [(True, 3), (False, 2)])
def test_positions_after_an_emoji(counts_utf16, character):
    lines = Lines("a\r\n🌊 ebb\rz", counts_utf16)
    start = lines.position(2, 3)
    assert start == Position(1, character) and lines.column(start) == 3
    word = Edit(start, Position(1, character + 3), "flow")
    end = Edit(Position(3, 0), Position(3, 0), "!")
    assert lines.edited([end, word]) == "a\r\n🌊 flow\rz!"
    with pytest.raises(FieldtermError, match="overlap"):
        lines.edited([word, word])
