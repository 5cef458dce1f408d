"""The demo's one picture: three days of tides, with a line at each midnight."""

import io
import math

_WIDTH = 480
_HEIGHT = 160
_HOURS = 72
_TIDE_PERIOD_HOURS = 12.42
_FIRST_HIGH_TIDE_HOUR = 7.9


def tide_chart() -> bytes:
    """Draw the chart as a PNG."""
    from PIL import Image, ImageDraw

    def water_level(x: int) -> float:
        phase = 2 * math.pi * (x * _HOURS / _WIDTH - _FIRST_HIGH_TIDE_HOUR) / _TIDE_PERIOD_HOURS
        return _HEIGHT * (0.5 - 0.27 * math.cos(phase) - 0.08 * math.cos(phase / 2))

    picture = Image.new("RGB", (_WIDTH, _HEIGHT), "#10212e")
    draw = ImageDraw.Draw(picture)
    curve = [(x, water_level(x)) for x in range(_WIDTH)]
    draw.polygon([(0, _HEIGHT), *curve, (_WIDTH, _HEIGHT)], fill="#1f6f94")
    draw.line(curve, fill="#9adcf5", width=4)
    for midnight in (_WIDTH // 3, 2 * _WIDTH // 3):
        draw.line([(midnight, 0), (midnight, _HEIGHT)], fill="#f2c14e", width=4)
    png = io.BytesIO()
    picture.save(png, "PNG")
    return png.getvalue()
