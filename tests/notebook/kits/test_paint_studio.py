"""The paint studio: its paint in this process, and its branches in a real kernel."""

import json

import numpy as np
import pytest
from PIL import Image

from fieldterm.agent.providers.models import Models, ScriptStep
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from tests.agent.helpers import step
from tests.notebook.kits.box_names import run_boxes

WHOLE = [0, 0, 120, 0, 120, 80, 0, 80]
LEFT = [0, 0, 60, 0, 60, 80, 0, 80]
RIGHT = [60, 0, 120, 0, 120, 80, 60, 80]


@pytest.fixture
def studio():
    names = run_boxes("paint-studio", "pigments", "canvas", "brushwork", "studio", "scribbler")
    names.new_canvas(120, 80, "#ffffff")
    return names


def colours(studio):
    return studio.rgb_of(studio.current_canvas().layers[..., :4].astype(float)) * 255


def is_wet(studio):
    return studio.current_canvas().layers[..., studio.WETNESS] > 0.5


def test_paints_keep_their_colour_and_mix_as_pigments(studio):
    def rgb(color):
        return studio.rgb_of(studio.paint_of(color)) * 255

    assert rgb("#2a86c4") == pytest.approx([0x2A, 0x86, 0xC4])
    assert rgb("Sap_Green") == pytest.approx(rgb("sap green"))
    red, green, blue = rgb("cadmium yellow + cerulean")
    assert green > 1.4 * max(red, blue)  # The mean of the two as light would be nearly grey.
    assert (rgb("9 titanium white + ultramarine") > rgb("titanium white + ultramarine")).all()


def test_carried_paint_is_the_step_by_step_exchange(studio):
    random = np.random.default_rng(1)
    paint, under = random.random((3, 4)), random.random((4700, 3, 4))
    exchange = studio.PICKUP_RATE * random.random((4700, 3))
    carried = studio.carried_paint(paint, under, exchange)
    for index in range(len(under)):
        paint = paint + exchange[index, :, None] * (under[index] - paint)
        assert np.allclose(carried[index], paint)


def test_a_brush_picks_up_wet_paint_and_not_the_dry_ground(studio):
    def yellow_line(pickup):
        studio.stroke([0, 40, 120, 40], "cadmium yellow", 16, load=1.5, pickup=pickup)
        return colours(studio)[38:43, 70:80].mean(axis=(0, 1))

    studio.new_canvas(120, 80, "cerulean")
    red, green, _ = yellow_line(pickup=1)
    assert red > green
    for pickup, turns_green in [(0, False), (1, True)]:
        studio.new_canvas(120, 80)
        studio.fill(LEFT, "cerulean", cover=2)
        red, green, _ = yellow_line(pickup)  # Measured beyond the blue, so it was carried there.
        assert (green > red) == turns_green


def test_fill_keeps_to_its_outline_and_grades_its_colours(studio):
    studio.fill(LEFT, ["#ff0000", "#0000ff"], width=5, length=15, cover=2)
    assert is_wet(studio)[:, :58].mean() > 0.97
    assert not is_wet(studio)[:, 62:].any()
    assert colours(studio)[:8, :58].mean(axis=(0, 1)).argmax() == 0
    assert colours(studio)[-4:, :58, 2].mean() > 3 * colours(studio)[:8, :58, 2].mean()


def test_blend_softens_an_edge_and_adds_no_paint(studio):
    studio.blend(WHOLE)
    assert not studio.current_canvas().layers[..., studio.WETNESS].any()
    studio.fill(LEFT, "ivory black", cover=2, pickup=0)
    studio.fill(RIGHT, "titanium white", cover=2, pickup=0)

    def contrast():
        return colours(studio)[:, 63:70].mean() - colours(studio)[:, 50:57].mean()

    before = contrast()
    studio.blend(WHOLE)
    assert contrast() < 0.7 * before


def test_scribble_has_density_rows_in_100_pixels_and_skips_a_gap(studio):
    two_towers = [0, 0, 60, 0, 60, 199, 240, 199, 240, 0, 300, 0, 300, 200, 0, 200]
    for density in (1, 3, 8):
        studio.new_canvas(300, 200)
        assert studio.scribble(two_towers, "viridian", density)["rows"] == 2 * density
        assert is_wet(studio)[:, :60].any() and is_wet(studio)[:, 240:].any()
        assert not is_wet(studio)[:, 110:190].any()


def test_dabs_slivers_and_strokes_off_the_canvas_leave_finite_paint(studio):
    studio.stroke([30, 30], "#000000")
    assert is_wet(studio)[30, 30]
    studio.stroke([5, 5, 5, 5, 50, 5, 5, 5], "#ffffff", width=1)
    studio.stroke([-4000, 40, 4000, 40], "#ffff00", pickup=1)
    studio.stroke([500, 500, 600, 600], "#000000")
    studio.fill([9, 9, 9, 9, 9, 10], "#000000", around=[9, 9])
    studio.scribble([9, 9, 9, 9, 9, 10], "#000000")
    assert np.isfinite(colours(studio)).all()


