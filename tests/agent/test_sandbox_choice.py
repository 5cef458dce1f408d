import pytest

from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions
from fieldterm.errors import FieldtermError
from tests.agent.helpers import step
from tests.sandbox.conftest import checkout, with_bubblewrap  # noqa: F401


async def test_a_chat_switches_its_commands_and_file_tools(harness, checkout, with_bubblewrap):  # noqa: F811
    allowed = Permissions(yes=True, scope=Scope(str(checkout.root), write=("**",)))

    async def say(text):
        return (await harness.say(text, allowed)).reply

    async def write_twice(name):
        steps = (
            step("bash", command=f"touch {name}1"),
            step("repo_write", path=f"{name}2", content=""),
        )
        await harness.play(*steps, permissions=allowed)
        return sorted(path.name for path in checkout.root.glob(f"{name}?"))

    listing = await say("/sandbox")
    assert "Sandbox: workspace (bubblewrap, no network)." in listing
    assert "* workspace" in listing
    assert await write_twice("a") == ["a1", "a2"]
    assert harness.results[-2]["sandbox"] == "bubblewrap"

    assert "Sandbox: read-only" in await say("/sandbox read-only")
    with pytest.raises(FieldtermError, match="no sandbox profile 'of'"):
        await say("/sandbox of")
    assert await write_twice("b") == []
    assert "The sandbox may have denied this" in harness.results[-2]["sandbox_hint"]

    checkout.profile("mode = 1")
    assert "mine.toml: Expected" in await say("/sandbox reload")
    await say("/sandbox reset")
    assert await write_twice("c") == ["c1", "c2"]
