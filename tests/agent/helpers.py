"""An engine's parts in the test's own process, so that litellm is imported only once.

The kernel is a real subprocess, and the model is reached through litellm.
"""

import asyncio
import json
from textwrap import dedent

from fieldterm.agent.providers.models import Model, Models, Script, ScriptStep
from fieldterm.agent.types import Permissions
from fieldterm.engine import protocol as p
from fieldterm.engine.chats.service import ChatService
from fieldterm.engine.operations import Operations
from fieldterm.notebook.documents.document import Document

KEY = "sk-planted-0123456789"
YES, ATTENDED = Permissions(yes=True), Permissions(attended=True)
NAMES = {
    "openai": "openai/gpt-4o",
    "anthropic": "anthropic/claude-sonnet-5-5",
    "responses": "openai/gpt-5.3-codex",
    "ollama": "ollama_chat/qwen3",
    "openrouter": "openrouter/google/gemini-3-pro-preview",
}

COUNTER = """
count = 0

@ai_tool(effects=["AGENT_STATE"])
def bump(by: int = 1) -> int:
    "Raise the count."
    global count
    count += by
    return count

def restore(saved):
    global count
    count = saved

counter = agent_extension()
counter.branch_state(lambda: count, restore)
counter.command("count")(lambda: f"count is {count}")
"""


def step(tool, /, **arguments):
    return ScriptStep(tool, arguments)


async def eventually(condition):
    async with asyncio.timeout(60):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value


class AgentHarness:
    def __init__(self, folder, provider=None):
        folder.mkdir(exist_ok=True)
        self.folder, self.provider, self.progress = folder, provider, []
        self.document = Document(folder)
        self.operations = Operations(self.document, lambda: None, lambda box: None, print)
        self.chats = ChatService(
            self.operations, lambda key: None, print, self.progress.append, lambda: False
        )
        self.models = provider and self.models_for("openai")

    def models_for(self, wire, **more):
        return Models(Model(NAMES[wire], self.provider.base(wire), KEY), **more)

    async def close(self):
        await self.chats.close()
        await self.operations.close()

    async def do(self, request):
        if isinstance(request, p.ChatRequest):
            return await self.chats.perform(request)
        return await self.operations.perform(request, "person", by_a_person=True)

    async def box(self, name, code, *parents):
        """Write it, or write over it, and run it."""
        known = any(box.name == name for box in self.document.boxes.values())
        code = dedent(code)
        await self.do(p.SetCode(name, code) if known else p.NewBox(name, code, list(parents)))
        outcome = await self.do(p.Run(name))
        assert outcome.state == "ok", outcome

    def code(self, name):
        return self.document.code(self.document.find(name))

    @property
    def names(self):
        return [box.name for box in self.document.boxes.values()]

    @property
    def chat(self):
        return self.chats.chat_for("")

    @property
    def tree(self):
        return self.chat.log.tree

    @property
    def blocks(self):
        path = self.tree.path_to(self.tree.head)
        return [(block.kind, block.text) for entry in path for block in entry.node.blocks]

    @property
    def notes(self):
        return "\n".join(text for kind, text in self.blocks if kind in ("status", "failure"))

    @property
    def results(self):
        path = self.tree.path_to(self.tree.head)
        return [json.loads(result.text) for entry in path for result in entry.results.values()]

    async def say(self, text, permissions=YES, box="", models=None):
        return await self.do(p.Say(text, box, models or self.models, permissions))

    def begin(self, text, permissions=YES, models=None):
        return asyncio.create_task(self.say(text, permissions, models=models))

    async def command(self, text):
        return (await self.say(text)).reply

    async def play(self, *steps, text="go", permissions=YES, box=""):
        return await self.say(text, permissions, box, Models(script=Script(list(steps))))

    async def call(self, tool, /, **arguments):
        """One turn of one call. Returns its result."""
        await self.play(step(tool, **arguments))
        return self.results[-1]

    async def decide(self, answer):
        approval = await eventually(lambda: self.chat.status.approval)
        await self.do(p.Approve(approval.id, answer))
        await eventually(lambda: self.chat.status.approval != approval)
        return approval
