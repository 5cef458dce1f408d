"""Each scene asserts what it did, and is then compared with its picture at two sizes."""

from pathlib import Path

import pytest

from tests.screens.driver import LARGE, README, SMALL, matches_snapshot

ROOT = Path(__file__).parents[2]


async def chats(app):
    assert [chat.name for chat in app.screen.list.items][:2] == ["tides/rollover", "tides/offline"]
    assert "invented" in app.text


async def search(app):
    await app.type("/janu")
    assert "x2.b2" in [hit.address for hit in app.screen.list.selected.hits]


async def reader(app):
    await app.press("enter", "]", "j", "enter", "j", "j", "j", "j")
    assert app.screen.transcript.address == "a2.b3"
    assert "5 tool calls · 12 s · 1 failed · 3 edits" in app.text


async def picture(app):
    await app.press("enter", "G", "enter")
    assert "▀" in app.text


async def tree(app):
    await app.press("enter", "tab", "j")
    assert app.screen.transcript.address == "x1.b0"
    assert "abandoned" in app.text


async def writing(app):
    await app.press("enter", "]", "v", "j", "w")
    await app.type("Zones went in.")
    assert "New lens block over 7 blocks" in app.text


async def lens_viewer(app):
    await app.press("enter", "z", "left", "right", "j")
    assert [column.address for column in app.screen.columns] == [
        "lens:gist.b0",
        "lens:story.b1",
        "a1.b1",
    ]


async def help_page(app):
    await app.press("enter", "?")
    assert "Zoom out to a lens over this chat" in app.text


async def palette(app):
    await app.press("enter", ":")
    await app.type("lens")
    assert "Draft a lens" in app.text and "Rename" not in app.text


async def every_key(app):
    await app.press("?", "tab")
    assert "agent.escape" in app.text


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "200x50"])
@pytest.mark.parametrize(
    "scene", [chats, search, reader, picture, tree, writing, lens_viewer, help_page]
)
def test_screen(snap_compare, demo, scene, size):
    assert matches_snapshot(snap_compare, demo, scene, size)


@pytest.mark.parametrize("scene", [palette, every_key])
def test_small_screen(snap_compare, demo, scene):
    assert matches_snapshot(snap_compare, demo, scene, SMALL)


def test_archive_for_the_readme(snap_compare, demo):
    async def scene(app):
        await app.type("/day")
        assert len(app.screen.list.items) > 1 and app.screen.preview.transcript.chat

    assert matches_snapshot(snap_compare, demo, scene, README)


def test_finding_for_the_readme(snap_compare, demo):
    async def scene(app):
        await app.type("/the day the tests failed in winter")
        assert app.screen.list.selected.hits[0].address == "x2.b2"

    assert matches_snapshot(snap_compare, demo, scene, SMALL)


@pytest.mark.parametrize("theme", ["dark", "light", "high-contrast"])
def test_theme(snap_compare, demo, theme):
    assert matches_snapshot(snap_compare, demo, lens_viewer, README, theme=theme)


def test_no_color(snap_compare, demo, monkeypatch):
    async def scene(app):
        await lens_viewer(app)
        assert "░" in app.text

    monkeypatch.setenv("NO_COLOR", "1")
    assert matches_snapshot(snap_compare, demo, scene, SMALL)


@pytest.mark.parametrize(
    ("picture", "snapshot"),
    [
        ("find", "test_snapshots/test_finding_for_the_readme"),
        ("blame", "test_blame_screen/test_blame_for_the_readme"),
        ("zoom", "test_snapshots/test_screen[lens_viewer-80x24]"),
        ("lens-viewer", "test_snapshots/test_theme[dark]"),
        ("archive", "test_snapshots/test_archive_for_the_readme"),
        ("workspace", "test_workspace/test_picture_for_the_readme"),
        ("agent", "test_agent_chat/test_picture[rewound-136x30]"),
    ],
)
def test_the_readme_shows_the_real_app(picture, snapshot):
    shown = (ROOT / f"docs/{picture}.svg").read_text()
    assert shown == (ROOT / f"snapshots/{snapshot}.svg").read_text()
