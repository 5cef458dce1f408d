"""Puts kitty graphics and Sixel images into what Textual writes to the terminal.

A widget lays a picture out as ordinary lines of private-use characters, so that it is scrolled,
cropped and covered by dialogs as text is, and is sent only when its lines are repainted. On the way
to the terminal, each run of those characters is replaced by that part of the picture. The
characters alternate between naming a line of a picture and naming their own column, so any two
neighbours say what to draw.
"""

import random
import re
from itertools import cycle
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text
from textual._compositor import CompositorUpdate

if TYPE_CHECKING:
    from fieldterm.screens.pictures.encoding import EncodedPicture

_COLUMN_CODES = range(0x104000, 0x105000)
_LINE_CODES = range(0x105000, 0x10E000)
_RUN = re.compile(f"[{chr(_COLUMN_CODES[0])}-{chr(_LINE_CODES[-1])}]+")
_MAX_KEPT_BYTES = 64 << 20
_KITTY_COLOURS = range(16, 256)
"""An id's low byte is sent as one of 256 colours, which tmux passes on unchanged."""


class Painter:
    def __init__(self) -> None:
        self._lines: dict[int, tuple[EncodedPicture, int]] = {}
        """Each line's picture and row, by the line's code, oldest first."""
        self._line_codes = cycle(_LINE_CODES)
        self._uploaded: dict[int, EncodedPicture] = {}
        """The pictures that the terminal has, by their kitty id."""
        high_byte = random.randrange(1, 256) << 24  # Another pane of tmux may show pictures too.
        self._kitty_ids = cycle(high_byte | colour for colour in _KITTY_COLOURS)

    def add(self, picture: "EncodedPicture") -> list[Text]:
        """Return the lines that stand for a picture."""
        lines = []
        for row in range(picture.rows):
            line_code = next(self._line_codes)
            self._lines.pop(line_code, None)
            self._lines[line_code] = picture, row
            codes = (_COLUMN_CODES[x] if x % 2 else line_code for x in range(picture.columns))
            lines.append(Text("".join(map(chr, codes))))
        self._forget_oldest()
        return lines

    def paint(self, output: str) -> str:
        return _RUN.sub(self._paint_run, output)

    def delete_uploads(self) -> str:
        """Return the sequence that frees the terminal's copies. They are sent again if needed."""
        uploaded, self._uploaded = self._uploaded, {}
        return "".join(
            _kitty_sequence(f"a=d,d=I,i={image_id},q=2", picture)
            for image_id, picture in uploaded.items()
        )

    def _paint_run(self, run: re.Match[str]) -> str:
        codes = [ord(character) for character in run[0]]
        blank = " " * len(codes)
        line_code = max(codes[:2])
        if line_code not in self._lines:
            return blank
        picture, row = self._lines[line_code]
        if len(codes) == 1 and picture.columns > 1:
            return blank
        column = _first_column(codes)
        if not 0 <= column <= picture.columns - len(codes):  # It is text that only looks like ours.
            return blank

        if picture.graphics.protocol == "sixel":
            # Erase the cells, draw from their start, and then step over them.
            image = picture.sixel(row, column, len(codes))
            return f"\x1b7{blank}\x1b8\x1b7{image}\x1b8\x1b[{len(codes)}C"
        image_id, upload = self._upload(picture)
        return upload + picture.kitty_cells(image_id, row, column, len(codes))

    def _upload(self, picture: "EncodedPicture") -> tuple[int, str]:
        """Return the picture's kitty id, and the sequence that sends it if it has not been sent."""
        for image_id, uploaded in self._uploaded.items():
            if uploaded is picture:
                return image_id, ""
        image_id = next(self._kitty_ids)
        self._uploaded[image_id] = picture
        commands = picture.kitty_upload(image_id)
        return image_id, "".join(_kitty_sequence(command, picture) for command in commands)

    def _forget_oldest(self) -> None:
        """Bound the memory of a box that draws without end."""
        pictures = list(dict.fromkeys(picture for picture, _ in self._lines.values()))
        excess = sum(picture.size_in_bytes for picture in pictures) - _MAX_KEPT_BYTES
        for oldest in pictures[:-1]:
            if excess <= 0:
                break
            excess -= oldest.size_in_bytes
            self._lines = {code: at for code, at in self._lines.items() if at[0] is not oldest}


class PaintedUpdate(CompositorUpdate):
    """One of Textual's updates of the screen, with the pictures put in."""

    def __init__(self, update: CompositorUpdate, painter: Painter) -> None:
        self._update = update
        self._painter = painter

    def render_segments(self, console: Console) -> str:
        return self._painter.paint(self._update.render_segments(console))


def _first_column(codes: list[int]) -> int:
    for offset, code in enumerate(codes[:2]):
        if code in _COLUMN_CODES:
            return _COLUMN_CODES.index(code) - offset
    return 0


def _kitty_sequence(command: str, picture: "EncodedPicture") -> str:
    sequence = f"\x1b_G{command}\x1b\\"
    if picture.graphics.in_tmux:
        return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    return sequence
