"""What ATIF leaves to each producer: what sort of tool a name is, and whether a call failed."""

import re
from typing import Any, get_args

from fieldterm.chatlog.model import Block, Family
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.tool_text import call_block

# By the words in a name; the first family that has one of them wins.
_WORDS: dict[Family, str] = {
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
    name, arguments = as_text(call.get("function_name")) or "unknown", call.get("arguments")
    arguments = json_object(as_text(arguments)) or arguments
    given = as_dict(arguments)
    block = call_block(name, _family(name, given, as_dict(call.get("extra"))), arguments)
    if tool := block.tool:
        tool.failed = says_failed(as_dict(call.get("extra")))
        path = as_text(given.get("path")) or as_text(given.get("file_path"))
        tool.changed = (path,) if path and tool.family == "editing" and not tool.failed else ()
    return block


def _family(name: str, arguments: dict[str, Any], extra: dict[str, Any]) -> Family:
    for stated in get_args(Family):
        if extra.get("family") == stated:
            return stated  # type: ignore[no-any-return]
    if arguments.get("command") == "view":
        return "reading"
    words = {word.lower() for word in _WORD.findall(name)}
    return next((family for family, known in _WORDS.items() if words & {*known.split()}), "other")


def says_failed(fields: dict[str, Any]) -> bool:
    return (
        any(fields.get(key) not in (None, False, "", "0", [], {}) for key in _FAILURE_KEYS)
        or fields.get("success") is False
        or fields.get("status") in ("error", "failed")
    )
