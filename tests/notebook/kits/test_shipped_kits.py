"""Every box of the shipped kits runs, and gives the right answer for an invented archive."""

import copy
import ctypes.util
from importlib.util import find_spec

from PIL import Image

from fieldterm.chatlog.indexing import index
from fieldterm.engine import protocol as p
from fieldterm.notebook.kits.kit import read_kit, shipped_names
from tests.chatlog.attribution.history import DAY, CodingLog
from tests.claude_logs import START, ClaudeLog
from tests.requirements import require

ARCHIVE_KITS = ("costs", "tool-failures", "rewrites", "corrections")
REFUSAL = "The user doesn't want to proceed with this tool use. The tool use was rejected."


async def run_kits(harness, *names):
    """Install and run them. Returns each box's last output entry, by the box's name."""
    for name in names:
        assert (await harness.do(p.InstallKit(name))).notes == []
    last = {}
    for box in harness.names:
        outcome = await harness.do(p.Run(box))
        entries = (await harness.do(p.ReadOutput(box))).entries
        assert outcome.state == "ok", entries
        last[box] = entries[-1] if entries else None
    return last


def bars(entry):
    return dict(zip(entry.chart.x, entry.chart.series[""], strict=True))


def write_logs(home):
    first = CodingLog()
    first.edit("tides.py", "start\n", "start\nlow = 1\nhigh = 2\n")
    first.edit("tides.py", "gone", "never", failed=True)
    first.result(first.call("Bash", command="make lint"), "Exit code 1\nerror in a/b.py:3", True)
    first.reply("Done.", model="claude-haiku-4-5", usage=(2_000_000, 1_000_000))
    first.turn("No, you forgot the almanac tests.")

    second = CodingLog("cccccccc", start=START + DAY)
    second.edit("tides.py", "start\nlow = 1\nhigh = 2\n", "begin\nhigh = 2\nlow = 0\n")
    second.result(second.call("Bash", command="make lint"), "Exit code 1\nerror in c/d.py:9", True)
    second.reply("Done.", model="unknown", usage=(5, 5))
    second.turn("That is wrong, the almanac has another name.")
    second.result(second.call("Bash", command="make clean"), REFUSAL, True)
    second.turn("Leave the almanac alone.")

    fork = ClaudeLog("bbbbbbbb", start=first.time)
    fork.records = [copy.deepcopy(r) | {"sessionId": fork.session} for r in first.records]
    fork.last = first.last
    fork.turn("Thanks, and carry on with the moon.")
    for log in (first, second, fork):
        log.write(home)


def test_each_shipped_kit_describes_itself():
    for name in shipped_names():
        manifest = read_kit(name).manifest
        assert manifest.title and manifest.description


async def test_the_archive_kits_count_a_forks_history_once(harness, archive, home):
    empty = await run_kits(harness, *ARCHIVE_KITS)
    assert "None of your chats" in empty["Costs"].text
    assert "No call failed" in empty["Common errors"].text

    write_logs(home)
    index(archive)
    last = await run_kits(harness)
    assert bars(last["Cost by model"]) == {"claude-haiku-4-5": 7}
    assert "leaves out 10 tokens" in last["Costs"].text
    assert last["Costliest chats"].table.rows[0][:3] == ["7.00", "100%", "tides/aaaaaaaa"]
    assert last["Tool failures"].table.rows == [
        ["Bash", "2", "2", "100.0%"],
        ["Edit", "1", "3", "33.3%"],
    ]
    assert last["Common errors"].table.rows[0][:3] == ["2", "Bash", "error in PATH:N"]
    assert last["Repeated failures"].table.rows[0][:4] == ["2", "2", "Bash", "make lint"]
    # Of the lines that the second chat took out, only `low = 1` was an agent's and did not return.
    assert bars(last["Rewrites"]) == {"tides.py": 1}
    assert bars(last["Corrections"]) == {"tests": 1, "names": 1}
    assert [row[:2] for row in last["Recurring words"].table.rows] == [["2", "almanac"]]
    assert [row[2] for row in last["Latest corrections"].table.rows] == [
        "refusal",
        "pushback",
        "pushback",
    ]

    await harness.box("Newest", "{call.name for call in archive.tool_calls(1)}")
    assert (await harness.do(p.ReadOutput("Newest"))).entries[0].text == "{'tides/cccccccc'}"


async def test_shaders_and_meshes_are_drawn(harness):
    require(find_spec("moderngl") and ctypes.util.find_library("EGL_mesa"), "moderngl and Mesa")
    await run_kits(harness, "shader", "mesh")

    async def result_of(code):
        await harness.do(p.SetCode("Trial", code))
        await harness.do(p.Run("Trial"))
        return (await harness.do(p.ReadOutput("Trial"))).entries[-1]

    async def pixels(code, *places):
        with Image.open((await result_of(code)).image) as picture:
            return [picture.convert("RGB").getpixel(place) for place in places]

    await harness.do(p.NewBox("Trial", "", ["Shader renderer", "Mesh", "Mesh renderer"]))
    top_is_red = (
        "void main() { colour = vec4(step(0.5, gl_FragCoord.y / resolution.y), 0, time, 1); }"
    )
    drawn = await pixels(f"draw_shader({top_is_red!r}, (8, 8), time=1)", (0, 0), (0, 7))
    assert drawn == [(255, 0, 255), (0, 0, 255)]
    error = (await result_of(r"draw_shader('void main() {\n colour = tide;\n}')")).text
    assert "line 2 of the shader: error: `tide' undeclared\n    colour = tide;" in error

    roof, corner = (50, 14), (0, 0)
    view = "draw_mesh(mesh, 0, 0, size=(100, 100), {})"
    (red, green, blue), sky = await pixels(view.format("colours={'roof': 'red'}"), roof, corner)
    assert red > 100 and green == blue == 0
    assert await pixels(view.format("hide=['roof']"), roof) == [sky]
    assert "The parts are rock, tower" in (await result_of(view.format("hide=['door']"))).text
