"""What the lens viewer's title, column headings and status line say."""

from typing import TYPE_CHECKING

from rich.text import Text

from fieldterm.chatlog.text import format_count, one_line
from fieldterm.lenses.names import split_series
from fieldterm.screens.lenses.levels import Level
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import tabs

if TYPE_CHECKING:
    from fieldterm.screens.lenses.viewer import LensViewer


def column(level: Level, ink: ThemeStyles) -> tuple[Text, Text]:
    style = (ink.lens if level.lens else ink.reply) + ink.strong
    name = Text(f" {level.lens or one_line(level.chat.info.name, 80)}", style)
    if level.stale:
        return name, Text("stale", ink.warning)
    return name, Text(level.summary or format_count(level.chat.info.blocks, "block"), ink.faint)


def title(screen: "LensViewer", ink: ThemeStyles) -> tuple[Text, Text]:
    names = [one_line(level.lens, 16) or "chat" for level in screen.levels]
    first = max(0, min(screen.level - 1, len(names) - 4))
    info = screen.levels[-1].chat.info
    words = f"The chats of {split_series(info.id)[0]}" if info.source == "series" else info.title
    title = Text(one_line(words, 200), ink.strong)
    return title, tabs(names[first : first + 4], screen.level - first, ink, " › ")


def status(screen: "LensViewer", ink: ThemeStyles) -> tuple[Text, Text]:
    level, address, bottom = (
        screen.levels[screen.level],
        screen.transcript.address,
        screen.columns[-1],
    )
    off_head = bottom.chat is not None and bottom.tip != bottom.chat.head
    right = Text.assemble(("abandoned branch" * off_head, ink.warning))
    if (transcript := screen.transcript).rows:
        right.append(f"  {transcript.position}", ink.faint)
    if activity := screen.activity():
        return Text(activity, ink.lens), right
    if level.stale:
        return Text(f"stale: {one_line('; '.join(level.stale), 300)}", ink.warning), right
    if level.lens:
        cited = level.cites.get(address or "", [])
        below = screen.columns[screen.level + 1].rows
        away = sum(below.place_of(address) is None for address in cited)
        words = f"cites {format_count(len(cited), 'block')}" + f", {away} on another branch" * bool(
            away
        )
    else:
        words = "" if screen.transcript.band else f"'{screen.levels[-2].lens}' does not cite this"
    return Text(words, ink.muted), right
