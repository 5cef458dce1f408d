"""A part of the agent that is not used costs no import."""

import subprocess
import sys

SCRIPTED_TURN = """
import asyncio, pathlib, sys
import fieldterm.engine.__main__
from tests.agent.helpers import AgentHarness, step

async def main():
    harness = AgentHarness(pathlib.Path(sys.argv[1]))
    assert (await harness.play(step("list_boxes"))).ending == "done"
    await harness.close()

asyncio.run(main())
print(*sys.modules)
"""
LIBRARIES = "a2a acp authlib keyring litellm mcp playwright trafilatura uvicorn"
OUR_MODULES = "a2a.peer checkout.worktrees media.requests schedule.scheduler web.tools"


def test_an_engine_and_its_first_turn_import_no_unused_part(tmp_path, pytestconfig):
    command = [sys.executable, "-c", SCRIPTED_TURN, tmp_path / "document"]
    modules = set(subprocess.check_output(command, text=True, cwd=pytestconfig.rootpath).split())
    unused = {*LIBRARIES.split(), *(f"fieldterm.agent.{name}" for name in OUR_MODULES.split())}
    assert "fieldterm.agent.session" in modules
    assert modules & unused == set()
