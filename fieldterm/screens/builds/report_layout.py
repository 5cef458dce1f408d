"""The engine's lines about a build or a review, as a page: headings, plain text, differences."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from fieldterm.chatlog.text import escape_controls, without_colour_codes
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.markdown import plain_lines
from fieldterm.screens.widgets.page import LayOut
from fieldterm.studies.format import StyledLine


def sheet(lines: Sequence[StyledLine]) -> LayOut:
    def lay_out(width: int, ink: ThemeStyles) -> Iterator[Text]:
        styles = {"heading": ink.strong + ink.user, "old": ink.error, "new": ink.reply}
        for kind, text in lines:
            for line in plain_lines(escape_controls(without_colour_codes(text)), width) or [Text()]:
                yield Text.assemble(line, style=styles.get(kind, ""))

    return lay_out
