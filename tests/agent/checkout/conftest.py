import pytest

from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions
from tests.git_repositories import GitRepository


class Checkout(GitRepository):
    """A repository, with a chat that may work on all of it."""

    def __init__(self, folder, harness):
        super().__init__(folder)
        self.harness = harness
        self.scope = Scope(str(folder), write=("**",))

    @property
    def permissions(self):
        return Permissions(yes=True, allow_remote=True, scope=self.scope)

    @property
    def files(self):
        return {path.name: path.read_bytes().decode() for path in self.folder.glob("*.txt")}

    async def play(self, *steps):
        result = await self.harness.play(*steps, permissions=self.permissions)
        assert all(call.ok for call in result.tool_calls), self.harness.results

    async def say(self, text):
        return await self.harness.say(text, self.permissions)

    async def command(self, text):
        return (await self.say(text)).reply


@pytest.fixture
def checkout(tmp_path, harness):
    return Checkout(tmp_path.resolve() / "shop", harness)
