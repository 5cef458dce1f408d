"""What the tool calls of several programs have in common."""

import re

from fieldterm.chatlog.model import Block, Family
from fieldterm.chatlog.tool_text import add_result, call_block

PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)


def families_by_name(tools: dict[Family, str]) -> dict[str, Family]:
    """From each family's names, with spaces between them."""
    return {name: family for family, names in tools.items() for name in names.split()}


def stray_result(name: str, result: str) -> Block:
    """For a result whose call is not there."""
    block = call_block(name or "unknown", "other", None)
    add_result(block, result)
    return block
