"""Gives the agent a canvas and the tools to paint on it. The canvas follows the chat's branch."""

import re
from typing import Optional, Union

import numpy as np
from PIL import Image, ImageDraw, ImageOps

GALLERY = asset("gallery")
paint_tool = ai_tool(namespace="paint", effects=["AGENT_STATE"])
studio = agent_extension("Studio", timeout=30)
_canvas = Canvas.primed()


def current_canvas():
    """Return the canvas. Ask each time: a rewind replaces it, and so does `new_canvas`."""
    return _canvas


def restore_canvas(path):
    global _canvas
    _canvas = Canvas.load(path) if path else Canvas.primed()


studio.branch_file(lambda path: _canvas.save(path), restore_canvas, restore_on_open=True)


@studio.context
def describe_canvas():
    return f"The canvas is {_canvas.width} by {_canvas.height}, with {_canvas.strokes:,} strokes."


def check_brush(width, load=1.0, pickup=0.3):
    check_range("width", width, 1, 120)
    check_range("load", load, 0.1, 1.5)
    check_range("pickup", pickup, 0, 1)


@paint_tool
def new_canvas(width: int = 900, height: int = 560, ground: str = "#efe6d4"):
    """Start a new painting. x runs to the right and y runs down, in pixels from the top left.

    The guide `painting` has advice, and the names of the tubes.

    ground: The dry colour of the canvas, which shows between strokes.
    """
    global _canvas
    check_range("width", width, 16, 1600)
    check_range("height", height, 16, 1600)
    _canvas = Canvas.primed(width, height, ground)
    return {"width": width, "height": height}


@paint_tool
def stroke(
    points: list[float], color: str, width: float = 10, load: float = 1, pickup: float = 0.3
):
    """Paint one stroke, which narrows and runs dry towards its end.

    points: [x0, y0, x1, y1, …]. Corners are rounded, and one point makes a dab.
    color: #rrggbb, a tube's name, or a mixture such as "3 titanium white + cerulean".
    load: How much paint is on the brush, from 0.1 (dry and broken) to 1.5 (thick).
    pickup: How much of the wet paint beneath is dragged along, from 0 to 1.
    """
    check_brush(width, load, pickup)
    paint_line(_canvas, read_points("points", points, 1), paint_of(color), width, load, pickup)
    return {"strokes": _canvas.strokes}


@paint_tool
def fill(
    outline: list[float],
    color: Union[str, list[str]],
    width: float = 14,
    length: float = 60,
    angle: float = 0,
    around: Optional[list[float]] = None,
    cover: float = 1,
    load: float = 1,
    pickup: float = 0.3,
):
    """Fill a polygon with many strokes of about this width and length.

    outline: [x0, y0, x1, y1, …]
    color: A colour as for stroke, or a list of them, which is graded from top to bottom.
    angle: The strokes' direction, in degrees anticlockwise from level.
    around: [x, y]. The strokes circle this point, and the colours are graded outwards from it.
    cover: 1 is solid. Less, down to 0.005, scatters separate strokes. The most is 3.
    load: As for stroke.
    pickup: As for stroke.
    """
    check_brush(width, load, pickup)
    check_range("length", length, 2, 600)
    check_range("angle", angle, -360, 360)
    check_range("cover", cover, 0.005, 3)
    colors = [color] if isinstance(color, str) else color
    if not colors:
        raise ValueError("color is an empty list. Give at least one colour.")
    if around is not None and len(around) != 2:
        raise ValueError(f"around must be [x, y], but it has {len(around)} numbers.")
    centre = None if around is None else read_points("around", around, 1)[0]
    paints = [paint_of(each) for each in colors]
    mask = outline_mask(_canvas, outline)
    paint_area(_canvas, mask, paints, width, length, angle, centre, cover, load, pickup)
    return {"strokes": _canvas.strokes}


@paint_tool
def blend(outline: list[float], width: float = 20, length: float = 60, angle: float = 0):
    """Soften the wet paint in a polygon, by dragging a clean brush through it.

    outline: [x0, y0, x1, y1, …]
    angle: The strokes' direction, in degrees anticlockwise from level.
    """
    check_brush(width)
    check_range("length", length, 2, 600)
    check_range("angle", angle, -360, 360)
    mask = outline_mask(_canvas, outline)
    paint_area(_canvas, mask, [], width, length, angle, None, cover=1, load=0.6, pickup=1)
    return {"strokes": _canvas.strokes}


@ai_tool(namespace="paint", effects=["CAPTURE_IMAGE"])
def look():
    """Look at the painting."""
    picture = _canvas.picture()
    display(picture, channel="studio")
    return tool_pictures(picture, describe_canvas())


@studio.command("canvas")
def show_canvas():
    """Show the painting in the Studio's output."""
    display(_canvas.picture(), channel="studio")
    return f"{describe_canvas()} It is shown in the Studio's output."


@studio.command("palette")
def show_palette():
    """List the tubes, and show a stroke of each in the Studio's output."""
    sheet = Canvas.primed(800, 400)
    corners = [(index % 4 * 200, index // 4 * 100) for index in range(len(TUBES))]
    swatch = np.array([[20, 50], [70, 25], [130, 55], [185, 35]])
    for corner, name in zip(corners, TUBES):
        paint_line(sheet, swatch + corner, paint_of(name), 40)
    picture = sheet.picture()
    for (x, y), name in zip(corners, TUBES):
        ImageDraw.Draw(picture).text((x + 20, y + 76), name, fill="#333333")
    display(picture, channel="studio")
    return "\n".join(f"- {name}: {code}" for name, code in TUBES.items())


@studio.command("gallery")
def gallery(title):
    """Show the saved paintings, or save this one with /gallery TITLE."""
    if title.strip():
        return f"Saved as {save_painting(title.strip())}"
    paths = sorted(GALLERY.glob("*.png"))
    if not paths:
        return "The gallery is empty. /gallery TITLE saves this painting in it."
    display(contact_sheet(paths), channel="studio")
    return "\n".join(f"- {path.stem}" for path in paths)


def save_painting(title):
    if not re.fullmatch(r"\w[\w ,'-]{0,59}", title):
        raise ValueError("A title is up to 60 letters, digits, spaces, commas and hyphens.")
    path = GALLERY / f"{title}.png"
    if path.exists():
        raise ValueError(f"The gallery already has {title!r}. Choose another title.")
    GALLERY.mkdir(parents=True, exist_ok=True)
    _canvas.picture().save(path)
    return path


def contact_sheet(paths):
    columns = min(len(paths), 3)
    rows = (len(paths) + columns - 1) // columns
    sheet = Image.new("RGB", (columns * 420 + 20, rows * 300 + 20), "#26242b")
    for index, path in enumerate(paths):
        x, y = index % columns * 420 + 20, index // columns * 300 + 20
        with Image.open(path) as painting:
            sheet.paste(ImageOps.contain(painting, (400, 260)), (x, y))
        ImageDraw.Draw(sheet).text((x, y + 266), path.stem, fill="#dddddd")
    return sheet


display(_canvas.picture(), channel="studio")
