"""Invented pictures, and the terminal's side of kitty graphics and Sixel."""

import base64
import io
import re

from PIL import Image

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
PLACEHOLDER = "\U0010eeee"
SIXEL = re.compile(r'\x1bP0;1;0q"1;1;(\d+);(\d+)([^\x1b]*)\x1b\\')
_SIXEL_TOKEN = re.compile(r"#(\d+)(?:;2;(\d+);(\d+);(\d+))?|(?:!(\d+))?([?-~])|([$-])")


def quarters(width=200, height=200, file_format="PNG"):
    """A file with red and green above, and blue and white below."""
    picture = Image.new("RGB", (2, 2))
    picture.putdata([RED, GREEN, BLUE, WHITE])
    file = io.BytesIO()
    picture.resize((width, height), Image.Resampling.NEAREST).save(file, file_format)
    return file.getvalue()


def sixel_images(output):
    """Decode every Sixel image. As in xterm, defining a colour does not select it."""
    images = []
    for width, height, body in SIXEL.findall(output):
        image = Image.new("RGB", (int(width), int(height)))
        palette, colour, x, y = {}, None, 0, 0
        for number, red, green, blue, count, sixel, move in _SIXEL_TOKEN.findall(body):
            if red:
                palette[number] = tuple(int(part) * 255 // 100 for part in (red, green, blue))
            elif number:
                colour = palette[number]
            elif move:
                x, y = 0, y + (6 if move == "-" else 0)
            else:
                for bit in range(6):
                    if (ord(sixel) - 63) >> bit & 1:
                        image.paste(colour, (x, y + bit, x + int(count or 1), y + bit + 1))
                x += int(count or 1)
        images.append(image)
    return images


def kitty_uploads(output):
    """Return the options and the picture of each upload."""
    uploads, options, payload = [], {}, ""
    for control, chunk in re.findall(r"\x1b_G([^;\x1b]*);([^\x1b]*)\x1b\\", output):
        assert len(chunk) <= 4096
        options |= dict(pair.split("=") for pair in control.split(","))
        payload += chunk
        if options["m"] == "0":
            uploads.append((options, Image.open(io.BytesIO(base64.b64decode(payload)))))
            options, payload = {}, ""
    return uploads
