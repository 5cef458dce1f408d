"""Turns the last image or chart in a box's output into a PNG."""

import asyncio
import io
from collections.abc import Sequence
from pathlib import Path

from fieldterm.agent.tools.pictures import to_model_png
from fieldterm.engine.protocol import Chart, Entry


def last_picture(entries: Sequence[Entry]) -> Entry | None:
    return next((entry for entry in reversed(entries) if entry.image or entry.chart), None)


async def capture_png(entry: Entry) -> bytes:
    if entry.chart:
        return await asyncio.to_thread(_chart_png, entry.chart)
    # Read it at once: a live box's picture is removed soon after it is replaced.
    return await asyncio.to_thread(to_model_png, Path(entry.image).read_bytes())


def _chart_png(chart: Chart) -> bytes:
    from fieldterm.engine.tools.chart_picture import draw_chart  # matplotlib is slow to import.

    png = io.BytesIO()
    draw_chart(chart).save(png, "PNG")
    return png.getvalue()
