"""The tools that start and follow sub-agents. The model reads their docstrings."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta, Struct

from fieldterm.agent.children.registry import Children
from fieldterm.agent.templates import prompt_from
from fieldterm.agent.tools.definition import (
    JsonObject,
    Tool,
    ToolCancelledError,
    ToolContext,
    ToolResult,
    tool,
)
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError, describe

if TYPE_CHECKING:
    from fieldterm.agent.children.agent_types import AgentTypes
    from fieldterm.agent.children.child import Child

MAX_TASKS = 128
_Text = Annotated[str, Meta(min_length=1)]


class Task(Struct, forbid_unknown_fields=True):
    task: _Text
    type: str = "task"
    title: str = ""
    schema: dict[str, Any] = {}


class TaskTools:
    def __init__(self, children: Children, tree: LogTree) -> None:
        self._children = children
        self._tree = tree

    @cached_property
    def tools(self) -> list[Tool]:
        others = (self.task_status, self.task_observe, self.task_send, self.task_cancel)
        return [
            # A round's summary counts each call of this family as a sub-agent.
            tool(self.task, "tasks", "AGENT_STATE", exposure="on_demand", family="agents"),
            *(tool(function, "tasks", "AGENT_STATE", exposure="on_demand") for function in others),
        ]

    async def task(
        self,
        caller: ToolContext,
        /,
        tasks: Annotated[list[Task], Meta(min_length=1, max_length=MAX_TASKS)],
        context: str = "",
        background: bool = False,
    ) -> ToolResult:
        """Run sub-agents in parallel, one for each task, and get their reports. They do not see
        this chat, so put what they all need in context. type: task (any work), explore, review or
        plan (these change nothing), or one that task_status lists. schema: a JSON Schema for the
        report. With background, this returns at once and each report arrives as a message.
        """
        types = await asyncio.to_thread(self._children.parent.agent_types)
        items: list[Child | JsonObject] = []
        started: list[Child] = []
        try:
            for task in msgspec.convert(tasks, list[Task]):
                try:
                    child = await self._start(task, context, types, caller)
                except (FieldtermError, OSError) as error:
                    items.append({"state": "failed", "error": describe(error)})
                    continue
                child.is_awaited = True
                items.append(child)
                started.append(child)
            if running := [child.task for child in started if child.task and not background]:
                await _wait_for(running, caller)
        except asyncio.CancelledError:
            await asyncio.gather(*(child.cancel() for child in started))
            data = {"error": True, "message": "Stopped."} | _report(items, caller)
            raise ToolCancelledError(ToolResult(data, cancelled="stopped")) from None
        finally:
            for child in started:
                child.is_awaited = False
        return ToolResult(_report(items, caller))

    async def task_status(self, context: ToolContext) -> ToolResult:
        """List this chat's sub-agents, and the types that task can start."""
        from fieldterm.agent.children.remote import remote_types

        children = self._children.all()
        context.from_archive |= any(child.record.from_archive for child in children)
        shown = ("id", "type", "title", "state", "activity", "rounds", "tokens", "problem")
        infos = [msgspec.to_builtins(child.info()) for child in children]
        types = await asyncio.to_thread(self._children.parent.agent_types)
        data: JsonObject = {
            "sub_agents": [{key: info[key] for key in shown if key in info} for info in infos],
            "types": {each.name: each.description for each in types.by_name.values()},
        }
        data["types"] |= remote_types()
        if types.problems:
            data["unreadable_types"] = types.problems
        return ToolResult(data)

    async def task_observe(
        self, context: ToolContext, id: str, offset: Annotated[int, Meta(ge=0)] = 0
    ) -> ToolResult:
        """Read a sub-agent's report from the character at offset, or else its latest steps."""
        child = self._children.find(id)
        context.from_archive |= child.record.from_archive
        data = child.result(offset)
        if "output" not in data:
            data["latest_steps"] = child.latest_steps(context)
        return ToolResult(data)

    async def task_send(self, context: ToolContext, id: str, text: _Text) -> ToolResult:
        """Steer a running sub-agent, or wake one that has ended, with all that it knew. Its report
        arrives as a message.
        """
        child = self._children.find(id)
        await child.approve(text, context)
        child.send(text, "parent", context.from_archive)
        child.record = msgspec.structs.replace(child.record, node=self._tree.head or "")
        return ToolResult({"id": id, "state": child.record.state})

    async def task_cancel(self, context: ToolContext, id: str) -> ToolResult:
        """Stop a sub-agent and its commands. The edits that it has made stay."""
        child = self._children.find(id)
        await child.cancel()
        return ToolResult({"id": id, "state": child.record.state})

    async def run_skill(self, name: str, text: str, context: ToolContext) -> str:
        """Run a skill with `context: fork` as a child, and return its report."""
        types = await asyncio.to_thread(self._children.parent.agent_types)
        child = await self._start(Task(text, title=f"skill {name}"), "", types, context)
        assert child.task
        child.is_awaited = True
        try:
            await asyncio.wait([child.task])
        except asyncio.CancelledError:
            await child.cancel()
            raise
        finally:
            child.is_awaited = False
        context.from_archive |= child.record.from_archive
        if child.record.state != "done":
            raise FieldtermError(f"The skill's sub-agent did not finish. {child.record.problem}")
        result = child.result()
        return "\n".join(result[key] for key in ("output", "more") if key in result)

    async def _start(
        self, task: Task, shared: str, types: "AgentTypes", context: ToolContext
    ) -> "Child":
        from fieldterm.agent.children.output import check_schema
        from fieldterm.agent.children.remote import open_remote

        request = prompt_from("children.md", "request", context=shared, task=task.task).strip()
        if request.startswith("/"):  # A model must not invoke a skill as the person would.
            request = f"Context: {request}"
        if task.schema:
            check_schema(task.schema)
            schema = msgspec.json.encode(task.schema).decode()
            request += "\n\n" + prompt_from("children.md", "schema", schema=schema)
        title = task.title or task.task
        if remote := open_remote(task.type):
            await remote.approve(request, context)
            child = self._children.create(remote, task.type, title, task.schema, context)
        else:
            agent_type = types.find(task.type)
            child = self._children.create(agent_type, agent_type.name, title, task.schema, context)
        child.start(request)
        return child


async def _wait_for(running: list[asyncio.Task[None]], context: ToolContext) -> None:
    """Return when all have ended, or when a message for the parent arrives."""
    waiting = asyncio.create_task(asyncio.wait(running))
    try:
        await context.steering.interrupts(waiting)
    finally:
        waiting.cancel()


def _report(items: "list[Child | JsonObject]", context: ToolContext) -> JsonObject:
    children = [item for item in items if not isinstance(item, dict)]
    context.from_archive |= any(child.record.from_archive for child in children)
    data: JsonObject = {
        "results": [item if isinstance(item, dict) else item.result() for item in items]
    }
    if any(child.is_working for child in children):
        data["message"] = prompt_from("children.md", "in_background")
    return data
