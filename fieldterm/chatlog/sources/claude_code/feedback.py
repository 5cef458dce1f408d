"""Finding what a person typed in a tool's result: a reason for refusing a call, or an answer."""

import re

from fieldterm.chatlog.sources.claude_code.records import Record
from fieldterm.chatlog.sources.claude_code.user_text import typed_text
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text

_REFUSAL = re.compile(
    r"(?:<tool_use_error>|Error: )?"
    r"(?:The user doesn't want to|Permission for this tool use was denied)"
    r"[^\n]{0,400}?(?:[Tt]he user said:|the following reason for the rejection:)"
)
_PROGRAM_REASONS = (
    "The user wants to clarify",
    "The user has indicated they have provided enough answers",
)
_ANSWER_OPENINGS = ("User has answered your question", "Your questions have been answered")
_QUOTED_ANSWER = re.compile(r'"="(.*?)"(?=, "|\. You can now continue|\.?\Z)', re.DOTALL)
_ANSWER_SO_FAR = re.compile(r"^ +Answer: (.+)$", re.MULTILINE)


def feedback_in(result: str, failed: bool, tool_name: str, record: Record) -> str:
    """Return the person's own words in a result, or ""."""
    if failed:
        return _reason_for_refusal(result)
    if tool_name == "AskUserQuestion" or (
        tool_name == "unknown" and result.startswith(_ANSWER_OPENINGS)
    ):
        return "\n".join(_answers(result, record))
    return ""


def _reason_for_refusal(result: str) -> str:
    refusal = _REFUSAL.match(result)
    if not refusal:
        return ""
    reason = result[refusal.end() :].removesuffix("</tool_use_error>").strip()
    if reason.startswith(_PROGRAM_REASONS):
        # The person left the questions, perhaps after answering some.
        return "\n".join(_ANSWER_SO_FAR.findall(reason))
    return typed_text(reason)


def _answers(result: str, record: Record) -> list[str]:
    details = record.result_details
    notes = as_dict(details.get("annotations"))
    answers = []
    for question, answer in as_dict(details.get("answers")).items():
        choices = answer if isinstance(answer, list) else [answer]
        answers.append(", ".join(as_text(choice) for choice in choices))
        answers.append(as_text(as_dict(notes.get(question)).get("notes")))
    if not answers and result.startswith(_ANSWER_OPENINGS):
        answers = _QUOTED_ANSWER.findall(result)
    return [answer.strip() for answer in answers if answer.strip()]
