"""The agent's tools for memory. The model reads their docstrings."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from fieldterm.agent.memory.chat_memory import ChatMemory
from fieldterm.agent.memory.places import PROJECT_FOLDER
from fieldterm.agent.repo.access import check_path
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.chatlog.chat import Chat
from fieldterm.errors import FieldtermError

if TYPE_CHECKING:
    from fieldterm.agent.memory.fact import Fact
    from fieldterm.agent.memory.store import Memory

_FACTS_PER_PAGE = 20


class MemoryTools:
    def __init__(self, chat: ChatMemory) -> None:
        self._chat = chat
        self._tools = [
            tool(self.memory_add, "memory", "FILESYSTEM_WRITE", exposure="on_demand"),
            tool(self.memory_delete, "memory", "FILESYSTEM_WRITE", exposure="on_demand"),
            tool(self.memory_search, "memory", "AGENT_STATE", exposure="on_demand"),
            tool(self.memory_list, "memory", "AGENT_STATE", exposure="on_demand"),
        ]

    def tools(self) -> list[Tool]:
        return self._tools

    async def memory_add(
        self,
        context: ToolContext,
        text: str,
        set: Literal["project", "user"] | None = None,
        quote: str = "",
        source: str = "",
    ) -> ToolResult:
        """Remember one lasting fact for later chats. The set `project`, which is the default in a
        repository, is committed to git, so it takes nothing personal; `user` stays on this machine
        and holds in every project. Say where you learned it: `quote` a few exact words of a message
        or result in this chat, or give `source` as "CHAT ADDRESS" in the archive. To change a fact,
        delete it and add another.
        """
        from fieldterm.agent.memory.fact import Fact

        memory = self._chat.open()
        name = set or ("project" if memory.project else "user")
        sources = (await self._source(context, quote, source),)
        fact = Fact(text=text, set=name, sources=sources, from_archive=context.from_archive)
        data: JsonObject = {}
        if name == "project":
            _check_may_change_project(context, memory)
            if context.from_archive:
                fact = Fact(text=text, sources=sources, from_archive=True, only_in=memory.here)
                data["message"] = (
                    "This chat has read the private archive, so the fact is kept on this machine."
                    " The person can move it to the project with /memory share."
                )
        self._chat.has_changed = True
        added = await asyncio.to_thread(memory.add, fact)
        return ToolResult(_describe(context, added) | data, changed=[f"memory {added.id}"])

    async def memory_delete(self, context: ToolContext, id: str) -> ToolResult:
        """Forget a fact that is wrong or out of date."""
        memory = self._chat.open()
        facts = await asyncio.to_thread(lambda: memory.copies_of(memory.find(id)))
        if any(fact.set == "project" for fact in facts):
            _check_may_change_project(context, memory)
        self._chat.has_changed = True
        await asyncio.to_thread(memory.delete, facts)
        ids = [fact.id for fact in facts]
        return ToolResult({"deleted": ids}, changed=[f"memory {fact_id}" for fact_id in ids])

    async def memory_search(self, context: ToolContext, query: str) -> ToolResult:
        """Find remembered facts by words or by meaning. chatlog_read shows what a fact cites."""
        from fieldterm.agent.memory.search import search_facts

        memory = self._chat.open()
        facts = await asyncio.to_thread(lambda: search_facts(memory.facts(), query))
        return ToolResult({"facts": [_describe(context, fact) for fact in facts]})

    async def memory_list(
        self,
        context: ToolContext,
        set: Literal["project", "user"] | None = None,
        page: Annotated[int, Meta(ge=1)] = 1,
    ) -> ToolResult:
        """List the remembered facts, the newest of each set first."""
        everything = await asyncio.to_thread(self._chat.open().facts)
        facts = [fact for fact in reversed(everything) if set in (None, fact.set)]
        shown = facts[(page - 1) * _FACTS_PER_PAGE : page * _FACTS_PER_PAGE]
        data = {"total": len(facts), "facts": [_describe(context, fact) for fact in shown]}
        if page * _FACTS_PER_PAGE < len(facts):
            data["next_page"] = page + 1
        return ToolResult(data)

    async def _source(self, context: ToolContext, quote: str, source: str) -> str:
        from fieldterm.agent.memory import sources

        tree = self._chat.log.tree
        if source.strip():
            own = Chat(tree.info(), tree.nodes())
            if not source.startswith(f"{own.info.id} "):
                context.from_archive = True
            chat, _blocks = await asyncio.to_thread(
                sources.cited_blocks, source, own, self._chat.open_archive
            )
            return f"{chat.info.id} {source.split()[-1]}"
        if quote.strip():
            return sources.source_of_quote(tree, quote)
        return sources.source_of_running_call(tree)


def _check_may_change_project(context: ToolContext, memory: "Memory") -> None:
    """The project's facts are files of the checkout, so the scope and the sandbox hold for them."""
    folder = memory.folder("project").path
    if context.scope is None or folder != Path(context.scope.root, PROJECT_FOLDER):
        raise FieldtermError(f"{folder} is outside the folder that was opened to you.")
    check_path(context.scope, f"{PROJECT_FOLDER}/fact.md", writing=True)


def _describe(context: ToolContext, fact: "Fact") -> JsonObject:
    context.from_archive |= fact.from_archive
    return {"id": fact.id, "set": fact.set, "text": fact.text, "sources": fact.sources[:3]}
