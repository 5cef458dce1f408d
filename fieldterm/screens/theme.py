"""Turns a theme file's colours into Rich styles for our widgets, and a theme for Textual's."""

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

from fieldterm.theme_files import Palette


class ThemeStyles:
    """The Rich styles of one theme. `colourless` is set when the user has set NO_COLOR."""

    def __init__(self, palette: Palette, colourless: bool = False) -> None:
        self.palette = palette
        self.colourless = colourless
        self.page = Style(color=palette.foreground, bgcolor=palette.background)
        self.bar = Style(color=palette.foreground, bgcolor=palette.surface)
        self.cursor = Style(bgcolor=palette.cursor)
        self.dim_cursor = Style(bgcolor=palette.surface)
        self.band = Style(bgcolor=palette.band)
        self.strong = Style(bold=True)
        self.muted = Style(color=palette.muted)
        self.faint = Style(color=palette.faint, dim=colourless or None)
        self.user = Style(color=palette.user)
        self.reply = Style(color=palette.reply)
        self.lens = Style(color=palette.lens)
        self.code = Style(color=palette.code)
        self.warning = Style(color=palette.warning)
        self.error = Style(color=palette.error)
        # A diff's colours are mixed from the palette's, so that they suit a user's theme too.
        self.added = Style(color=palette.reply, bgcolor=_tint(palette, palette.reply, 0.1))
        self.removed = Style(color=palette.error, bgcolor=_tint(palette, palette.error, 0.1))
        self.added_words = Style(
            color=palette.foreground, bgcolor=_tint(palette, palette.reply, 0.28), bold=True
        )
        self.removed_words = Style(
            color=palette.foreground, bgcolor=_tint(palette, palette.error, 0.28), bold=True
        )
        self.key = self.lens + self.strong
        self.marked_word = Style(color=palette.lens, bold=True)
        # Reversed, so that a match shows without colour too.
        self.match = Style(color=palette.lens, bgcolor=palette.background, reverse=True, bold=True)

    def for_block_kind(self, kind: str) -> Style:
        styles = {
            "user": self.user,
            "queued": self.user,
            "reply": self.reply,
            "summary": self.lens,
            "failure": self.error,
        }
        return styles.get(kind, self.muted)


def _tint(palette: Palette, colour: str, strength: float) -> str:
    return Color.parse(palette.background).blend(Color.parse(colour), strength).hex


def textual_theme(name: str, palette: Palette) -> Theme:
    return Theme(
        name,
        primary=palette.user,
        secondary=palette.reply,
        accent=palette.lens,
        warning=palette.warning,
        error=palette.error,
        success=palette.reply,
        foreground=palette.foreground,
        background=palette.background,
        surface=palette.surface,
        panel=palette.cursor,
        dark=palette.dark,
        variables={
            "text-muted": palette.muted,
            "text-disabled": palette.muted,
            "border-blurred": palette.faint,
            "scrollbar": palette.faint,
            "scrollbar-background": palette.surface,
        },
    )
