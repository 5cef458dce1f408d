import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.model import Usage
from fieldterm.screens.reader.screen import ReaderScreen
from tests.claude_logs import ClaudeLog
from tests.screens.driver import README, SMALL, matches_snapshot, open_in_reader, run_app
from tests.screens.reader.test_timeline import long_chat


def priced_chat():
    chat = long_chat(12)
    for number, node in enumerate(chat.nodes.values()):
        if node.blocks[0].kind != "user":
            node.model = "heron-large"
            node.usage = Usage(node.id, 40, 120, cache_read=900 * number, cost=0.01)
    return chat


async def test_a_failure_is_inspected_costed_seen_as_it_stood_and_opened(archive):
    async with run_app(archive) as app:
        await open_in_reader(app, priced_chat())
        await app.press("T", "n")
        failure = app.screen.rows.selected
        assert "tool · Bash · 4.0 s · failed" in app.text and "58 rows" in app.text
        await app.press("a")
        assert f"As it stood at row {failure.number}" in app.text
        assert app.screen.rows.items[-1].block is failure.block
        await app.press("a", "c")
        assert app.screen.costs.selected.request.first_row == failure.number
        assert "so far" in app.text and "$0.0100" in app.text
        await app.press("down", "up", "c", "s")
        assert "clock" in app.text
        await app.press("enter")
        assert isinstance(app.screen, ReaderScreen)
        assert app.screen.transcript.blocks_at_cursor == [failure.block]


async def test_a_chat_without_times_has_no_timeline(archive):
    async with run_app(archive) as app:
        await open_in_reader(app, long_chat(8, timed=False))
        await app.press("T", "s", "c")
        assert "Step 0" in app.text and "replies" not in app.text and "scale" not in app.text


async def test_new_rows_appear_and_only_a_cursor_at_the_end_follows_them(archive, home):
    async def grow(request):
        log.turn(request)
        index(archive, [log.write(home)])
        app.app.services.index_events.publish(IndexEvent(changed=True))
        await app.until(lambda: request in app.text)

    log = ClaudeLog()
    log.turn("When is high water?")
    index(archive, [log.write(home)])
    async with run_app(archive) as app:
        await app.press("enter", "T", "G")
        await grow("And low?")
        assert app.screen.rows.selected.number == 4
        await app.press("up")
        await grow("And tomorrow?")
        assert app.screen.rows.selected.number == 3


async def test_the_large_timeline_keeps_its_selection_in_every_scale(archive):
    async with run_app(archive) as app:
        await open_in_reader(app, long_chat(12))
        await app.press("t", "n")
        for label in ("in real time", "as instants", "in order", "by duration"):
            await app.press("s")
            assert label in app.text and app.screen.lanes.selected.block.failed


@pytest.mark.parametrize(("size", "keys"), [(SMALL, "Tn"), (README, "Tnc")], ids=["rows", "cost"])
def test_screen(snap_compare, archive, size, keys):
    async def scene(app):
        await open_in_reader(app, priced_chat())
        await app.press(*keys)
        assert "▲" in app.text and "Bash · 4.0 s · failed" in app.text

    assert matches_snapshot(snap_compare, archive, scene, size)
