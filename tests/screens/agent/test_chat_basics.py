"""The boxes beside the chat, its header, its history, and how it calls for the person."""

import threading
import time
from types import SimpleNamespace

import pytest

from fieldterm.agent.types import AgentStatus, TurnEnd
from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.engine import protocol as p
from fieldterm.screens.agent.format import status_bar
from fieldterm.screens.agent.header import ChatUsage, chat_usage, model_and_usage
from fieldterm.screens.agent.message_history import MessageHistory
from fieldterm.screens.agent.screen import AgentChatScreen
from fieldterm.screens.attention import Attention
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.workspace.screen import WorkspaceScreen
from fieldterm.settings import Settings
from fieldterm.theme_files import load_themes
from tests.agent.provider_server import ModelReply, calls
from tests.screens.agent.test_agent_chat import send
from tests.screens.driver import run_workspace, wait_for_text


@pytest.fixture
def theme():
    return ThemeStyles(load_themes().palettes["dark"], False)


def tree_of(folder, *records):
    tree = LogTree(folder)
    for record in records:
        tree.apply(record)
    return tree


async def test_a_chat_beside_its_boxes(archive, boxes, provider):
    boxes.new("Long", "import time\ntime.sleep(600)")
    boxes.new("Kite", "1")
    kite = boxes.box("Kite").id
    go = threading.Event()
    provider.will(calls("set_box", box=kite, code="6 * 7000"), calls("run_box", box=kite))
    provider.will(ModelReply("Flown.", wait=go), "Afresh.")
    model = {"model": "openai/gpt-4o", "api_base": provider.base("openai")}
    async with run_workspace(archive, boxes, (140, 40), **model) as app:
        rings = []
        app.app.bell = lambda: rings.append(1)
        await app.pilot.press("r")
        await app.until(lambda: boxes.box("Long").state == "running")
        await app.pilot.press("A")
        await wait_for_text(app, "time.sleep(600)")
        chat = app.screen
        await send(app, "Fly it", until="Let run_box run code?")
        await app.until(lambda: chat.boxes.box.code == "6 * 7000" and rings == [1])

        await app.pilot.press("f2")
        await wait_for_text(app, "f12 agent needs approval")
        await app.pilot.press("f2")
        await app.until(lambda: app.screen is chat and chat._guard.is_ready)
        assert "f12" not in app.text
        await send(app, "y", until="waiting for Long to finish…")

        await app.pilot.press("ctrl+o")
        await app.until(lambda: isinstance(app.screen, WorkspaceScreen))
        await app.pilot.press("x")
        go.set()
        await wait_for_text(app, "f12 agent replied")
        assert len(rings) == 2
        await app.press("f12")
        await wait_for_text(app, "42000")
        assert "Flown." in app.text and not chat.branches.display
        header = app.text.splitlines()[0]
        assert "openai/gpt-4o · <$0.01 · context <1%" in header

        address = chat.live.chat.branch()[0].address
        assert address not in app.text and kite not in app.text
        await app.press("f8")
        assert address in app.text
        await app.press("f5")
        assert app.screen.focused is chat.branches and not chat.boxes.display
        await app.press("f5")
        assert app.screen.focused is chat.input and chat.boxes.display

        await app.type("/new", "enter")
        assert "new chat · 1 branch" in app.text and "Flown." not in app.text
        assert "context" not in app.text.splitlines()[0] and chat.input.text == ""
        await app.press("up", "up")
        assert chat.input.text == "Fly it"
        await app.type(" again", "enter")
        await wait_for_text(app, "Afresh.")
        assert "Fly it again" in provider.sent and "Flown." not in provider.sent
        assert boxes.box("Kite").code == "6 * 7000"

        await app.press("tab", "tab", "tab")
        assert app.screen.focused is chat.boxes.boxes
        await app.pilot.resize_terminal(80, 24)
        await app.until(lambda: app.screen.focused is chat.input and not chat.boxes.display)
        await app.pilot.resize_terminal(140, 40)
        await app.press("tab", "tab", "tab", "enter")
        assert not isinstance(app.screen, AgentChatScreen)
        await app.until(lambda: app.screen.editor.has_focus)
        assert app.screen.editor.text == "6 * 7000"


