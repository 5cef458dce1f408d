import argparse
import json

import pytest

from fieldterm.agent.types import Permissions
from fieldterm.cli.shared.agent import add_agent_flags, models_and_permissions
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.settings import settings_path
from tests.agent.helpers import AgentHarness, eventually, step
from tests.agent.project.helpers import write
from tests.agent.provider_server import calls


async def test_the_last_of_user_project_chat_and_flag_wins(harness, checkout):
    async def is_on(name, **options):
        await harness.say("/tools", checkout.permissions(**options))
        return name in harness.chat.tools()

    plain = checkout.permissions()
    write(settings_path(), "[tools]\nrepo.write = false\n")
    checkout.write(".fieldterm/settings.toml", '[tools]\n"repo.*" = true\nrepo.list = false\n')
    assert not await is_on("repo_write") and not await is_on("repo_list")
    assert "before /trust" in (await harness.say("/tools", plain)).reply
    await harness.say("/trust", plain)
    await harness.say("/trust yes", plain)
    assert await is_on("repo_write")

    assert (await harness.say("/tools off repo.write", plain)).reply == "Off: repo.write."
    assert not await is_on("repo_write")
    assert await is_on("repo_write", tools={"repo_w*": True})
    flagged = checkout.permissions(tools={"repo.read": False})
    assert "A flag" in (await harness.say("/tools on repo.read", flagged)).reply
    await harness.say("/tools reset", plain)
    assert await is_on("repo_write")


async def test_a_chats_switches_outlast_its_engine_but_do_not_travel(tmp_path):
    first = AgentHarness(tmp_path / "doc")
    await first.play(text="/tools off evaluate")
    await first.close()
    again = AgentHarness(tmp_path / "doc")
    assert "switched off by /tools" in (await again.call("evaluate", code="1"))["message"]
    await again.close()
    moved = AgentHarness((tmp_path / "doc").rename(tmp_path / "moved"))
    await moved.play(text="/tools")
    assert "evaluate" in moved.chat.tools()
    await moved.close()


async def test_a_switch_acts_during_a_turn_and_a_late_call_is_told_why(harness, checkout):
    provider = harness.provider
    provider.will(calls("bash", command="true"), calls("repo_list"), "Done.", "Again.")
    attended = checkout.permissions(attended=True)
    turn = harness.begin("go", attended)
    await eventually(lambda: harness.chat.status.approval)
    await harness.say("/tools off repo.list chatlog.*", attended)
    await harness.decide("no")
    await turn
    assert "repo_list" not in provider.tools
    assert "switched off by /tools" in harness.results[-1]["message"]
    assert "chatlog_" in json.dumps(provider.requests[0]["messages"])
    await harness.say("again", attended)
    assert "chatlog_" not in json.dumps(provider.requests[-1])


async def test_nothing_enables_what_is_lacking_and_an_unknown_name_warns(harness):
    await harness.play(permissions=Permissions(tools={"bash": True, "run_bx": False}))
    assert "bash" not in harness.chat.tools()
    assert "matches 'bash'" in harness.notes and "Did you mean run_box?" in harness.notes
    with pytest.raises(FieldtermError, match="Write /tools"):
        await harness.command("/tools mode fast")


async def test_load_modes(harness, checkout):
    provider = harness.provider

    async def offered(mode):
        provider.will("Done.")
        await harness.say("go", checkout.permissions(load_tools=mode))
        return set(provider.tools)

    minimal = await offered("minimal")
    assert minimal == {"repo_read", "repo_write", "repo_patch", "bash"}
    assert "describe_tools" not in json.dumps(provider.requests[-1])
    lean, default = await offered("lean"), await offered("default")
    assert {"repo_list", "ask_user", "describe_tools"} <= lean
    assert minimal < lean < default and "run_box" not in default
    assert "# Boxes" not in json.dumps(provider.requests[-1])
    assert await offered("all") == set(harness.chat.tools())

    await harness.play(step("describe_tools", names=["boxes"]), permissions=checkout.permissions())
    assert "# Boxes" in harness.results[-1]["instructions"]
    assert "run_box" in await offered("default")
    await harness.command("/new")
    assert "run_box" not in await offered("default")
    await harness.do(p.NewBox("Sum", "1 + 1", []))
    assert "run_box" in await offered("default")


async def test_minimal_mode_never_points_to_discovery(harness, checkout):
    await harness.play(step("zzz"), permissions=checkout.permissions(load_tools="minimal"))
    assert harness.results[-1]["message"] == "There is no tool 'zzz'."


def test_flags_keep_their_order():
    parser = argparse.ArgumentParser()
    add_agent_flags(parser)
    flags = "--enable-tool bash --disable-tool * --enable-tool bash --load-tools lean"
    _, permissions = models_and_permissions(parser.parse_args(flags.split()), attended=False)
    assert list(permissions.tools.items()) == [("*", False), ("bash", True)]
    assert permissions.load_tools == "lean"
