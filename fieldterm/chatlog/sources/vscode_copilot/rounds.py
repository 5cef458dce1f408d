"""A finished turn as the model saw it: rounds of text and calls, with arguments and results.

It shares no ids with the response that VS Code showed, so the two are paired by order.
"""

from collections import deque
from typing import Any

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.copilot_cli.tools import record_outcome, tool_block
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.user_answers import user_text_in_result
from fieldterm.chatlog.sources.vscode_copilot.response import Shown, thinking_text
from fieldterm.chatlog.tool_text import add_result, has_result, split_tool_text


def blocks_by_round(
    metadata: dict[str, Any], shown: list[Shown], reading: Reading
) -> list[list[Block]]:
    """Return the blocks of each round, or nothing if no round has a call."""
    rounds = [as_dict(item) for item in as_list(metadata.get("toolCallRounds"))]
    results = as_dict(metadata.get("toolCallResults"))
    calls_by_round = [
        [_call(as_dict(call), results, reading) for call in as_list(item.get("toolCalls"))]
        for item in rounds
    ]
    calls = [call for round_calls in calls_by_round for call in round_calls]
    if not calls:
        return []
    _complete_commands(calls, shown)
    extras = _only_shown(shown, calls, rounds)

    steps = []
    calls_before = 0
    for item, round_calls in zip(rounds, calls_by_round, strict=True):
        blocks = []
        while extras and extras[0][0] <= calls_before:
            blocks.append(extras.popleft()[1])
        if thinking := _thinking(item):
            blocks.append(Block("thinking", thinking))
        if reply := as_text(item.get("response")).strip():
            blocks.append(Block("reply", reply))
        blocks += round_calls
        blocks += [Block("user", text) for text in map(user_text_in_result, round_calls) if text]
        if summary := as_text(item.get("summary")).strip():
            blocks.append(Block("summary", summary))
        steps.append(blocks)
        calls_before += len(round_calls)
    steps[-1] += [block for _, block in extras]
    return steps


def _thinking(item: dict[str, Any]) -> str:
    return thinking_text(as_dict(item.get("thinking")).get("text"))


def _only_shown(
    shown: list[Shown], calls: list[Block], rounds: list[dict[str, Any]]
) -> deque[tuple[int, Block]]:
    """Return the blocks that the rounds lack, each with the number of calls before it."""
    edited = {_file_key(path) for call in calls if call.tool for path in call.tool.changed}
    has_thinking = any(map(_thinking, rounds))
    has_last_reply = not rounds[-1].get("toolCalls")
    has_answers = any(map(user_text_in_result, calls))
    extras: deque[tuple[int, Block]] = deque()
    calls_before = 0
    for role, block in shown:
        if role == "call":
            calls_before += 1
            continue
        if role == "edit" and block.tool:
            is_in_rounds = edited.issuperset(map(_file_key, block.tool.changed))
        elif role == "text":  # A turn that was stopped has no round for its last words.
            is_in_rounds = has_last_reply or calls_before < len(calls)
        elif role == "thinking":
            is_in_rounds = has_thinking
        else:
            is_in_rounds = role == "answer" and has_answers
        if not is_in_rounds:
            extras.append((calls_before, block))
    return extras


def _file_key(path: str) -> str:
    """On Windows the two views spell one path differently."""
    return path.replace("\\", "/").lower()


def _complete_commands(calls: list[Block], shown: list[Shown]) -> None:
    """Give each command the exit status and the output that only the terminal recorded."""
    in_terminal: dict[str, deque[Block]] = {}
    for role, block in shown:
        if role == "call" and (command := _command(block)):
            in_terminal.setdefault(command, deque()).append(block)
    for call in calls:
        if not (runs := in_terminal.get(_command(call))):
            continue
        run = runs.popleft()
        assert call.tool and run.tool
        if run.tool.failed:
            call.tool.failed = True
            call.tool.details = run.tool.details or call.tool.details
            call.tool.cancelled = run.tool.cancelled or call.tool.cancelled
        if has_result(run) and not has_result(call):
            add_result(call, split_tool_text(run)[1])


def _command(block: Block) -> str:
    if block.tool is None or block.tool.name != "run_in_terminal":
        return ""
    return as_text(split_tool_text(block)[0].get("command"))


def _call(call: dict[str, Any], results: dict[str, Any], reading: Reading) -> Block:
    block = tool_block(as_text(call.get("name")), call.get("arguments"))
    result = results.get(as_text(call.get("id")))
    if result is None:
        return block
    texts = []
    for part in map(as_dict, as_list(as_dict(result).get("content"))):
        media_type = as_text(part.get("mimeType"))
        if media_type.startswith("image/"):
            block.images += (image_from_base64(as_text(part.get("data")), media_type, reading),)
        else:
            texts.append(_prompt_text(part.get("value")))
    text = "\n".join(texts).rstrip("\n")
    add_result(block, text)
    record_outcome(block, text)
    return block


def _prompt_text(value: object) -> str:
    """Return a result's text, which may be spread over a tree of prompt elements."""
    pieces = [as_text(value)]
    pending = [as_dict(as_dict(value).get("node"))]
    while pending:
        element = pending.pop()
        if text := as_text(element.get("text")):
            if element.get("lineBreakBefore") and pieces[-1] and not pieces[-1].endswith("\n"):
                pieces.append("\n")
            pieces.append(text)
        pending += map(as_dict, reversed(as_list(element.get("children"))))
    return "".join(pieces)