def test_history_keeps_the_draft_and_edits_and_skips_repeats(tmp_path):
    texts = ["one", "two", "one"]
    tree = tree_of(tmp_path, *(r.Request(str(n), None, n, text) for n, text in enumerate(texts)))
    history = MessageHistory()
    history.record("/usage")
    assert history.step(1, "draft", tree) is None
    assert history.step(-1, "draft", tree) == "/usage"
    assert history.step(-1, "/usage", tree) == "one"
    assert history.step(-1, "one, edited", tree) == "two"
    assert history.step(-1, "two", tree) is None
    assert history.step(1, "two", tree) == "one, edited"
    assert history.step(1, "one, edited", tree) == "/usage"
    assert history.step(1, "/usage", tree) == "draft"


def test_cost_counts_every_branch_and_context_only_this_one(tmp_path):
    tree = tree_of(
        tmp_path,
        r.Request("a", None, 1, "first"),
        r.Reply("b", "a", 2, "m"),
        r.Replied("b", usage=Usage("b", 1, 20, 300, 4000, 0.5)),
        r.Reply("c", "b", 3, "m"),
        r.Replied("c", usage=Usage("c", 9000, 9, cost=0.25)),
        r.Head("b", 4),
    )
    assert chat_usage(tree) == ChatUsage(0.75, 4321)


@pytest.mark.parametrize(
    ("usage", "window", "width", "expected"),
    [
        (ChatUsage(), 0, 60, "maker/a-long-name"),
        (ChatUsage(0, 12_345), 0, 60, "maker/a-long-name · context 12.3k tokens"),
        (ChatUsage(1.5, 900), 1000, 60, "maker/a-long-name · $1.50 · context 90%"),
        (ChatUsage(1.5, 900), 1000, 35, "a-long-name · $1.50 · context 90%"),
    ],
)
def test_the_header_shows_only_what_is_known(theme, usage, window, width, expected):
    assert model_and_usage("maker/a-long-name", usage, window, width, theme).plain == expected


def test_a_wait_says_for_what_and_how_long(tmp_path, theme, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1000.0)

    def line(**status):
        live = SimpleNamespace(status=AgentStatus(**status), tree=tree_of(tmp_path))
        return status_bar(live, "^o", theme)[0].plain

    assert line(activity="asking m", since=999) == "asking m…"
    assert line(activity="asking m", since=976) == "asking m… 24 s"
    assert line(activity="calling", since=870, behind="Long") == "waiting for Long to finish… 2 min"


class Terminal:
    """What `Attention` uses of the app."""

    def __init__(self, **settings):
        self.services = SimpleNamespace(settings=Settings(**settings))
        self.app_focus, self.screen_stack, self.written = True, [], ""

    def write_to_terminal(self, text):
        self.written += text

    def bell(self):
        self.written += "\a"

    def show_message(self, text):
        pass


def test_an_approval_rings_once_and_holds_the_title_until_it_is_answered():
    terminal = Terminal()
    attention = Attention(terminal, lambda: None)
    for _ in range(2):
        attention.update(p.ChatChanged(["b1"], {"b1": "\x1b]secret"}))
    assert terminal.written == "\a\x1b[22;2t\x1b]2;● agent needs approval - fieldterm\x1b\\"
    assert attention.notice.chat == "b1"
    attention.update(p.ChatChanged(["b1"]))
    assert attention.notice is None and terminal.written.endswith("\x1b[23;2t")


@pytest.mark.parametrize(
    ("end", "bell", "rings", "label"),
    [
        (TurnEnd(1, "asked"), True, 1, "agent has a question"),
        (TurnEnd(1, "failed"), False, 0, "agent failed"),
        (TurnEnd(1, "done", is_read=True), True, 0, None),
        (TurnEnd(1e12, "done", is_read=True), True, 1, None),
        (TurnEnd(1e12, "stopped"), True, 0, None),
    ],
)
def test_which_ends_of_a_turn_ring_and_leave_a_mark(end, bell, rings, label):
    terminal = Terminal(bell=bell)
    attention = Attention(terminal, lambda: None)
    for _ in range(2):
        attention.update(p.ChatChanged([], ended={"document": end}))
    assert terminal.written.count("\a") == rings
    assert (attention.notice and attention.notice.label) == label


def test_a_reply_in_an_unfocused_terminal_holds_the_title_until_the_focus_returns():
    terminal = Terminal()
    terminal.app_focus = False
    attention = Attention(terminal, lambda: "document")
    attention.update(p.ChatChanged([], ended={"document": TurnEnd(1e12, "done", is_read=True)}))
    assert terminal.written.endswith("agent replied - fieldterm\x1b\\")
    terminal.app_focus = True
    attention.update_title()
    assert terminal.written.endswith("\x1b[23;2t")
