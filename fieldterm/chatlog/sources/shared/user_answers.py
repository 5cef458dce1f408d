"""Finding what a person typed in a tool's result: an answer, or a reason for rejecting the call.

Every program's form is known here, because a trajectory or a plug-in may carry any of them.
"""

import re
from collections.abc import Callable
from typing import Any

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.tool_text import RESULT_MARK, split_tool_text

_REJECTION = re.compile(
    r"(?:Error: )?The user rejected permission to use this specific tool call"
    r" with the following feedback:"
    r"|The user rejected this tool call\. User feedback:"
    r"|The user doesn't want to proceed with this tool use\.[^\n]{0,300} the user said:"
)
_PLAN_REJECTION = "Plan rejected. User feedback:"
_QUOTED_ANSWERS = "User has answered your questions: "
_SINGLE_ANSWER = re.compile(r"User (?:wrote: |responded: |selected: (?:\d+\. )?)")


def make_answer_node(node: Node) -> Node | None:
    """Make a child node of what the person typed in this node's tool results, if anything.

    It is a node of its own so that its address stays the same when the parent gains blocks.
    """
    texts = dict.fromkeys(text for block in node.blocks if (text := user_text_in_result(block)))
    if not texts:
        return None
    blocks = [Block("user", text) for text in texts]
    return Node(short_id(f"{node.id}:answer"), node.id, blocks, node.time)


def user_text_in_result(block: Block) -> str:
    """Return what the person typed in this block's tool result, or "" if nothing."""
    if block.tool is None:
        return ""
    read_answers = _ANSWER_READERS.get(block.tool.name)
    if not (read_answers or f"{RESULT_MARK}The user " in block.body or block.tool.failed):
        return ""
    arguments, result = split_tool_text(block)
    if rejection := _REJECTION.match(result):
        reason = result[rejection.end() :].strip()
        return "" if reason.startswith("The user wants to clarify") else reason
    answers = read_answers(arguments, result) if read_answers else []
    return "\n".join(filter(None, map(str.strip, answers)))


def _json_answers(arguments: dict[str, Any], result: str) -> list[str]:
    """Read answers in JSON: a string each from Gemini CLI, or choices and notes from Codex."""
    answers = []
    for answer in as_dict(json_object(result).get("answers")).values():
        listed = as_list(as_dict(answer).get("answers")) or [answer]
        answers += [as_text(item).removeprefix("user_note: ") for item in listed]
    return answers


def _text_answers(arguments: dict[str, Any], result: str) -> list[str]:
    """Read the answers that Pi, Claude Code and OpenCode write as a sentence."""
    if prefix := _SINGLE_ANSWER.match(result):
        return [result[prefix.end() :]]
    if not result.startswith(_QUOTED_ANSWERS):
        return []
    # Quotes in an answer are not escaped, so only the questions show where each one begins.
    rest = result.rpartition(". You can now continue")[0]
    answers = []
    for question in reversed(as_list(arguments.get("questions"))):
        question_text = as_text(as_dict(question).get("question"))
        before, found, answer = rest.rpartition(f'"{question_text}"="')
        if found:
            answers.append(answer.removesuffix('"'))
            rest = before.removesuffix(", ")
    return [answer for answer in reversed(answers) if answer != "Unanswered"]


def _json_or_text_answers(arguments: dict[str, Any], result: str) -> list[str]:
    """Gemini CLI and Copilot CLI have a tool of the same name."""
    return _json_answers(arguments, result) or _text_answers(arguments, result)


def _vscode_answers(arguments: dict[str, Any], result: str) -> list[str]:
    answers: list[str] = []
    for answer in map(as_dict, as_dict(json_object(result).get("answers")).values()):
        answers += map(as_text, [*as_list(answer.get("selected")), answer.get("freeText")])
    return answers


def _plan_feedback(arguments: dict[str, Any], result: str) -> list[str]:
    if not result.startswith(_PLAN_REJECTION):
        return []
    return [result.removeprefix(_PLAN_REJECTION).partition("\n\nThe plan is stored at:")[0]]


_ANSWER_READERS: dict[str, Callable[[dict[str, Any], str], list[str]]] = {
    "request_user_input": _json_answers,
    "ask_user": _json_or_text_answers,
    "ask_questions": _vscode_answers,
    "vscode_askQuestions": _vscode_answers,
    "question": _text_answers,
    "AskUserQuestion": _text_answers,
    "exit_plan_mode": _plan_feedback,
}
