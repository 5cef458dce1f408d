"""Tool calls that are really conversation with the user: plans, to-do lists and questions."""

from typing import Literal

from msgspec import Struct

Status = Literal["pending", "active", "done", "cancelled"]


class Plan(Struct, frozen=True):
    """A plan that the agent put up for approval."""

    markdown: str
    verdict: Literal["approved", "rejected", "not approved here", "failed", "unanswered"]
    reason: str = ""
    """Why it was rejected or failed. Empty if unknown, or if a later block already says it."""


class Option(Struct, frozen=True):
    label: str
    description: str = ""
    is_chosen: bool = False


class Question(Struct, frozen=True):
    text: str
    options: tuple[Option, ...] = ()
    answer: str = ""
    """The answer's text, unless the chosen options or later blocks already say all of it."""


class Questions(Struct, frozen=True):
    """The questions that one call asked."""

    questions: tuple[Question, ...]
    verdict: Literal["answered", "declined", "failed", "unanswered"]
    reason: str = ""


class Todo(Struct, frozen=True):
    text: str
    status: Status = "pending"
    id: str = ""
    """Set by programs that change one item at a time."""


class TodoList(Struct, frozen=True):
    items: tuple[Todo, ...]
    is_new: bool = True
    """True if the list has new items, and False if it only reports progress on old ones."""


Dialogue = Plan | Questions | TodoList
STATUS_MARKS: dict[Status, str] = {
    "pending": "[ ]",
    "active": "[>]",
    "done": "[x]",
    "cancelled": "[-]",
}


def dialogue_label(dialogue: Dialogue) -> tuple[str, str]:
    """Return the dialogue's kind and its state, such as `("plan", "approved")`."""
    if isinstance(dialogue, Plan):
        return "plan", dialogue.verdict
    if isinstance(dialogue, Questions):
        noun = "question" if len(dialogue.questions) == 1 else "questions"
        return noun, dialogue.verdict
    if not dialogue.items:
        return "to-do", "cleared"
    statuses = [item.status for item in dialogue.items if item.status != "cancelled"]
    return "to-do", f"{statuses.count('done')} of {len(statuses)} done"


def dialogue_gist(dialogue: Dialogue) -> str:
    """Summarise as a plan's first line, the questions and answers, or the items in progress."""
    if isinstance(dialogue, Plan):
        return dialogue.markdown.strip().partition("\n")[0].lstrip("# ")
    if isinstance(dialogue, Questions):
        return " ".join(map(_question_gist, dialogue.questions))
    return "; ".join(item.text for item in dialogue.items if item.status == "active")


def dialogue_text(dialogue: Dialogue) -> str:
    """Return the whole dialogue as text, or Markdown for a plan. It is untrusted chat text."""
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
    shortened = question.text if len(question.text) <= 60 else f"{question.text[:59]}…"
    return f"{shortened} → {answer}"


def _question_text(question: Question) -> str:
    lines = [question.text]
    for option in question.options:
        description = ": ".join(filter(None, [option.label, option.description]))
        lines.append(f"- {'(x)' if option.is_chosen else '( )'} {description}")
    if question.answer:
        lines += ["", f"Answer: {question.answer}"]
    return "\n".join(lines)
