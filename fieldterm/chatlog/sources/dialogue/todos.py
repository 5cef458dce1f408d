"""Calls that keep a to-do list: some give the whole list, and some change one item."""

import re
from typing import Any

from msgspec import Struct

from fieldterm.chatlog.dialogue import Status, Todo
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.tool_text import split_tool_text

Items = tuple[Todo, ...]

# The argument that holds the list, by tool.
_LIST_ARGUMENTS = {
    "TodoWrite": "todos",  # Claude Code
    "update_plan": "plan",  # Codex
    "write_todos": "todos",  # Gemini
    "todowrite": "todos",  # OpenCode
    "manage_todo_list": "todoList",  # Copilot in VS Code
    "todo_write": "todos",  # Pi's extensions
}
_TOOLS = frozenset({*_LIST_ARGUMENTS, "TaskCreate", "TaskUpdate", "todo", "checklist"})
_STATUSES: dict[str, Status] = {
    "pending": "pending",
    "in_progress": "active",
    "in-progress": "active",
    "completed": "done",
    "cancelled": "cancelled",
    "deleted": "cancelled",
}
_NUMBER = re.compile(r"#(\w+)")
_CHECKED_LINE = re.compile(r"^- \[([ x])\] (.*)", re.MULTILINE)


class Change(Struct, frozen=True):
    """A change to one item, which is added if it is new. Empty fields are left as they were."""

    id: str
    text: str = ""
    status: Status | None = None


def changes_list(block: Block) -> bool:
    return block.tool is not None and block.tool.name in _TOOLS and not block.tool.failed


def read(block: Block) -> Items | Change | None:
    """Return the whole list or the one change that a call gives, or None if it gives neither."""
    assert block.tool
    name = block.tool.name
    arguments, result = split_tool_text(block)
    if name in _LIST_ARGUMENTS:
        return _whole_list(arguments.get(_LIST_ARGUMENTS[name]))
    if name == "checklist":  # fieldterm's own tool. Only its result has the whole list.
        lines = _CHECKED_LINE.findall(as_text(json_object(result).get("checklist")))
        return (
            tuple(Todo(text, "done" if tick == "x" else "pending") for tick, text in lines) or None
        )
    if name == "todo":
        return _pi_change(arguments, result)
    subject, status = as_text(arguments.get("subject")), as_text(arguments.get("status"))
    if name == "TaskCreate":  # Claude Code, like TaskUpdate below.
        return Change(_number_in(result) or subject, subject, "pending") if subject else None
    task = arguments.get("taskId")
    return Change(str(task), subject, _STATUSES.get(status)) if task else None


def apply(items: Items, change: Change) -> Items:
    by_id = {item.id or item.text: item for item in items}
    old = by_id.get(change.id, Todo(f"#{change.id}"))
    by_id[change.id] = Todo(change.text or old.text, change.status or old.status, change.id)
    return tuple(by_id.values())


def _whole_list(listed: object) -> Items | None:
    if not isinstance(listed, list):
        return None
    items = []
    for entry in map(as_dict, listed):
        text = as_text(entry.get("content") or entry.get("step") or entry.get("title"))
        text = text or as_text(entry.get("description"))
        if not text:
            return None
        items.append(Todo(text, _STATUSES.get(as_text(entry.get("status")), "pending")))
    return tuple(items)


def _pi_change(arguments: dict[str, Any], result: str) -> Items | Change | None:
    action, number = arguments.get("action"), _number_in(result)
    if action == "clear":
        return ()
    if action == "add" and number:
        return Change(number, as_text(arguments.get("text")), "pending")
    if action == "toggle" and number and result.endswith("completed"):
        return Change(number, status="pending" if result.endswith("uncompleted") else "done")
    return None


def _number_in(result: str) -> str:
    found = _NUMBER.search(result)
    return found[1] if found else ""
