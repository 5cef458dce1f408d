"""The reader of a chat that it holds a window of."""

import threading

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.store.window import ChatWindow
from fieldterm.screens.reader.long_chat import LongChatScreen
from fieldterm.screens.reader.timeline import TimelineScreen
from tests.claude_logs import address
from tests.long_chats import long_log, small_chunks  # noqa: F401
from tests.screens.driver import LARGE, run_app

pytestmark = pytest.mark.usefixtures("small_chunks")


@pytest.fixture
def chat(archive, home):
    """A log of 183 blocks on its branch, the addresses of its replies, and an abandoned reply."""
    log, replies = long_log(60)
    abandoned = log.turn("A detour", "Answer 7 again")
    log.user("The last question", parent=replies[-1])
    log.result(log.call("Bash", command="tides"), "High")
    replies.append(log.reply("The last answer"))
    log.write(home)
    index(archive, quick=True)
    return log, [address(reply) for reply in replies], address(abandoned)


async def open_chat(app, log, at=None):
    await app.app.navigator.open_chat(log.name, at)
    await app.settle()
    assert isinstance(app.screen, LongChatScreen)
    return app.screen.transcript


def holds_window(transcript):
    return isinstance(transcript.chat, ChatWindow) and len(transcript.rows.blocks) < 90


async def test_moving_slides_the_window_and_reaches_both_ends(archive, chat):
    log, replies, _ = chat
    async with run_app(archive, LARGE) as app:
        transcript = await open_chat(app, log, replies[30])
        first_window = transcript.chat
        assert "93/183" in app.text and "31 Question 30" in app.text
        for number in range(31, 39):
            await app.press("]")
            assert transcript.blocks_at_cursor[0].text == f"Question {number}"
        assert transcript.chat is not first_window and "115/183" in app.text
        await app.press("G")
        assert transcript.address == replies[-1] and "branch 1 of 2, current" in app.text
        await app.press("g")
        assert "1/183" in app.text and holds_window(transcript)
        await app.press("tab", "G")
        assert transcript.blocks_at_cursor[0].text == "The last question"
        assert holds_window(transcript)


async def test_find_and_go_to_load_only_windows(archive, chat):
    log, replies, abandoned = chat
    async with run_app(archive) as app:
        transcript = await open_chat(app, log)
        await app.press("/")
        await app.type("answer 7", "enter")
        assert transcript.address == replies[7] and "match 1 of 2" in app.text
        await app.press("n")
        assert transcript.address == abandoned and "abandoned branch" in app.text
        await app.press("a")
        await app.type(replies[25], "enter")
        assert transcript.address == replies[25]
        await app.press("a")
        await app.type("nowhere.b0", "enter")
        assert "has no node 'nowhere'" in app.text and holds_window(transcript)


async def test_a_new_line_is_followed_only_at_the_end(archive, home, chat):
    log, replies, _ = chat

    async def add_turn(request):
        log.turn(request, f"{request} is done")
        log.write(home)
        index(archive, quick=True)
        app.app.services.index_events.publish(IndexEvent(changed=True))
        await app.settle()

    async with run_app(archive) as app:
        transcript = await open_chat(app, log, replies[20])
        await add_turn("Springs")
        assert transcript.address == replies[20] and "63/185" in app.text
        await app.press("G")
        await add_turn("Neaps")
        assert "Neaps is done" in app.text and "187/187" in app.text
        assert holds_window(transcript)


@pytest.mark.parametrize("keys", ["b", "v G", "t", "d"])
async def test_what_needs_the_whole_chat_loads_it(archive, chat, keys):
    log, replies, _ = chat
    async with run_app(archive) as app:
        transcript = await open_chat(app, log, replies[20])
        await app.press(*keys.split())
        assert not isinstance(transcript.chat, ChatWindow)
        if keys == "b":
            assert transcript.blocks_at_cursor[0].text == "A detour"
        elif keys == "v G":
            assert len(transcript.selection) == 121
        elif keys == "t":
            assert isinstance(app.screen, TimelineScreen)
        else:
            assert app.screen is not transcript.screen


async def test_escape_cancels_the_loading(archive, chat, monkeypatch):
    log, replies, _ = chat
    may_load = threading.Event()
    async with run_app(archive) as app:
        transcript = await open_chat(app, log, replies[20])
        load = app.app.services.archive.load
        monkeypatch.setattr(
            app.app.services.archive,
            "load",
            lambda *arguments, **options: may_load.wait(30) and load(*arguments, **options),
        )
        await app.pilot.press("b")
        await app.until(lambda: "Loading the whole chat: 0%" in app.text)
        await app.press("escape")
        may_load.set()
        assert app.screen is transcript.screen and "Loading" not in app.text
        assert holds_window(transcript) and transcript.address == replies[20]
