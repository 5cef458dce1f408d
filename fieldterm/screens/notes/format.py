"""Formats review notes for the inbox."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.style import Style
from rich.text import Text

from fieldterm.chatlog.text import escape_controls, format_count, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.engine.protocol import NoteEntry, NoteTarget, NoteView
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import left_and_right
from fieldterm.screens.widgets.markdown import plain_lines

_MARKS = {"note": "•", "error": "✗", "warning": "!", "question": "?"}
_VERBS = {"reply": "replied", "resolve": "resolved it", "reopen": "reopened it"}
_REPORT_VERBS = {
    "note": "wrote",
    "error": "found an error",
    "warning": "warned",
    "question": "asked",
}


class DrawnPictures(NamedTuple):
    lines_by_hash: Mapping[str, Sequence[Text]]
    hint: str
    """What follows a caption, to name the key that opens the pictures."""


def note_row(view: NoteView, width: int, theme: ThemeStyles) -> list[Text]:
    note = view.note
    kind = note.report.kind
    mark = (_MARKS[kind], {"error": theme.error, "warning": theme.warning}.get(kind, theme.user))
    text_style = Style()
    if note.state == "resolved":
        mark = ("✓", theme.muted)
        text_style = theme.muted
    left = Text.assemble(
        mark, (f" {note.id:>2}  ", theme.muted), (one_line(note.report.text, width), text_style)
    )
    right = Text(one_line(_place(view), width // 3), theme.muted)
    right.append(" *" if view.is_outdated else "  ", theme.warning)
    return [left_and_right(left, right, width)]


def note_lines(
    view: NoteView,
    warnings: Sequence[str],
    pictures: DrawnPictures,
    width: int,
    theme: ThemeStyles,
) -> Iterator[Text]:
    if view.current_revision == "gone":
        warnings = ["What it is about no longer exists.", *warnings]
    elif view.is_outdated:
        warnings = [f"* {view.name} has changed since this note was made.", *warnings]
    for warning in warnings:
        yield from _wrapped(warning, width, theme.warning)
    for number, entry in enumerate(view.note.history):
        if number or warnings:
            yield Text()
        yield from _entry_lines(entry, pictures, width, theme)


def _place(view: NoteView) -> str:
    target = view.note.target
    if target.subject == "picture":
        return f"▣ {view.name}"
    line = view.current_line or target.first_line
    return f"{view.name}:{line}" if line else view.name


def _entry_lines(
    entry: NoteEntry, pictures: DrawnPictures, width: int, theme: ThemeStyles
) -> Iterator[Text]:
    verb = _VERBS.get(entry.action) or _REPORT_VERBS[entry.kind]
    style = theme.reply if entry.who == "agent" else theme.user
    heading = Text.assemble((one_line(entry.who, 30), style + theme.strong), f" {verb}")
    when = Text(local_time(entry.time, "%Y-%m-%d %H:%M"), theme.muted)
    yield left_and_right(heading, when, width)
    if entry.target:
        yield from _target_lines(entry.target, pictures, width, theme)
    if entry.text:
        yield from _wrapped(entry.text, width, Style())
    for label, text in (("Consequence", entry.consequence), ("Wanted", entry.wanted)):
        if text:
            lines = list(_wrapped(f"{label}: {text}", width, Style()))
            lines[0].stylize(theme.muted, 0, len(label) + 1)
            yield from lines


def _target_lines(
    target: NoteTarget, pictures: DrawnPictures, width: int, theme: ThemeStyles
) -> Iterator[Text]:
    if target.first_line:
        for number, line in enumerate(target.excerpt.split("\n"), target.first_line):
            code = escape_controls(line.expandtabs(4)[:width])
            yield Text.assemble((f"{number:>3} │ ", theme.faint), (code, theme.code))
    if target.pictures:
        count = format_count(len(target.pictures), "picture")
        yield Text(f"▣ {count} from that time{pictures.hint}", theme.muted)
        for picture in target.pictures:
            yield from pictures.lines_by_hash.get(picture, ())


def _wrapped(text: str, width: int, style: Style) -> Iterator[Text]:
    for line in plain_lines(escape_controls(text), width):
        line.stylize(style)
        yield line
