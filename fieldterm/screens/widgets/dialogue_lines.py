"""How a plan, a to-do list or a question looks in a transcript."""

from rich.style import Style
from rich.text import Text

from fieldterm.chatlog.dialogue import (
    Dialogue,
    Plan,
    Question,
    Todo,
    TodoList,
    dialogue_gist,
    dialogue_label,
)
from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.markdown import markdown_lines, plain_lines


def dialogue_heading(dialogue: Dialogue, ink: ThemeStyles, with_gist: bool) -> Text:
    name, state = dialogue_label(dialogue)
    if isinstance(dialogue, TodoList):
        heading = Text(f"{name} · {state}", ink.muted)
        if with_gist and (gist := one_line(dialogue_gist(dialogue), 300)):
            heading.append(f" · {gist}")
        return heading
    styles = {"approved": ink.reply, "rejected": ink.warning, "failed": ink.error}
    return Text.assemble(
        (name, ink.reply + ink.strong), (" · ", ink.muted), (state, styles.get(state, ink.muted))
    )


def dialogue_body(dialogue: Dialogue, width: int, ink: ThemeStyles) -> list[Text]:
    if isinstance(dialogue, TodoList):
        return [line for item in dialogue.items for line in _todo_lines(item, width, ink)]
    if isinstance(dialogue, Plan):
        parts = [markdown_lines(escape_controls(dialogue.markdown), width, ink)]
    else:
        parts = [_question_lines(question, width, ink) for question in dialogue.questions]
    if dialogue.reason:
        parts.append(_marked("› ", dialogue.reason, width, ink.user))
    return [line for part in parts if part for line in (Text(), *part)][1:]


def _todo_lines(item: Todo, width: int, ink: ThemeStyles) -> list[Text]:
    mark, style = {
        "pending": ("○ ", Style()),
        "active": ("◐ ", ink.strong),
        "done": ("✓ ", ink.muted),
        "cancelled": ("× ", ink.faint + Style(strike=True)),
    }[item.status]
    return _marked(mark, item.text, width, style)


def _question_lines(question: Question, width: int, ink: ThemeStyles) -> list[Text]:
    lines = plain_lines(escape_controls(question.text), width)
    for option in question.options:
        if option.is_chosen:
            lines += _marked("● ", option.label, width, ink.user + ink.strong)
        else:
            lines += _marked("○ ", option.label, width, Style())
        if option.description:
            lines += _marked("  ", option.description, width, ink.muted)
    if question.answer:
        lines += _marked("› ", question.answer, width, ink.user)
    return lines


def _marked(mark: str, text: str, width: int, style: Style) -> list[Text]:
    """Wrapped, with the lines after the first hanging under its words."""
    lines = plain_lines(escape_controls(text), max(2, width - len(mark)))
    return [
        Text.assemble((mark if number == 0 else " " * len(mark), style), (line.plain, style))
        for number, line in enumerate(lines)
    ]
