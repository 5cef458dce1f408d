"""Text that the blame and why screens share."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.text import Text

from fieldterm.chatlog.text import one_line
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import CONSOLE
from fieldterm.screens.widgets.people import speaker_name

SHORT_HASH = 7
_MAX_REQUEST_WIDTH = 110


def request_lines(
    request: str | None, person: str | None, width: int, height: int, theme: ThemeStyles
) -> Iterator[Text]:
    """As much of the person's request as fits."""
    if not request:
        yield Text("The chat has no request before this.", theme.muted)
        return
    speaker = f"{speaker_name(person)}  "
    text_width = max(2, min(width, _MAX_REQUEST_WIDTH) - cell_len(speaker))
    text = Text(one_line(request, max(2, text_width * (height + 1))))
    lines = text.wrap(CONSOLE, text_width, overflow="fold")
    for index, line in enumerate(lines[:height]):
        if index == height - 1 and len(lines) > height:
            line.rstrip()
            line.truncate(text_width - 1)
            line.append("…")
        label = speaker if index == 0 else " " * cell_len(speaker)
        yield Text.assemble((label, theme.user), line)
