from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.tools.definition import ToolContext
from fieldterm.agent.tools.repo_files import RepoTools


class Checkout:
    """A folder, and the file tools of one chat that works in it."""

    def __init__(self, root):
        root.mkdir()
        self.root = root
        self.context = ToolContext(folder=root.parent, caller="test")
        self.allow()
        self.tools = {tool.name: tool for tool in RepoTools(lambda: self.scope).tools()}

    def allow(self, read=("**",), write=("**",)):
        """The sandbox's profile is off, so that it cannot mask a gap in the scope's own checks."""
        self.scope = Scope(str(self.root), read, write, sandbox="off")

    def put(self, path, content=""):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def names(self):
        return sorted(str(path.relative_to(self.root)) for path in self.root.rglob("*"))

    async def run(self, name, /, **arguments):
        tool = self.tools[f"repo.{name}"]
        return await tool.run(self.context, **tool.parse_arguments(arguments))

    async def call(self, name, /, **arguments):
        return (await self.run(name, **arguments)).data

    async def read(self, path, **options):
        return await self.call("read", path=path, **options)

    async def header(self, path):
        return (await self.read(path, hashline=True))["text"].split("\n")[0]
