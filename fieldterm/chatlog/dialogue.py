"""What a tool call says when it is really conversation: a plan, a to-do list or questions."""

from typing import Literal

from msgspec import Struct

Status = Literal["pending", "active", "done", "cancelled"]


class Plan(Struct, frozen=True):
    markdown: str
    verdict: Literal["approved", "rejected", "not approved here", "failed", "unanswered"]
    reason: str = ""
    """Empty if none was given, or if a block that follows already says it."""


class Option(Struct, frozen=True):
    label: str
    description: str = ""
    is_chosen: bool = False


class Question(Struct, frozen=True):
    text: str
    options: tuple[Option, ...] = ()
    answer: str = ""
    """Empty unless it says more than the chosen options, and than the blocks that follow."""


class Questions(Struct, frozen=True):
    questions: tuple[Question, ...]
    verdict: Literal["answered", "declined", "failed", "unanswered"]
    reason: str = ""


class Todo(Struct, frozen=True):
    text: str
    status: Status = "pending"
    id: str = ""
    """Given by programs that change one item at a time."""


class TodoList(Struct, frozen=True):
    items: tuple[Todo, ...]
    is_new: bool = True
    """It has items that it did not have before. Otherwise it only reports progress."""


Dialogue = Plan | Questions | TodoList
STATUS_MARKS: dict[Status, str] = {
    "pending": "[ ]",
    "active": "[>]",
    "done": "[x]",
    "cancelled": "[-]",
}


def dialogue_label(dialogue: Dialogue) -> tuple[str, str]:
    """What it is and how it stands, as in `("plan", "approved")`."""
    if isinstance(dialogue, Plan):
        return "plan", dialogue.verdict
    if isinstance(dialogue, Questions):
        return "question" if len(dialogue.questions) == 1 else "questions", dialogue.verdict
    wanted = [item for item in dialogue.items if item.status != "cancelled"]
    done = sum(item.status == "done" for item in wanted)
    return "to-do", f"{done} of {len(wanted)} done" if dialogue.items else "cleared"


def dialogue_gist(dialogue: Dialogue) -> str:
    """A plan's first line, the questions with their answers, or what is being worked on."""
    if isinstance(dialogue, Plan):
        return dialogue.markdown.strip().partition("\n")[0].lstrip("# ")
    if isinstance(dialogue, Questions):
        return " ".join(map(_question_gist, dialogue.questions))
    return "; ".join(item.text for item in dialogue.items if item.status == "active")


def dialogue_text(dialogue: Dialogue) -> str:
    """As plain text, which for a plan is its Markdown. It is as untrusted as the call."""
    if isinstance(dialogue, TodoList):
        return "\n".join(f"- {STATUS_MARKS[item.status]} {item.text}" for item in dialogue.items)
    if isinstance(dialogue, Plan):
        parts = [dialogue.markdown.strip()]
    else:
        parts = [_question_text(question) for question in dialogue.questions]
    if dialogue.reason:
        parts.append(f"Reason: {dialogue.reason}")
    return "\n\n".join(filter(None, parts))


def _question_gist(question: Question) -> str:
    chosen = ", ".join(option.label for option in question.options if option.is_chosen)
    answer = question.answer or chosen
    if not answer:
        return question.text
    asked = question.text if len(question.text) <= 60 else f"{question.text[:59]}…"
    return f"{asked} → {answer}"


def _question_text(question: Question) -> str:
    lines = [question.text]
    for option in question.options:
        words = ": ".join(filter(None, [option.label, option.description]))
        lines.append(f"- {'(x)' if option.is_chosen else '( )'} {words}")
    if question.answer:
        lines += ["", f"Answer: {question.answer}"]
    return "\n".join(lines)
