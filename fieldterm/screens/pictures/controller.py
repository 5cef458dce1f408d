"""Draws pictures in the best way that the terminal has, and opens their files."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from rich.text import Text

from fieldterm.braille import braille_lines
from fieldterm.errors import FieldtermError
from fieldterm.pictures import CHART_KEY, decode_picture, open_or_save, plain_png
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.pictures.painter import Painter
from fieldterm.screens.pictures.terminal import Graphics, Terminal
from fieldterm.screens.pictures.viewer import PictureScreen
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.pictures import Picture, picture_lines
from fieldterm.settings import is_over_ssh
from fieldterm.voice import relay
from fieldterm.voice.messages import Dictation
from fieldterm.voice.picture_opener import MAX_PICTURE_BYTES

if TYPE_CHECKING:
    from fieldterm.screens.pictures.encoding import EncodedPicture

_MAX_SENT_SIZE = (4000, 4000)
_RELAY_SECONDS = 20


class PictureController:
    def __init__(
        self, app: BaseApp, terminal: Terminal, connect_relay: Callable[[], Dictation]
    ) -> None:
        self.painter = Painter()
        self._app = app
        self._terminal = terminal
        self._connect_relay = connect_relay

    async def lines(self, read: Callable[[], bytes | None], columns: int, rows: int) -> list[Text]:
        """Draw a picture to fit a space. There are no lines if it is gone or cannot be read."""
        app = self._app
        theme = app.theme_styles
        background = theme.palette.background
        try:
            data = await app.run_in_thread(read)
            if not data:
                return []
            if chart := await app.run_in_thread(_chart_as_text, data, columns, theme):
                return chart
            graphics = await self._graphics()
            if graphics.protocol == "blocks":
                if braille := await app.run_in_thread(braille_lines, data, columns, rows):
                    return braille
                return await app.run_in_thread(picture_lines, data, columns, rows, background)
            encoded = await app.run_in_thread(_encode, data, columns, rows, background, graphics)
        except (FieldtermError, OSError):
            return []
        return self.painter.add(encoded)

    async def view(self, pictures: Sequence[Picture]) -> None:
        """Show a picture on the whole screen if the terminal has graphics, or open its file."""
        app = self._app
        picture: Picture | None = pictures[0]
        if len(pictures) > 1:
            choices = [
                Choice(picture, f"{number}. {picture.caption}")
                for number, picture in enumerate(pictures, 1)
            ]
            picture = await app.push_screen_wait(Picker("Which picture?", choices))
        if picture is None:
            return
        try:
            data = await app.run_in_thread(picture.read)
        except FileNotFoundError:
            data = None
        if not data:
            raise FieldtermError("The file of that picture is gone.")

        if (await self._graphics()).protocol == "blocks":
            await self.open_file(data)
        else:
            await app.run_in_thread(decode_picture, data)  # It raises if this is no picture.
            app.push_screen(PictureScreen(picture.caption, data, partial(self.open_file, data)))

    async def open_file(self, data: bytes) -> None:
        """Open or save the picture, on the user's own machine if that can be reached."""
        app = self._app
        problem = ""
        if isinstance(relay.claim_socket(), socket.socket):
            try:
                outcome = await self._open_over_relay(data)
            except FieldtermError as error:
                problem = f"{error} It is on the host instead."
            else:
                app.show_message(f"On your own machine: {outcome}")
                return
        elif is_over_ssh():
            problem = "This is on the host. With `fieldterm ssh`, it opens on your own machine."
        outcome = await app.run_in_thread(open_or_save, data)
        if problem:
            app.show_message(f"{outcome}\n{problem}", "warning")
        else:
            app.show_message(outcome)

    async def _open_over_relay(self, data: bytes) -> str:
        png = await self._app.run_in_thread(plain_png, data, _MAX_SENT_SIZE)
        if len(png) > MAX_PICTURE_BYTES:
            raise FieldtermError(f"A picture of over {MAX_PICTURE_BYTES >> 20} MB is not sent.")
        client = self._connect_relay()
        assert isinstance(client, relay.RelayClient)
        try:
            return await asyncio.wait_for(client.open_picture(png), _RELAY_SECONDS)
        except TimeoutError:
            raise FieldtermError(
                "Your own machine did not answer: its fieldterm may be an older one."
            ) from None

    async def _graphics(self) -> Graphics:
        app = self._app
        settings = app.services.settings
        if app.is_headless or app.theme_styles.colourless or not settings.images:
            return Graphics("blocks")
        return await self._terminal.graphics(settings.image_protocol)


def _encode(
    data: bytes, columns: int, rows: int, background: str, graphics: Graphics
) -> "EncodedPicture":
    from fieldterm.screens.pictures.encoding import EncodedPicture

    return EncodedPicture(data, columns, rows, background, graphics)


def _chart_as_text(data: bytes, columns: int, theme: ThemeStyles) -> list[Text]:
    """Draw the PNG of a `chart()` as its box does. Any other picture gives no lines."""
    if CHART_KEY.encode() not in data:
        return []
    from fieldterm.engine.protocol import Chart, Entry
    from fieldterm.screens.workspace.output_lines import entry_lines

    chunk = str(decode_picture(data).info.get(CHART_KEY, ""))
    try:
        chart = msgspec.json.decode(chunk.encode(), type=Chart)
    except msgspec.DecodeError:
        return []
    if not chart.x:
        return []
    lines = entry_lines(Entry("display", "", chart=chart), columns, theme)
    return [Text.assemble(line) for line in lines]
