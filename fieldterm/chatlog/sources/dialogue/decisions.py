"""Calls that leave a decision to the person: a plan to approve, or questions to answer."""

from collections.abc import Sequence
from typing import Any

from fieldterm.chatlog.dialogue import Option, Plan, Question, Questions
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.tool_text import split_tool_text

_PLAN_TOOLS = (
    "ExitPlanMode",  # Claude Code
    "exit_plan_mode",  # Gemini, and early Claude Code
    "plan_exit",  # OpenCode
)
_QUESTION_TOOLS = (
    "AskUserQuestion",  # Claude Code
    "request_user_input",  # Codex
    "ask_user",  # Gemini and fieldterm
    "question",  # OpenCode and Pi
)
TOOLS = frozenset({*_PLAN_TOOLS, *_QUESTION_TOOLS})

_APPROVALS = ("User has approved", "User approved", "Plan approved")
_REFUSALS = (
    "The user doesn't want",
    "Plan rejected",
    "User dismissed",
    "The user dismissed",
    "User declined",
    "User cancelled",
    "[Operation Cancelled]",
)
# Claude Code logs a plan as refused when the person accepts it with a cleared context.
_ACCEPTED_IN_NEW_CONTEXT = "Implement the following plan:"


def read(block: Block, following: Sequence[Block]) -> Plan | Questions | None:
    """Read a call of one of TOOLS. The blocks that follow it may hold the answer."""
    assert block.tool
    arguments, result = split_tool_text(block)
    if block.tool.name in _PLAN_TOOLS:
        return _plan(arguments, result, block.failed, following)
    return _questions(arguments, result, block.failed, following)


def _plan(arguments: dict[str, Any], result: str, failed: bool, following: Sequence[Block]) -> Plan:
    markdown = as_text(arguments.get("plan"))
    path = as_text(arguments.get("plan_path") or arguments.get("plan_filename"))
    if path and not markdown:
        markdown = f"The plan is in `{path}`."
    if result.startswith(_APPROVALS):  # The person may have edited it before approving.
        approved = result.partition("\n## Approved Plan")[2].partition("\n")[2]
        return Plan(approved or markdown, "approved")
    if not result.startswith(_REFUSALS):
        return Plan(markdown, "failed" if failed else "unanswered", result)
    if reason := _reason(result):
        return Plan(markdown, "rejected", _unless_repeated(reason, following))
    requests = [block for block in following if block.kind in ("user", "context", "summary")]
    if any(block.text.startswith(_ACCEPTED_IN_NEW_CONTEXT) for block in requests):
        return Plan(markdown, "approved")
    # If the log ends here, the plan may have been accepted into a new session.
    chat_continues = any(block.kind in ("user", "reply", "tool") for block in following)
    return Plan(markdown, "rejected" if chat_continues else "not approved here")


def _questions(
    arguments: dict[str, Any], result: str, failed: bool, following: Sequence[Block]
) -> Questions | None:
    entries = [as_dict(entry) for entry in as_list(arguments.get("questions"))] or [arguments]
    if not all(as_text(entry.get("question")) for entry in entries):
        return None
    answers = _answers(entries, result, following)
    questions = tuple(
        _question(entry, answer, following) for entry, answer in zip(entries, answers, strict=True)
    )
    if any(answers):
        return Questions(questions, "answered")
    if result.startswith(_REFUSALS):
        return Questions(questions, "declined", _unless_repeated(_reason(result), following))
    if failed:
        return Questions(questions, "failed", result)
    if result and not json_object(result):  # An answer in a form that we do not know.
        return Questions(questions, "answered", _unless_repeated(result, following))
    return Questions(questions, "unanswered")


def _question(entry: dict[str, Any], answer: str, following: Sequence[Block]) -> Question:
    offered = []
    for option in as_list(entry.get("options") or entry.get("choices")):
        label = as_text(option) or as_text(as_dict(option).get("label"))
        offered.append((label, as_text(as_dict(option).get("description"))))
    # Several choices are joined by commas, and words that the person added come last.
    chosen = set()
    rest = f"{answer}, "
    labels = sorted((label for label, _ in offered if label), key=len, reverse=True)
    while label := next((label for label in labels if rest.startswith(f"{label}, ")), ""):
        chosen.add(label)
        labels.remove(label)
        rest = rest.removeprefix(f"{label}, ")
    if rest and not (entry.get("multiSelect") or entry.get("multiple")):
        chosen.clear()  # "Yes, but…" is not the option "Yes".
    options = tuple(Option(label, description, label in chosen) for label, description in offered)
    own_words = _unless_repeated(answer, following) if rest else ""
    return Question(entry["question"], options, own_words)


def _answers(entries: list[dict[str, Any]], result: str, following: Sequence[Block]) -> list[str]:
    """Return the answer to each question, or "" where there is none."""
    fields = json_object(result)
    if fields.get("asked"):  # fieldterm's own tool ends the turn, and the next request answers it.
        request = next((block.text for block in following if block.kind == "user"), "")
        return [request] * len(entries)
    if by_key := as_dict(fields.get("answers")):  # Codex keys them by id, and Gemini by position.
        answers = []
        for position, entry in enumerate(entries):
            given = by_key.get(as_text(entry.get("id"))) or by_key.get(str(position))
            choices = as_list(as_dict(given).get("answers"))
            answers.append(as_text(given) or ", ".join(map(as_text, choices)))
        return answers
    if result.startswith(("User selected: ", "User wrote: ", "User responded: ")):  # Pi, Copilot
        prefix, _, answer = result.partition(": ")
        number, _, label = answer.partition(". ")
        if prefix == "User selected" and number.isdigit():
            answer = label
        return [answer] * len(entries)
    return _quoted_answers([entry["question"] for entry in entries], result)


def _quoted_answers(questions: list[str], result: str) -> list[str]:
    """Read `"question"="answer", …`, which Claude Code and OpenCode write with no escaping."""
    rest = result.rpartition(". You can now continue")[0] or result
    answers = []
    for question in reversed(questions):
        before, found, after = rest.rpartition(f'"{question}"="')
        answer = ""
        if found:
            answer = after.rstrip(", ").removesuffix('"')
            rest = before
        answers.append("" if answer == "Unanswered" else answer)
    return answers[::-1]


def _reason(result: str) -> str:
    """Return the person's own words in a refusal."""
    if result.startswith("Plan rejected"):
        return result.partition("User feedback: ")[2].partition("\n\nThe plan is stored")[0]
    reason = result.partition("the user said:\n")[2].strip()
    return "" if reason.startswith("The user wants to clarify") else reason


def _unless_repeated(text: str, following: Sequence[Block]) -> str:
    """Return the text, or "" if a following request has it, so that it is shown only once."""
    is_repeated = any(block.kind == "user" and text in block.text for block in following)
    return "" if is_repeated else text
