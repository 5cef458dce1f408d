"""Formats a box's error: the user's own lines first, then the message, then the whole traceback."""

import re

from rich.style import Style
from rich.text import Text

from fieldterm.chatlog.text import escape_controls, one_line, without_colour_codes
from fieldterm.engine.protocol import BoxFrame, Failure
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.markdown import plain_lines

_MAX_CODE_CHARS = 200
_LIBRARY_FOLDER = re.compile(r'(?<=File ")[^"\n]*/(?:site-packages|lib/python3[\d.]+)/')


def error_lines(failure: Failure, traceback: str, width: int, theme: ThemeStyles) -> list[Text]:
    lines: list[Text] = []

    def add(text: str, style: Style) -> None:
        for line in plain_lines(escape_controls(without_colour_codes(text)), width):
            line.stylize(style)
            lines.append(line)

    for frame in failure.frames:
        add(f"▸ {frame_label(frame)}: {one_line(frame.code, _MAX_CODE_CHARS)}", theme.code)
    add(failure.message, theme.error)
    if failure.hint:
        add(failure.hint, theme.lens)
    if failure.package:
        add(f"`%pip install {failure.package}` in a box gets it.", theme.lens)
    if failure.has_more:
        if failure.hint:  # The text ends with the hint, for those who see only the text.
            traceback = traceback.rpartition(failure.hint)[0] or traceback
        traceback = _LIBRARY_FOLDER.sub("…/", traceback)
        add(f"\n{traceback.rstrip()}", theme.muted)
    return lines


def frame_label(frame: BoxFrame) -> str:
    return f"{one_line(frame.box_name, 40)}, line {frame.line}"
