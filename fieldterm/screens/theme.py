"""A theme file's colours, as Rich styles for what we draw and as a theme for Textual's widgets."""

from rich.style import Style
from textual.theme import Theme

from fieldterm.theme_files import Palette


class ThemeStyles:
    def __init__(self, palette: Palette, colourless: bool = False) -> None:
        self.palette = palette
        self.colourless = colourless
        self.page = Style(color=palette.foreground, bgcolor=palette.background)
        self.bar = Style(color=palette.foreground, bgcolor=palette.surface)
        self.cursor = Style(bgcolor=palette.cursor)
        self.resting_cursor = Style(bgcolor=palette.surface)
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
        # Reversed, so that a match shows without colour too.
        self.match = Style(color=palette.lens, bgcolor=palette.background, reverse=True, bold=True)

    def of_kind(self, kind: str) -> Style:
        styles = {
            "user": self.user,
            "queued": self.user,
            "reply": self.reply,
            "summary": self.lens,
            "failure": self.error,
        }
        return styles.get(kind, self.muted)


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
