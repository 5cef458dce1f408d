"""What a person said through a tool: an answer to its question, or why they rejected the call.

Programs file these words in the call's result. The forms are in one place because a trajectory
or a plug-in may carry those of any program.
"""

import re
from collections.abc import Callable
from typing import Any

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.sources.shared.coerce import as_list, as_map, as_text
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.tool_text import RESULT_MARK, split_tool_text

_REJECTION = re.compile(
    r"(?:Error: )?The user rejected permission to use this specific tool call"
    r" with the following feedback:"
    r"|The user doesn't want to proceed with this tool use\.[^\n]{0,300} the user said:"
)
_PLAN_REJECTION = "Plan rejected. User feedback:"
_QUOTED_ANSWERS = "User has answered your questions: "
_ONE_ANSWER = re.compile(r"User (?:wrote: |selected: (?:\d+\. )?)")


def answer_node(node: Node) -> Node | None:
    """A child that holds what was said through the node's calls, if anything was.

    It is a node of its own so that its address stays when the node gains blocks.
    """
    said = dict.fromkeys(words for block in node.blocks if (words := words_in_result(block)))
    if not said:
        return None
    blocks = [Block("user", words) for words in said]
    return Node(short_id(f"{node.id}:answer"), node.id, blocks, node.time)


def words_in_result(block: Block) -> str:
    """Empty unless the block is a call whose result holds a person's words."""
    if block.tool is None:
        return ""
    read_answers = _QUESTION_TOOLS.get(block.tool.name)
    if not (read_answers or f"{RESULT_MARK}The user " in block.body or block.tool.failed):
        return ""
    arguments, result = split_tool_text(block)
    if rejection := _REJECTION.match(result):
        reason = result[rejection.end() :].strip()
        return "" if reason.startswith("The user wants to clarify") else reason
    answers = read_answers(arguments, result) if read_answers else []
    return "\n".join(filter(None, map(str.strip, answers)))


def _json_answers(arguments: dict[str, Any], result: str) -> list[str]:
    """Gemini CLI gives a string for each question, and Codex a list of choices and notes."""
    answers = []
    for answer in as_map(json_object(result).get("answers")).values():
        listed = as_list(as_map(answer).get("answers")) or [answer]
        answers += [as_text(item).removeprefix("user_note: ") for item in listed]
    return answers


def _text_answers(arguments: dict[str, Any], result: str) -> list[str]:
    if opening := _ONE_ANSWER.match(result):
        return [result[opening.end() :]]
    if not result.startswith(_QUOTED_ANSWERS):
        return []
    # Quotes in an answer are not escaped, so only the questions show where each one begins.
    rest, answers = result.rpartition(". You can now continue")[0], []
    for question in reversed(as_list(arguments.get("questions"))):
        before, found, answer = rest.rpartition(f'"{as_text(as_map(question).get("question"))}"="')
        if found:
            answers.append(answer.removesuffix('"'))
            rest = before.removesuffix(", ")
    return [answer for answer in reversed(answers) if answer != "Unanswered"]


def _plan_feedback(arguments: dict[str, Any], result: str) -> list[str]:
    if not result.startswith(_PLAN_REJECTION):
        return []
    return [result.removeprefix(_PLAN_REJECTION).partition("\n\nThe plan is stored at:")[0]]


_QUESTION_TOOLS: dict[str, Callable[[dict[str, Any], str], list[str]]] = {
    "request_user_input": _json_answers,
    "ask_user": _json_answers,
    "question": _text_answers,
    "AskUserQuestion": _text_answers,
    "exit_plan_mode": _plan_feedback,
}
