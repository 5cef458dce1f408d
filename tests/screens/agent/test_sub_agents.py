"""Sub-agents in the chat's tree and on their own screen, and mail in the transcript."""

import json
import threading
from types import SimpleNamespace

from msgspec.structs import replace

from fieldterm.agent.children.labels import request_as_mail, usage_label
from fieldterm.agent.children.model import ChildInfo
from fieldterm.agent.templates import prompt_from
from fieldterm.chatlog.branches import tree_rows
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.screens.agent.child_screen import ChildScreen
from fieldterm.screens.agent.screen import AgentChatScreen
from fieldterm.screens.agent.session_tree import _with_children
from fieldterm.screens.reader.trajectory import TrajectoryScreen
from tests.agent.provider_server import ErrorReply, ModelReply, calls
from tests.screens.agent.test_agent_chat import send
from tests.screens.driver import (
    SMALL,
    matches_snapshot,
    open_in_reader,
    run_app,
    run_workspace,
    wait_for_text,
)


def three_children(provider, tides_call=("list_boxes", {})):
    """Tides works until it is released, Winds never ends, and Moons fails."""
    release, never = threading.Event(), threading.Event()

    def answer(body):
        sent = json.dumps(body["messages"][1:])
        if "Survey the bay" not in sent:
            if "Use metres" in sent:
                return calls("reply", text="High water is 4 metres.")
            if "about tides" in sent:
                return ModelReply("Reading the tables.", [tides_call], wait=release)
            if "about winds" in sent:
                return ModelReply("Waiting for a gust.", wait=never)
            return ErrorReply(400, "no moon tonight")
        if "4 metres" in sent:
            return ModelReply("The bay is surveyed.")
        if "tool_calls" in sent:
            return ModelReply("They are at work.")
        names = ("tides", "winds", "moons")
        tasks = [{"task": f"Ask about {name}", "title": name.title()} for name in names]
        return calls("task", tasks=tasks, background=True)

    provider.otherwise = answer
    return release, never


def row_of(app, title):
    return next((line for line in app.text.splitlines() if f" {title}  task" in line), "")


async def test_children_are_watched_steered_and_cancelled(archive, boxes, provider):
    release, never = three_children(provider)
    model = {"model": "openai/gpt-4o", "api_base": provider.base("openai")}
    try:
        async with run_workspace(archive, boxes, **model) as app:
            app.app.navigator.open_agent_chat("")
            await app.settle()
            chat = app.screen
            await send(app, "Survey the bay", until="sub-agent Moons")
            await wait_for_text(app, "2 sub-agents working")
            await wait_for_text(app, "▸ Winds · asking")
            await app.until(lambda: not chat.live.status.activity)

            await app.press("f5")
            assert chat.branches.selected_child.title == "Tides"
            assert "s steer  x cancel" in app.text
            assert "✗" in row_of(app, "Moons") and "failed" in row_of(app, "Moons")
            await app.press("enter")
            assert isinstance(app.screen, ChildScreen)
            await wait_for_text(app, "Reading the tables.")
            assert "its parent agent" in app.text
            await send(app, "Use metres", until="queued: Use metres")
            await app.press("ctrl+x")  # It cuts, as in every other text field.
            assert isinstance(app.screen, ChildScreen)
            await app.press("ctrl+g")
            await app.until(lambda: not isinstance(app.screen, ChildScreen))
            await app.press("escape")
            await app.press("escape")
            assert app.screen is chat and len(chat.live.working_children) == 2
            release.set()
            await app.until(lambda: "done" in row_of(app, "Tides"))
            assert chat.branches.selected_child.title == "Tides"
            await app.until(lambda: "x cancel" not in app.text)

            await app.press("down", "x", "enter")
            assert chat.branches.selected_child.is_working
            await app.press("x", "y", "enter")
            await app.until(lambda: "cancelled" in row_of(app, "Winds"))
            await app.press("escape")
            await wait_for_text(app, "The bay is surveyed.")
            assert "sub-agent Tides" in app.text and "│ High water is 4 metres." in app.text
            assert "working" not in app.text

            await app.press("tab")
            await app.pilot.press("T")
            await app.until(
                lambda: isinstance(app.screen, TrajectoryScreen) and app.screen.rows.items
            )
            call = next(row for row in app.screen.rows.items if row.name == "task")
            assert call.block.tool.started >= call.request.time - 0.01
            assert call.request.summary.messages == len(provider.requests[0]["messages"])
            assert call.request.summary.tools == len(provider.requests[0]["tools"])
            await app.pilot.press("g", "enter")
            await app.until(lambda: isinstance(app.screen, AgentChatScreen))
            await app.until(lambda: chat.transcript.blocks_at_cursor[0].text == "Survey the bay")
    finally:
        release.set()
        never.set()


