"""Opens the pictures that the host sends under `fieldterm ssh`. The host is untrusted."""

import asyncio
import math
import time
from collections.abc import Callable

from fieldterm.errors import FieldtermError, describe
from fieldterm.pictures import open_or_save
from fieldterm.voice.messages import PictureOpened

MAX_PICTURE_BYTES = 5 << 20
_MAX_PICTURES = 100
_MIN_INTERVAL_SECONDS = 1.0


class PictureOpener:
    """ssh has the keyboard, so this side cannot see the key that asked for a picture. It limits
    how often and how many are opened instead. The host chooses nothing but a picture's pixels.
    """

    def __init__(self, reply: Callable[[PictureOpened], None]) -> None:
        self._reply = reply
        self._count = 0
        self._next_time = -math.inf
        self._opening: asyncio.Task[None] | None = None

    def open(self, png: bytes) -> None:
        """Start opening a picture. This returns at once, so that the microphone never waits."""
        if refusal := self._refusal(png):
            self._reply(PictureOpened(refusal, failed=True))
            return
        self._count += 1
        self._next_time = time.monotonic() + _MIN_INTERVAL_SECONDS
        self._opening = asyncio.create_task(self._open(png))

    def _refusal(self, png: bytes) -> str:
        is_busy = self._opening is not None and not self._opening.done()
        if len(png) > MAX_PICTURE_BYTES or not png.startswith(b"\x89PNG"):
            return f"Only a PNG of up to {MAX_PICTURE_BYTES >> 20} MB is accepted."
        if is_busy or time.monotonic() < self._next_time:
            return "Your own machine was still opening the last picture."
        if self._count >= _MAX_PICTURES:
            return f"One connection opens at most {_MAX_PICTURES} pictures."
        return ""

    async def _open(self, png: bytes) -> None:
        try:
            self._reply(PictureOpened(await asyncio.to_thread(open_or_save, png)))
        except (FieldtermError, OSError) as error:
            self._reply(PictureOpened(describe(error), failed=True))