def test_bad_arguments_name_the_cause_and_paint_nothing(studio):
    for call, cause in [
        (lambda: studio.stroke([], "#000000"), "1 or more points"),
        (lambda: studio.stroke([1, 2, 3], "#000000"), "has 3 numbers"),
        (lambda: studio.stroke([1, float("nan")], "#000000"), "not nan"),
        (lambda: studio.stroke([1, 2], "teal"), "The tubes are titanium white"),
        (lambda: studio.fill(WHOLE, []), "empty list"),
        (lambda: studio.fill(WHOLE, "#000000", around=[1]), r"around must be \[x, y\]"),
        (lambda: studio.fill([200, 0, 300, 0, 300, 9], "#000000"), "off the canvas"),
        (lambda: studio.fill(WHOLE, "#000000", 1, 2, cover=3), "51,840 strokes"),
        (lambda: studio.scribble(WHOLE, "#000000", density=0.9), "density must be from 1 to 8"),
        (lambda: studio.scribble(WHOLE, "#000000", density=8.1), "density must be from 1 to 8"),
        (lambda: studio.new_canvas(9999), "width must be"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert (studio.current_canvas().strokes, studio.current_canvas().width) == (0, 120)


def test_the_shipped_scripts_fit_the_tools_and_a_turn(studio, monkeypatch):
    # Nine thousand strokes take seconds, and the other tests cover the brush.
    strokes = []
    monkeypatch.setattr(studio.Canvas, "drag", lambda *stroke, **options: strokes.append(stroke))
    tools = vars(studio) | {"run_program": lambda code: exec(code, dict(vars(studio)))}
    for name in ("bay", "pines", "night"):
        *calls, last = json.loads(studio.asset(f"scripts/{name}.json").read_text())
        assert len(calls) < 24 and "final" in last
        strokes.clear()
        for call in calls:
            tools[call["tool"]](**call.get("arguments", {}))
        assert len(strokes) > 300


async def test_a_tool_arrives_in_mid_turn_and_each_branch_has_its_exact_canvas(harness):
    harness.models = Models()
    assert (await harness.do(p.InstallKit("paint-studio"))).notes == []
    await harness.do(p.Run("Studio"))

    async def canvas():
        """Every layer, and not only what shows."""
        code = "import hashlib; print(hashlib.sha256(current_canvas().layers).hexdigest())"
        await harness.box("Digest", code, "Studio")
        return (await harness.do(p.ReadOutput("Digest"))).entries[0].text

    async def paint(*steps):
        result = await harness.play(*steps, ScriptStep(final="Done."))
        return [call.ok for call in result.tool_calls]

    sky = step("fill", outline=WHOLE, color=["cerulean", "naples yellow"], around=[60, 40])
    assert await paint(step("new_canvas", width=120, height=80), sky, step("look")) == [True] * 3
    common = await canvas()

    bush = step("scribble", outline=LEFT, color="sap green")
    program = step("run_program", code=f"scribble(outline={RIGHT}, color='#aa3311', density=8)")
    called = await paint(bush, step("run_box", box="Scribbler"), bush, program)
    assert called == [False, True, True, True]
    scribbled = await canvas()

    await harness.command("/rewind")
    assert await canvas() == common
    assert await paint(step("stroke", points=[0, 0, 99, 60], color="cadmium red")) == [True]
    struck = await canvas()
    assert len({common, scribbled, struck}) == 3
    for branch, expected in [(1, scribbled), (2, struck)]:
        await harness.command(f"/branch {branch}")
        assert await canvas() == expected

    # Scribbler ran before the canvas was replaced, and still paints on the one that is shown.
    await harness.command("/rewind")
    await paint(bush, program)
    assert await canvas() == scribbled

    await harness.do(p.RestartKernel())
    assert await canvas() == scribbled

    await harness.box("By hand", "stroke([9, 9], 'ivory black')", "Studio")
    by_hand = await canvas()
    assert "left alone" in await harness.command("/branch 2")
    assert await canvas() == by_hand != scribbled

    assert "viridian: #1a7563" in await harness.command("/palette")
    assert "is empty" in await harness.command("/gallery")
    assert "Saved as" in await harness.command("/gallery First bush")
    assert await harness.command("/gallery") == "- First bush"
    for title, cause in [("First bush", "already has"), ("../up", "A title is")]:
        with pytest.raises(FieldtermError, match=cause):
            await harness.command(f"/gallery {title}")
    assert "120 by 80" in await harness.command("/canvas")
    entries = (await harness.do(p.ReadOutput("Studio"))).entries
    (shown,) = [entry.image for entry in entries if entry.image]
    with (
        Image.open(shown) as one,
        Image.open(harness.folder / "files/gallery/First bush.png") as two,
    ):
        assert one.convert("RGB").tobytes() == two.tobytes()
