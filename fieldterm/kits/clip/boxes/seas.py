import numpy as np
from PIL import Image, ImageColor, ImageDraw

WIDTH, HEIGHT = 240, 180


def paint_sea(zenith, horizon, water, sun, swell):
    top, low, deep = (np.array(ImageColor.getrgb(colour)) for colour in (zenith, horizon, water))
    share = np.linspace(0, 1.7, HEIGHT).clip(0, 1)[:, None, None]
    sky = (top + (low - top) * share).repeat(WIDTH, axis=1)
    image = Image.fromarray(sky.astype(np.uint8)).resize((3 * WIDTH, 3 * HEIGHT))
    pen = ImageDraw.Draw(image)
    if sun:
        colour, y = sun
        pen.ellipse((400, y - 48, 496, y + 48), colour)
    random, x = np.random.default_rng(1), np.arange(3 * WIDTH + 1)
    for near in np.linspace(0, 1, 12):
        phase = x / (14 + 50 * near) + random.uniform(0, 6)
        y = 320 + 210 * near**1.5 - swell * (0.3 + near) * (1 - abs(np.sin(phase / 2)))
        crest = list(zip(x.tolist(), y.tolist()))
        shade = tuple((deep + (low - deep) * 0.55 * (1 - near) ** 2).astype(int))
        pen.polygon([*crest, image.size, (0, image.height)], shade)
        pen.line(crest, horizon, 1 + swell // 25)
    return image.reduce(3)


def contact_sheet(pictures, captions):
    sheet = Image.new("RGB", (3 * (WIDTH + 6) + 6, (len(pictures) + 2) // 3 * (HEIGHT + 32) + 6))
    for index, (picture, caption) in enumerate(zip(pictures, captions)):
        left, top = 6 + index % 3 * (WIDTH + 6), 6 + index // 3 * (HEIGHT + 32)
        sheet.paste(picture.resize((WIDTH, HEIGHT)), (left, top))
        ImageDraw.Draw(sheet).text((left + 2, top + HEIGHT + 5), caption, "white", font_size=15)
    return sheet


# Pictures of your own work too: {"harbour": Image.open("harbour.jpg"), …}
seas = {
    "noon": paint_sea("#2f7fd6", "#cfeaf7", "#0f6c9c", ("#fff6c9", 110), 5),
    "gale": paint_sea("#1c2128", "#9aa5a8", "#12262b", None, 95),
    "sunset": paint_sea("#4a2a6b", "#ffa552", "#3a1f4d", ("#ffe08a", 290), 9),
    "night": paint_sea("#04061a", "#2b3f73", "#050b22", ("#eef1ff", 130), 14),
    "fog": paint_sea("#c5ccd1", "#eef0ef", "#9fb0b5", None, 3),
    "breeze": paint_sea("#5b9bc4", "#e8f3ec", "#13706f", ("#fffbe6", 170), 45),
}
display(contact_sheet(seas.values(), seas))
