from PIL import ImageDraw

VIEWS = {
    "front": {"azimuth": 0, "elevation": 0},
    "top": {"azimuth": 0, "elevation": 90},
    "exploded": {"explode": 0.7},
    "section": {"cut": (0, 0, 1)},
}
WIDTH, HEIGHT = 320, 300

sheet = Image.new("RGB", (2 * WIDTH, (len(VIEWS) + 1) // 2 * HEIGHT))
for index, (label, view) in enumerate(VIEWS.items()):
    still = draw_mesh(mesh, size=(WIDTH, HEIGHT), **view)
    ImageDraw.Draw(still).text((10, 8), label, fill="white", font_size=16)
    sheet.paste(still, (index % 2 * WIDTH, index // 2 * HEIGHT))
display(sheet)
