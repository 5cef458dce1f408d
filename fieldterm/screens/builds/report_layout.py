"""Lays out the report on a build or a review: headings, plain text, and old and new values."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from fieldterm.chatlog.text import escape_controls, without_colour_codes
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.markdown import plain_lines
from fieldterm.screens.widgets.page import PageContent
from fieldterm.studies.format import StyledLine


def report_content(lines: Sequence[StyledLine]) -> PageContent:
    def lay_out(width: int, theme: ThemeStyles) -> Iterator[Text]:
        styles = {"heading": theme.strong + theme.user, "old": theme.error, "new": theme.reply}
        for kind, text in lines:
            for line in plain_lines(escape_controls(without_colour_codes(text)), width):
                yield Text.assemble(line, style=styles.get(kind, ""))

    return lay_out
