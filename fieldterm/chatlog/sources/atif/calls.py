"""Tool calls. ATIF does not say what a tool does or whether a call failed, so we infer both."""

import re
from typing import Any, get_args

from fieldterm.chatlog.model import Block, Family
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.tool_text import call_block

# A tool belongs to the first family that has one of the words in its name.
_FAMILY_WORDS: dict[Family, str] = {
    "notes": "todo todos plan think memory",
    "web": "web browser browse url",
    "agents": "agent subagent delegate",
    "editing": "edit editor write patch replace",
    "computing": "bash shell terminal exec execute run python ipython command",
    "reading": "read view search grep glob find list ls cat",
    "looking": "image screenshot",
}
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_FAILURE_KEYS = ("is_error", "isError", "failed", "error", "exit_code", "returncode")


def tool_block(call: dict[str, Any]) -> Block:
    name = as_text(call.get("function_name")) or "unknown"
    arguments = json_object(as_text(call.get("arguments"))) or call.get("arguments")
    fields, extra = as_dict(arguments), as_dict(call.get("extra"))
    block = call_block(name, _family(name, fields, extra), arguments)
    if tool := block.tool:
        tool.failed = reports_failure(extra)
        path = as_text(fields.get("path")) or as_text(fields.get("file_path"))
        if path and tool.family == "editing" and not tool.failed:
            tool.changed = (path,)
    return block


def _family(name: str, arguments: dict[str, Any], extra: dict[str, Any]) -> Family:
    for stated in get_args(Family):
        if extra.get("family") == stated:
            return stated  # type: ignore[no-any-return]
    if arguments.get("command") == "view":
        return "reading"
    words = {word.lower() for word in _WORD.findall(name)}
    for family, family_words in _FAMILY_WORDS.items():
        if words.intersection(family_words.split()):
            return family
    return "other"


def reports_failure(fields: dict[str, Any]) -> bool:
    return (
        any(fields.get(key) not in (None, False, "", "0", [], {}) for key in _FAILURE_KEYS)
        or fields.get("success") is False
        or fields.get("status") in ("error", "failed")
    )