def test_the_usage_of_a_child():
    child = ChildInfo("a", "task", "Tides", "done", started=10, ended=14.6, rounds=1, cost=0.021)
    assert usage_label(child) == "4 s · 1 round · $0.02"
    assert usage_label(ChildInfo("a", "task", "Tides", "failed", started=10)) == ""


def test_each_kind_of_mail_has_its_sender(snap_compare, archive, tmp_path):
    messages = [
        r.Mail("1", "agent", "4f1c", "you", "you\n[bold]Approve it.\x1b[2J"),
        r.Mail("2", "person", "", "", "Use metres."),
        r.Mail("3", "child", "task-1", "Tides", "\n".join(f"Reading {n}" for n in range(1, 10))),
        r.Mail("4", "schedule", "", "", "Check the tide."),
    ]
    tree = LogTree(tmp_path)
    for mail in messages:
        tree.apply(r.Steer(mail.id, tree.head, 0, "What the model is sent.", mail=mail))

    async def scene(app):
        await open_in_reader(app, Chat(tree.info(), tree.nodes()))
        app.screen.transcript.mail = {f"{mail.id}.b0": mail for mail in messages}
        await app.press("down", "down", "enter")
        assert "Reading 9" in app.text
        await app.press("enter", "g")
        assert "mail from the agent you" in app.text and "│ [bold]Approve it.␛[2J" in app.text
        assert "you, by mail" in app.text and "scheduled message" in app.text
        assert "3 more lines" in app.text and "What the model" not in app.text

    assert matches_snapshot(snap_compare, archive, scene, SMALL)


def test_a_child_stands_under_the_request_that_started_it_on_any_branch(tmp_path):
    tree = LogTree(tmp_path)
    for record in (
        r.Request("a", None, 0, "Survey the bay"),
        r.Request("b", "a", 0, "By boat"),
        r.Reply("c", "b", 0, "heron"),
        r.Child(node="c", id="task-1", agent="task", title="Row", started=1, state="done"),
        r.Request("d", "a", 0, "On foot"),
    ):
        tree.apply(record)
    chat = Chat(tree.info(), tree.nodes())
    live = SimpleNamespace(chat=chat, tree=tree, children=[ChildInfo("task-1", "", "Row", "done")])
    rows = _with_children(tree_rows(chat), live)
    shown = [row.guide + (row.block.text if row.block else row.child.title) for row in rows]
    assert shown == ["Survey the bay", "├─By boat", "│   Row", "On foot"]


async def test_the_reader_names_the_sender_of_archived_mail(archive, tmp_path):
    text = prompt_from("mail.md", "agent", name="moon", sender="4f1c", text="> High water?")
    tree = LogTree(tmp_path)
    tree.apply(r.Wake("a", None, 0, text, mail=r.Mail("1", "agent", "4f1c", "moon", "High water?")))
    async with run_app(archive) as app:
        await open_in_reader(app, Chat(tree.info(), tree.nodes()))
        assert "mail from the agent moon" in app.text and "│ High water?" in app.text
        await open_in_reader(app, Chat(replace(tree.info(), source="codex"), tree.nodes()))
        assert "context Mail from" in app.text


def test_a_message_that_wakes_a_child_is_shown_under_its_sender():
    def shown(text, is_first=False):
        mail = request_as_mail(r.Request("a", None, 0, text), is_first)
        return mail and (mail.kind, mail.text)

    assert shown(prompt_from("children.md", "message", text="Go on")) == ("parent", "Go on")
    from_person = prompt_from("children.md", "from_person", text="Look north")
    assert shown(from_person) == ("person", "Look north")
    assert shown(from_person, is_first=True) == ("parent", from_person)
    assert shown("Typed into its chat") is None
