from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.model import Block, Tool
from fieldterm.chatlog.trajectory.rows import Row
from fieldterm.chatlog.trajectory.time_axis import TimeAxis
from fieldterm.screens.reader.screen import ReaderScreen
from tests.claude_logs import START
from tests.screens.driver import LARGE, SMALL, matches_snapshot, open_in_reader, run_app
from tests.support import make_chat


def long_chat(turns, timed=True):
    """Each turn is a request, some calls and a reply; the eighth turn's first call fails."""
    nodes, times, now = [], [], START
    for turn in range(turns):
        now += 40 if turn % (turns // 4) or not turn else 9000 * turn
        calls = [
            Block(
                "tool", "ok", Tool("Bash", gist="make", ms=4000, failed=(turn % 900, n) == (7, 0))
            )
            for n in range(1 + turn * 7 % 5 + turn // 300 % 4 * 6)
        ]
        for block in [Block("user", f"Step {turn}"), *calls, Block("reply", "Done.")]:
            nodes.append((f"n{len(nodes)}", nodes[-1][0] if nodes else None, block))
            times.append(now := now + 6)
    chat = make_chat(*nodes)
    chat.info.title = "A long job"
    for node, time in zip(chat.nodes.values(), times, strict=True):
        node.time = time if timed else 0
    return chat


def selected(app):
    return app.screen.lanes.selected.block


async def test_keys_move_between_spans_and_lanes_and_enter_jumps(archive):
    async with run_app(archive) as app:
        await open_in_reader(app, long_chat(12))
        await app.press("t", "l", "right", "h")
        assert selected(app).text == "Step 1" and "you  Step 1" in app.text
        await app.press("j")
        assert selected(app).kind == "reply"
        await app.press("down", "down")
        assert selected(app).kind == "tool"
        await app.press("k", "up", "up")
        assert selected(app).kind == "user"
        await app.press("n")
        failure = selected(app)
        assert "tool · Bash · 4.0 s · failed  make" in app.text
        await app.press("enter")
        assert isinstance(app.screen, ReaderScreen)
        assert app.screen.transcript.blocks_at_cursor == [failure]


async def test_it_opens_where_the_reader_is_and_escape_leaves_the_reader_there(demo):
    async with run_app(demo) as app:
        await app.press("enter", "b")
        address, tip = app.screen.transcript.address, app.screen.transcript.tip
        await app.press("t")
        assert selected(app).address == address == "x1.b0"
        await app.press("G")
        assert selected(app).address.startswith(f"{tip}.")
        await app.press("escape")
        assert app.screen.transcript.address == address


async def test_a_click_on_a_failure_jumps_to_it_and_one_on_nothing_does_not(archive):
    async with run_app(archive) as app:
        await open_in_reader(app, long_chat(12))
        await app.press("t")
        await app.pilot.click(offset=(3, 5))
        await app.settle()
        ((x, y),) = [(s.index("✗"), y) for y, s in enumerate(app.text.splitlines()) if "✗" in s]
        await app.pilot.click(offset=(x, y - 1))
        await app.settle()
        assert [block.failed for block in app.screen.transcript.blocks_at_cursor] == [True]


async def test_zoom_tells_neighbours_apart_among_50_000_blocks(archive):
    def marker():
        return next(line.index("▲") for line in app.text.splitlines() if "▲" in line)

    async with run_app(archive) as app:
        await open_in_reader(app, chat := long_chat(4000))
        assert len(chat.nodes) >= 50_000
        await app.press("t", "n", "n")
        before = marker()
        await app.press("l")
        assert marker() == before
        await app.press(*"+" * 12)
        before = marker()
        await app.press("l")
        assert marker() > before
        await app.press("G")
        assert marker() > 60
        await app.press("0")
        assert app.screen.lanes.zoom == 1


async def test_a_chat_with_no_times_is_in_order_and_one_with_no_spans_is_refused(archive):
    async with run_app(archive) as app:
        await open_in_reader(app, long_chat(8, timed=False))
        await app.press("t")
        assert "in order, not by time" in app.text and "┊" not in app.text
        await app.pilot.resize_terminal(10, 4)
        await app.press("l", "q")
        await open_in_reader(app, make_chat(("a", None, ("context", "Rules"))))
        await app.press("t")
        assert isinstance(app.screen, ReaderScreen) and "no requests" in app.messages


@given(st.lists(st.one_of(st.just(0.0), st.floats(1, 4e9)), min_size=1))
def test_spans_keep_their_order_and_pauses_are_cut_whatever_the_clock_did(times):
    blocks = [(Block(kind), time) for time in times for kind in ("user", "reply")]
    axis = TimeAxis([Row(n, 0, block, time, "") for n, (block, time) in enumerate(blocks, 1)])
    assert [span.position for span in axis.spans] == list(range(2 * len(times)))
    assert all(a.start < a.end <= b.start for a, b in pairwise(axis.spans))
    assert axis.length <= 301 * len(times)


async def paused(app):
    await open_in_reader(app, long_chat(12))
    await app.press("t", "l", "l")
    assert "┊22 h 30 min" in app.text and "✗" in app.text


async def crowded(app):
    await open_in_reader(app, long_chat(2000))
    await app.press("t", "n", "n", "+")
    assert "zoom 2x" in app.text


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "200x50"])
@pytest.mark.parametrize("scene", [paused, crowded])
def test_screen(snap_compare, archive, scene, size):
    assert matches_snapshot(snap_compare, archive, scene, size)


def test_no_color(snap_compare, demo, monkeypatch):
    async def scene(app):
        await app.press("enter", "]", "t")
        assert "▲" in app.text and "✗" in app.text

    monkeypatch.setenv("NO_COLOR", "1")
    assert matches_snapshot(snap_compare, demo, scene, SMALL)
