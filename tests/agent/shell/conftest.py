import pytest

from fieldterm.agent.providers.models import Models
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions
from tests.agent.helpers import AgentHarness, step


class ShellHarness(AgentHarness):
    """A chat in a checkout. The sandbox is off, since it would hide the processes' ids."""

    def __init__(self, folder):
        super().__init__(folder / "doc")
        self.models = Models()
        self.root = (folder / "checkout").resolve()
        self.root.mkdir()
        self.permissions = Permissions(yes=True, scope=Scope(str(self.root), sandbox="off"))

    async def call(self, tool, /, **arguments):
        await self.play(step(tool, **arguments), permissions=self.permissions)
        return self.results[-1]

    async def bash(self, command, **arguments):
        return await self.call("bash", command=command, **arguments)


@pytest.fixture
async def shell(tmp_path):
    yield (opened := ShellHarness(tmp_path))
    await opened.close()
