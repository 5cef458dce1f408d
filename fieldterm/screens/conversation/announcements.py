"""The few words that are spoken for an approval, a question, a failure, and work in progress."""

import re
from pathlib import PurePosixPath

from fieldterm.agent.types import Approval
from fieldterm.chatlog.model import Family
from fieldterm.chatlog.text import format_count, one_line

NEEDS_KEY = "This one needs a key. Type y to approve it, or say no."
LASTING_NEEDS_KEY = "An answer for this folder needs a key. Type the letter A, or say yes or no."
_MAX_DETAIL_WORDS = 12
_MAX_NAMES = 3
_PROGRESS: dict[Family, str] = {
    "reading": "Still reading.",
    "looking": "Still looking.",
    "editing": "Still editing.",
    "computing": "Still running code.",
    "builds": "Still building.",
    "web": "Still searching the web.",
}


def approval_request(approval: Approval) -> str:
    question = one_line(approval.question, 200)
    if approval.secret:
        return f"{question}. Type it, and do not say it."
    closing = NEEDS_KEY if approval.is_critical else "Yes or no?"
    return " ".join(filter(None, [question, _subject(approval), closing]))


def question_with_options(text: str) -> str:
    """A list's numbers are not usually spoken, but these are what the person answers with."""
    return re.sub(r"(?m)^(\d+)\. (.*?)\.?$", r"\nOption \1: \2.", text)


def failure(text: str) -> str:
    first_sentence = re.split(r"(?<=[.!?])\s", one_line(text, 200))[0]
    return f"The turn did not finish. {first_sentence}"


def progress(family: Family) -> str:
    return _PROGRESS.get(family, "Still working.")


def _subject(approval: Approval) -> str:
    """Say what would run or change. If any of it is left out, say so."""
    if approval.diffs:
        names = [_plain(PurePosixPath(diff.path).name) for diff in approval.diffs]
        if len(names) > _MAX_NAMES:
            return f"It has edits to {len(names)} files or boxes, which are on the screen."
        return f"It has edits to {' and '.join(names)}."
    detail = approval.detail.strip()
    words = _plain(detail).split()
    if len(words) <= _MAX_DETAIL_WORDS:
        return f"{' '.join(words)}." if words else ""
    if "\n" in detail and not detail.startswith("command:"):
        return f"The screen shows its {format_count(len(detail.splitlines()), 'line')}."
    return f"{' '.join(words[:_MAX_DETAIL_WORDS])}, and more that is on the screen."


def _plain(text: str) -> str:
    """Keep only the words, so that no part of a command is skipped as Markdown or as a path."""
    return " ".join(re.findall(r"[^\W_]+", text))
