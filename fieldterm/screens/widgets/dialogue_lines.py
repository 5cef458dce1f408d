"""Formats a plan, a to-do list or a question as lines of a transcript."""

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
from fieldterm.screens.widgets.markdown import Draw, markdown_lines, never_drawn, plain_lines


def dialogue_heading(dialogue: Dialogue, theme: ThemeStyles, with_gist: bool) -> Text:
    name, state = dialogue_label(dialogue)
    if isinstance(dialogue, TodoList):
        heading = Text(f"{name} · {state}", theme.muted)
        gist = one_line(dialogue_gist(dialogue), 300) if with_gist else ""
        if gist:
            heading.append(f" · {gist}")
        return heading
    state_styles = {"approved": theme.reply, "rejected": theme.warning, "failed": theme.error}
    return Text.assemble(
        (name, theme.reply + theme.strong),
        (" · ", theme.muted),
        (state, state_styles.get(state, theme.muted)),
    )


def dialogue_body(
    dialogue: Dialogue, width: int, theme: ThemeStyles, draw: Draw = never_drawn
) -> list[Text]:
    if isinstance(dialogue, TodoList):
        return [line for item in dialogue.items for line in _todo_lines(item, width, theme)]
    if isinstance(dialogue, Plan):
        sections = [markdown_lines(escape_controls(dialogue.markdown), width, theme, draw)]
    else:
        sections = [_question_lines(question, width, theme) for question in dialogue.questions]
    if dialogue.reason:
        sections.append(_bullet_lines("› ", dialogue.reason, width, theme.user))

    lines: list[Text] = []
    for section in sections:
        if lines and section:
            lines.append(Text())
        lines += section
    return lines


def _todo_lines(item: Todo, width: int, theme: ThemeStyles) -> list[Text]:
    bullets = {
        "pending": ("○ ", Style()),
        "active": ("◐ ", theme.strong),
        "done": ("✓ ", theme.muted),
        "cancelled": ("× ", theme.faint + Style(strike=True)),
    }
    bullet, style = bullets[item.status]
    return _bullet_lines(bullet, item.text, width, style)


def _question_lines(question: Question, width: int, theme: ThemeStyles) -> list[Text]:
    lines = plain_lines(escape_controls(question.text), width)
    for option in question.options:
        if option.is_chosen:
            lines += _bullet_lines("● ", option.label, width, theme.user + theme.strong)
        else:
            lines += _bullet_lines("○ ", option.label, width, Style())
        if option.description:
            lines += _bullet_lines("  ", option.description, width, theme.muted)
    if question.answer:
        lines += _bullet_lines("› ", question.answer, width, theme.user)
    return lines


def _bullet_lines(bullet: str, text: str, width: int, style: Style) -> list[Text]:
    """Wrap text after a bullet, with a hanging indent."""
    indent = " " * len(bullet)
    lines = plain_lines(escape_controls(text), max(2, width - len(bullet)))
    return [
        Text.assemble((bullet if number == 0 else indent, style), (line.plain, style))
        for number, line in enumerate(lines)
    ]
