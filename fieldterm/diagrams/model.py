"""What is asked of the drawing process, and what it answers."""

from msgspec import Struct

from fieldterm.errors import FieldtermError

MAX_SOURCE_CHARS = 8000
MAX_LINES = 300
MAX_CPU_SECONDS = 3


class DrawingError(FieldtermError):
    """Its message is a clause that says why something cannot be drawn."""


class Source(Struct, frozen=True):
    language: str
    text: str
    width: int
    is_inline: bool = False
    """It is a formula inside a sentence, and must fit on one line."""


class Drawing(Struct, frozen=True):
    lines: list[str] = []
    problem: str = ""
    """Why there are no lines."""
