"""A tool block's text: the call, one argument a line, and then its result.

    Bash
    command: pytest -q
    => 3 passed

Strings are written as they are, not as JSON, so that they can be searched and quoted.
`Tool.layout` holds each value's length (negative for JSON), which gives the arguments back.
"""

from typing import Any

import msgspec

from fieldterm.chatlog.json_values import is_too_deep, to_json
from fieldterm.chatlog.limits import MAX_NESTING
from fieldterm.chatlog.model import Block, Family, Tool

# The mark is ASCII, as one wider character would double the memory of the whole string.
RESULT_MARK = "\n=> "
GIST_LENGTH = 100
_GIST_KEYS = (
    "command", "file_path", "path", "pattern", "query", "url",
    "description", "subject", "prompt", "box", "name", "code",
)  # fmt: skip


def call_block(name: str, family: Family, arguments: Any) -> Block:
    """Make a tool block with no result yet. Arguments that are not an object go under `input`."""
    if not isinstance(arguments, dict):
        arguments = {"input": arguments} if arguments else {}
    lines, layout = [name], []
    for key, value in arguments.items():
        if isinstance(value, str):
            layout.append((key, len(value)))
        else:
            value = to_json(value)
            # A value that is too deep to be walked later, as redaction does, counts as text.
            is_text = len(value) > 2 * MAX_NESTING and is_too_deep(value.encode())
            layout.append((key, len(value) if is_text else -len(value)))
        lines.append(f"{key}: {value}")
    tool = Tool(name, family, gist_of(arguments), layout=tuple(layout))
    return Block("tool", "\n".join(lines), tool)


def add_result(block: Block, result: str) -> None:
    block.body = f"{block.body}{RESULT_MARK}{result}"


def has_result(block: Block) -> bool:
    """Whether a call has a result, even an empty one. Its text is not loaded."""
    assert block.tool
    arguments = sum(len(f"\n{key}: ") + abs(length) for key, length in block.tool.layout)
    return block.size > len(block.tool.name) + arguments


def split_tool_text(block: Block) -> tuple[dict[str, Any], str]:
    """Return a call's arguments and its result. Text with no call in it is all result."""
    text, tool = block.text, block.tool
    if tool is None or not (tool.layout or text.partition("\n")[0] == tool.name):
        return {}, text
    arguments = {}
    end = len(tool.name)
    for key, length in tool.layout:
        start = end + len(f"\n{key}: ")
        end = start + abs(length)
        value = text[start:end]
        arguments[key] = value if length >= 0 else msgspec.json.decode(value)
    return arguments, text[end:].removeprefix(RESULT_MARK)


def gist_of(arguments: dict[str, Any]) -> str:
    """Return the first line of the argument that best says what a call does."""
    for key in _GIST_KEYS:
        if isinstance(value := arguments.get(key), str):
            break
    else:
        value = next((value for value in arguments.values() if isinstance(value, str)), "")
    return shorten_gist(value[: 2 * GIST_LENGTH].strip().partition("\n")[0])


def shorten_gist(line: str) -> str:
    return line if len(line) <= GIST_LENGTH else f"{line[: GIST_LENGTH - 1]}…"
