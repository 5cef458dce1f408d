"""The demo's one picture: three days of tides, with a line at each midnight."""

import io
import math

_WIDTH, _HEIGHT, _HOURS = 480, 160, 72
_TIDE_HOURS, _FIRST_HIGH = 12.42, 7.9


def tide_chart() -> bytes:
    from PIL import Image, ImageDraw

    def level(x: int) -> float:
        turn = 2 * math.pi * (x * _HOURS / _WIDTH - _FIRST_HIGH) / _TIDE_HOURS
        return _HEIGHT * (0.5 - 0.27 * math.cos(turn) - 0.08 * math.cos(turn / 2))

    picture = Image.new("RGB", (_WIDTH, _HEIGHT), "#10212e")
    draw = ImageDraw.Draw(picture)
    curve = [(x, level(x)) for x in range(_WIDTH)]
    draw.polygon([(0, _HEIGHT), *curve, (_WIDTH, _HEIGHT)], fill="#1f6f94")
    draw.line(curve, fill="#9adcf5", width=4)
    for midnight in (_WIDTH // 3, 2 * _WIDTH // 3):
        draw.line([(midnight, 0), (midnight, _HEIGHT)], fill="#f2c14e", width=4)
    png = io.BytesIO()
    picture.save(png, "PNG")
    return png.getvalue()
