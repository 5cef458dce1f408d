"""Recognising, in every source, where a person stopped the agent or handed it a plan."""

import re

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.tool_text import split_tool_text

_INTERRUPTIONS = (
    "[Request interrupted by user",  # Claude Code
    "The turn was aborted",  # Codex
    "<turn_aborted>",  # Codex
    "Request cancelled",  # Gemini
    "The reply was interrupted",  # Pi and ChatGPT
    "Request was aborted",  # Pi
    "Operation aborted",  # Pi
    "MessageAbortedError",  # OpenCode
    "Interrupted:",  # fieldterm
    "Stopped.",  # fieldterm
)
_REFUSAL = re.compile(
    r"(?:<tool_use_error>|Error: )?"
    r"(?:The user doesn't want to|The user rejected permission|Plan rejected"
    r"|The user rejected this tool call|The user chose to skip the tool call"
    r"|Permission for this tool use was denied|[\w ]{0,20} rejected by user"
    r"|\[Operation Cancelled\]|The person refused this call)"
)
_PLAN_HANDOVER = "Implement the following plan:"
_HANDOVER_FOOTER = "\nIf you need specific details from before exiting plan mode"


def is_interruption(block: Block) -> bool:
    """Whether the block is a program's note that its turn was stopped."""
    return block.kind in ("context", "status") and block.text.startswith(_INTERRUPTIONS)


def is_refused(block: Block) -> bool:
    """Whether the block is a call that the person did not allow."""
    if block.tool is None or not block.tool.failed:
        return False
    _, result = split_tool_text(block)
    return bool(_REFUSAL.match(result))


def handed_over_plan(text: str) -> str:
    """Return the plan in a request that a program wrote to hand it over, or else ""."""
    if not text.startswith(_PLAN_HANDOVER):
        return ""
    return text.removeprefix(_PLAN_HANDOVER).partition(_HANDOVER_FOOTER)[0].strip()
