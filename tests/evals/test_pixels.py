import io

import pytest
from PIL import Image, ImageDraw

from fieldterm.engine.chart_picture import COLOURS, draw_chart
from fieldterm.engine.evidence.pixels import MIN_DRAWN_SHARE, Capture
from fieldterm.engine.protocol import Chart

RED, BLUE = "#ff0000", "#0000ff"


def capture_of(picture, form="PNG"):
    picture.save(data := io.BytesIO(), form)
    return Capture(data.getvalue())


def draw_bars(*heights, gap=5):
    picture = Image.new("RGB", (30 * len(heights) + 20, 120), "white")
    for place, height in enumerate(heights):
        picture.paste(BLUE, (10 + 30 * place, 110 - height, 40 - gap + 30 * place, 110))
    return picture


@pytest.mark.parametrize(
    ("colour", "share"), [("white", 0), ("black", 0), ("#00ff0000", 0), (RED, 1)]
)
def test_a_plain_page_is_background_and_a_flat_colour_is_not(colour, share):
    assert capture_of(Image.new("RGBA", (9, 9), colour)).drawn_share() == share


def test_a_colour_counts_up_to_a_distance_of_48():
    picture = Image.new("RGB", (4, 1))
    picture.putdata([(255, 0, 0), (207, 0, 0), (206, 0, 0), (225, 30, 30)])
    assert capture_of(picture).share_of(RED) == 0.5


@pytest.mark.parametrize("gap", [0, 5])
def test_bars_are_found_among_a_legend_and_grid_lines(gap):
    pen = ImageDraw.Draw(picture := draw_bars(20, 45, 70, gap=gap))
    pen.rectangle((1, 2, 8, 9), BLUE)
    pen.line((0, 80, 200, 80), "grey")
    assert [bar.height for bar in capture_of(picture).find_bars([BLUE])] == [20, 45, 70]
    assert capture_of(picture).find_bars([RED]) == []


def test_a_slope_is_not_a_row_of_bars():
    picture = Image.new("RGB", (200, 100), "white")
    ImageDraw.Draw(picture).polygon([(0, 99), (199, 99), (199, 0)], BLUE)
    assert len(capture_of(picture).find_bars([BLUE])) == 1


def test_a_charts_bars_are_in_proportion_and_in_its_series_colours():
    chart = Chart("bar", ["a", "b"], {"one": [1, 3], "two": [2, 4]}, "Title")
    found = capture_of(draw_chart(chart)).find_bars(list(COLOURS[:2]))
    assert [(round(4 * b.height / found[-1].height), b.colour_index) for b in found] == [
        (1, 0), (2, 1), (3, 0), (4, 1),
    ]  # fmt: skip


@pytest.mark.parametrize("kind", ["bar", "line", "scatter"])
@pytest.mark.parametrize(
    "ys",
    [[5.0], [0.0, 0.0], [-2.0, -2.0], [-1.7e308, None, 1.7e308], [5e-324, 1e-323], [1, 1 + 2e-16]],
)
def test_any_numbers_make_a_picture(kind, ys):
    capture = capture_of(draw_chart(Chart(kind, [float(x) for x in range(len(ys))], {"": ys})))
    assert capture.drawn_share() >= MIN_DRAWN_SHARE and capture.share_of(COLOURS[0]) > 0


def test_a_chart_of_nothing_is_no_picture():
    assert capture_of(draw_chart(Chart("bar", [], {"": []}))).drawn_share() < MIN_DRAWN_SHARE
