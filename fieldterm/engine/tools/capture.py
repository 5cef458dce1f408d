"""What a box's output looks like: the last image or chart in it."""

import asyncio
import io
from collections.abc import Sequence
from pathlib import Path

from fieldterm.agent.tools.definition import for_a_model
from fieldterm.engine.protocol import Chart, Entry


def last_picture(entries: Sequence[Entry]) -> Entry | None:
    return next((entry for entry in reversed(entries) if entry.image or entry.chart), None)


async def capture_png(entry: Entry) -> bytes:
    """As a PNG."""
    if entry.chart:
        return await asyncio.to_thread(_chart_as_png, entry.chart)
    # Read at once: a live box's picture is removed soon after it is replaced.
    return await asyncio.to_thread(for_a_model, Path(entry.image).read_bytes())


def _chart_as_png(chart: Chart) -> bytes:
    from fieldterm.engine.tools.chart_picture import draw_chart

    draw_chart(chart).save(data := io.BytesIO(), "PNG")
    return data.getvalue()
