"""Turns the images and charts in a box's output into PNG files."""

import asyncio
import io
from collections.abc import Sequence
from pathlib import Path

import msgspec

from fieldterm.agent.tools.definition import ShownPicture
from fieldterm.agent.tools.pictures import to_model_png
from fieldterm.engine.protocol import Chart, Entry
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger
from fieldterm.pictures import CHART_KEY, plain_png

_MAX_SHOWN = 4
_MAX_SHOWN_SIZE = (2000, 2000)


def last_picture(entries: Sequence[Entry]) -> Entry | None:
    return next((entry for entry in reversed(entries) if entry.image or entry.chart), None)


async def capture_png(entry: Entry) -> bytes:
    if entry.chart:
        return await asyncio.to_thread(_chart_png, entry.chart)
    # Read it at once: a live box's picture is removed soon after it is replaced.
    return await asyncio.to_thread(to_model_png, Path(entry.image).read_bytes())


async def pictures_to_show(entries: Sequence[Entry]) -> list[ShownPicture]:
    """Return the last few images and charts of a run, for the chat to show."""
    shown = []
    for entry in [entry for entry in entries if entry.image or entry.chart][-_MAX_SHOWN:]:
        try:
            shown.append(await asyncio.to_thread(_shown_picture, entry))
        except (FieldtermError, OSError, ValueError, ArithmeticError) as error:
            # A picture that is damaged, replaced or cannot be plotted must not fail the run.
            logger().warning("A picture was left out of the chat: %s", type(error).__name__)
    return shown


def _shown_picture(entry: Entry) -> ShownPicture:
    if chart := entry.chart:
        return ShownPicture(f"{chart.kind} chart", _chart_png(chart, with_data=True))
    return ShownPicture(entry.text, plain_png(Path(entry.image).read_bytes(), _MAX_SHOWN_SIZE))


def _chart_png(chart: Chart, with_data: bool = False) -> bytes:
    from PIL.PngImagePlugin import PngInfo

    from fieldterm.engine.chart_picture import draw_chart  # matplotlib is slow to import.

    chunks = PngInfo()
    if with_data:
        chunks.add_itxt(CHART_KEY, msgspec.json.encode(chart).decode())
    png = io.BytesIO()
    draw_chart(chart).save(png, "PNG", pnginfo=chunks)
    return png.getvalue()
