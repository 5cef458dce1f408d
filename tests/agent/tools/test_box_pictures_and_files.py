"""`tool_pictures` and `branch_file`, in a real kernel."""

import io
import os

from PIL import Image

from fieldterm.agent.state_files import load_file, store_file, stored_files, sweep_files
from fieldterm.engine import protocol as p
from tests.agent.helpers import step

PICTURES = """
from PIL import Image

@ai_tool(effects=["CAPTURE_IMAGE"])
def swatches(kind: str = ""):
    wrong = {"bytes": b"no picture", "number": 3}
    images = [Image.new("RGB", (3000, 30), "red"), Image.new("RGB", (4, 4), "blue")]
    return tool_pictures(wrong.get(kind, images), "two")
"""
CANVAS = """
canvas = bytearray(b"blank")

@ai_tool(effects=["AGENT_STATE"])
def paint(text: str):
    canvas[:] = text.encode() * 1000

def restore(path):
    canvas[:] = path.read_bytes() if path else b"none"

studio = agent_extension("Studio")
studio.branch_file(lambda path: path.write_bytes(canvas), restore, %s)
studio.command("canvas")(lambda: canvas[:5].decode())
studio.command("smudge")(lambda: canvas.__init__(b"smudge"))
"""


async def test_pictures_reach_the_model_other_agents_and_programs(harness):
    await harness.box("Swatches", PICTURES)
    answer = await harness.do(p.CallTool("swatches"))
    assert answer.result == {"note": "two", "pictures": 2}
    red, blue = (Image.open(io.BytesIO(png)) for png in answer.pictures)
    assert (red.width, blue.getpixel((0, 0))) == (1568, (0, 0, 255, 255))

    assert (await harness.call("run_program", code="swatches()"))["value"] == answer.result
    (result,) = [each for entry in harness.tree.entries.values() for each in entry.results.values()]
    assert len(result.images) == 2
    assert "not a picture" in (await harness.call("swatches", kind="bytes"))["message"]
    assert "this int is not a picture" in (await harness.call("swatches", kind="number"))["message"]


async def test_a_file_follows_the_branch_and_is_pruned(harness):
    await harness.box("Canvas", CANVAS % "")
    for text in "abcdefg":
        await harness.play(step("paint", text=text))
    assert len(stored_files(harness.folder)) == 8
    assert max(path.stat().st_size for path in stored_files(harness.folder)) < 100

    await harness.command("/rewind 3")
    assert await harness.command("/canvas") == "bbbbb"
    for text in "wxyz":
        await harness.play(step("paint", text=text))
    await harness.command("/prune apply")
    left = {load_file(harness.folder, path.stem)[:1] for path in stored_files(harness.folder)}
    assert b"".join(sorted(left)) == b"befgxyz"

    await harness.command("/smudge")
    assert "left alone" in await harness.command("/branch 1")
    assert await harness.command("/canvas") == "smudg"


async def test_the_chat_can_win_and_the_outside_change_is_kept(harness):
    await harness.play()
    await harness.box("Canvas", CANVAS % "chat_wins=True")
    await harness.command("/rewind")
    assert await harness.command("/canvas") == "none"

    await harness.play(step("paint", text="a"))
    await harness.play(step("paint", text="b"))
    await harness.command("/smudge")
    reply = await harness.command("/rewind")
    assert await harness.command("/canvas") == "aaaaa"
    await harness.command(f"/restore {reply.partition('was saved as ')[2][:8]}")
    assert await harness.command("/canvas") == "smudg"


async def test_a_file_can_be_restored_on_opening(harness):
    await harness.box("Canvas", CANVAS % "restore_on_open=True")
    assert await harness.command("/canvas") == "none"
    await harness.play(step("paint", text="a"))
    await harness.do(p.Run("Canvas"))
    assert await harness.command("/canvas") == "blank"
    await harness.do(p.RestartKernel())
    await harness.do(p.Run("Canvas"))
    assert await harness.command("/canvas") == "aaaaa"


def test_only_old_files_that_no_log_names_are_swept(tmp_path):
    named, _unnamed = store_file(tmp_path, b"named"), store_file(tmp_path, b"unnamed")
    for path in stored_files(tmp_path):
        os.utime(path, (0, 0))
    young = store_file(tmp_path, b"young")
    (tmp_path / "chats").mkdir()
    (tmp_path / "chats" / "document.jsonl").write_text(f'{{"cut off": "{named}"')
    sweep_files(tmp_path)
    assert {path.stem for path in stored_files(tmp_path)} == {named, young}
