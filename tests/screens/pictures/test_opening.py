"""The key that opens a picture, here and across the relay, and the pictures of the agent's runs."""

import asyncio
import io
import socket
import tempfile
from contextlib import asynccontextmanager

import pytest
from PIL import Image

from fieldterm import pictures
from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder
from fieldterm.settings import Settings
from fieldterm.voice import picture_opener, relay
from tests.agent.provider_server import calls
from tests.screens.driver import run_app, run_workspace, wait_for_text
from tests.screens.pictures.helpers import RED, quarters


def saved_files():
    return list((cache_folder() / "pictures").glob("*"))


@asynccontextmanager
async def relay_connection():
    server = relay.RelayServer(Settings(), pytest.fail, pytest.fail)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as link:
        listener = await server.listen(f"{folder}/relay")
        link.connect(f"{folder}/relay")
        yield link
        listener.close()
        await server.close()


@pytest.mark.parametrize(("exit_code", "verb"), [(0, "Opened"), (3, "Saved in")])
def test_the_desktops_viewer_gets_a_file_of_only_pixels(exit_code, verb, tmp_path, monkeypatch):
    viewer = tmp_path / "xdg-open"
    viewer.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/arguments\nexit {exit_code}\n')
    viewer.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr(pictures, "_VIEWER_START_SECONDS", 60)
    monkeypatch.setattr("sys.platform", "linux")

    outcome = pictures.open_or_save(quarters(file_format="GIF") + b"<script>")
    (path,) = saved_files()
    assert outcome == f"{verb} {path}" and (tmp_path / "arguments").read_text() == f"{path}\n"
    assert path.suffix == ".png" and b"script" not in path.read_bytes()
    assert Image.open(path).convert("RGB").getpixel((0, 0)) == RED


def test_only_the_newest_files_are_kept(monkeypatch):
    monkeypatch.setattr(pictures, "_MAX_KEPT_FILES", 2)
    for width in (2, 4, 6):
        pictures.open_or_save(quarters(width, 2))
    assert len(saved_files()) == 2


async def test_the_near_side_refuses_what_is_not_a_modest_picture(monkeypatch):
    monkeypatch.setattr(picture_opener, "_MIN_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(picture_opener, "_MAX_PICTURES", 3)
    huge = io.BytesIO()
    Image.new("1", (7000, 7000)).save(huge, "PNG")
    async with relay_connection() as link:
        client = relay.RelayClient(link, pytest.fail)
        for data, reason in [
            (b"#!/bin/sh", "Only a PNG"),
            (quarters() + bytes(picture_opener.MAX_PICTURE_BYTES), "up to 5 MB"),
            (b"\x89PNG and then text", "not a picture"),
            (huge.getvalue(), "pixels"),
        ]:
            with pytest.raises(FieldtermError, match=reason):
                await client.open_picture(data)
        assert saved_files() == []
        assert await client.open_picture(quarters()) == f"Saved in {saved_files()[0]}"
        with pytest.raises(FieldtermError, match="at most 3"):
            await client.open_picture(quarters())
        await client.close()


async def test_the_near_side_opens_one_picture_of_a_flood():
    replies = asyncio.Queue()
    opener = picture_opener.PictureOpener(replies.put_nowait)
    for width in range(2, 12):
        opener.open(quarters(width, 2))
    assert [(await replies.get()).failed for _ in range(10)].count(False) == 1
    assert len(saved_files()) == 1


async def test_the_readers_picture_is_sent_to_the_near_side_only_on_the_key(demo, monkeypatch):
    async with relay_connection() as link, run_app(demo) as app:
        await app.press("enter", "G", "enter")
        monkeypatch.setattr(relay, "claim_socket", lambda: link)
        assert "f7 opens it" in app.text and saved_files() == []
        await app.press("f7")
        assert f"On your own machine: Saved in {saved_files()[0]}" in app.messages

        monkeypatch.setattr(picture_opener, "_MAX_PICTURES", 1)
        await app.press("V")
        assert "It is on the host instead." in app.messages


async def test_the_agents_run_shows_its_pictures_and_the_model_is_sent_none(
    archive, boxes, provider
):
    boxes.new(
        "Plot",
        "class P:\n"
        "    def __init__(self, data): self.data = data\n"
        "    def _repr_png_(self): return self.data\n"
        f"display(P(b'damaged')); display(P({quarters()!r}))\n"
        "chart({'neap': 2, 'spring': 5}, title='Tidal range')",
    )
    provider.will(calls("run_box", box="Plot"), "There it is.")
    model = {"model": "openai/any", "api_base": provider.base("openai")}
    async with run_workspace(archive, boxes, (100, 40), **model) as app:
        await app.press("A")
        await app.pilot.press(*"Go", "enter")
        await wait_for_text(app, "Yes, once")
        await app.pilot.press("y", "enter")
        for text in ("There it is.", "▀▀▀", "Tidal range", "spring ▆▆▆"):
            await wait_for_text(app, text)
        assert "image_url" not in provider.sent and app.text.count("f7 opens it") == 2

        await app.press("V")
        assert app.screen.input.text == "V"
        await app.press("f7")
        await app.type("bar", "enter")
        assert Image.open(saved_files()[0]).size == (800, 480)
