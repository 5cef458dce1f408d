"""Keeps our own instructions from speaking of tools that are off, or are not shown."""

import fnmatch
import re

from fieldterm.agent.templates import prompt_file
from fieldterm.agent.tools.definition import Tool, wire_name
from fieldterm.agent.tools.toolset import ToolSet

_LIST_ITEM = re.compile(r"^- .*(?:\n  .*)*\n?", re.MULTILINE)
_QUOTED_NAME = re.compile(r"`([\w.]+\*?)[`(]")
_TOOLS_BY_PROMPT = {"programs.md": "run_program", "boxes.md": "boxes"}
"""These prompts explain a tool or a namespace, and wait until the model has been shown it."""


def unneeded_prompts(tools: ToolSet) -> set[str]:
    """Return the names of the prompts that explain only tools which the model is not shown."""
    return _TOOLS_BY_PROMPT.keys() - _prompts_for(tools.offered())


def instructions_for(described: list[Tool], tools: ToolSet) -> str:
    """Return the prompts that tools need, if they are about to be shown for the first time."""
    sent = _prompts_for(tools.offered())
    names = [name for name in _prompts_for(described) if name not in sent]
    return "\n".join(without_tools_off(prompt_file(name), tools) for name in names)


def _prompts_for(tools: list[Tool]) -> list[str]:
    shown = {name for tool in tools for name in (tool.wire_name, tool.namespace)}
    return [prompt for prompt, name in _TOOLS_BY_PROMPT.items() if name in shown]


def without_tools_off(text: str, tools: ToolSet) -> str:
    """Drop each item of a list that names, in backticks, a tool or a glob of tools that are off."""
    available = tools.available()

    def is_off(pattern: str) -> bool:
        names = fnmatch.filter(available, wire_name(pattern))
        return bool(names) and all(map(tools.why_off, names))

    def kept(item: re.Match[str]) -> str:
        return "" if any(map(is_off, _QUOTED_NAME.findall(item[0]))) else item[0]

    return _LIST_ITEM.sub(kept, text)
