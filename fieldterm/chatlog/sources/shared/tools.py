"""Helpers for the tool calls of several programs."""

import re

from fieldterm.chatlog.model import Block, Family
from fieldterm.chatlog.tool_text import add_result, call_block

PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
"""Matches a line of an `apply_patch` patch that names a file."""


def families_by_name(tools: dict[Family, str]) -> dict[str, Family]:
    """Return each tool's family, given each family's tool names separated by spaces."""
    return {name: family for family, names in tools.items() for name in names.split()}


def orphan_result_block(name: str, result: str) -> Block:
    """Make a tool block for a result whose call is not in the log."""
    block = call_block(name or "unknown", "other", None)
    add_result(block, result)
    return block
