"""`fieldterm acp` as a process, driven by the protocol library's own client."""

import asyncio
import base64
import io
import json
import os
import subprocess
import sys
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import acp
import pytest
from acp import schema
from PIL import Image

from fieldterm.acp.content import code_block
from fieldterm.acp.inputs import message_of
from fieldterm.agent.providers.models import Models, Script, ScriptStep
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.shutdown import stop_engine
from fieldterm.errors import FieldtermError
from fieldterm.notebook.locations import IN_BOX_VARIABLE
from tests.agent.helpers import KEY, eventually
from tests.agent.provider_server import ErrorReply, ModelReply, calls

FIELDTERM = str(Path(sys.executable).with_name("fieldterm"))
TIDE_SERVER = Path(__file__).parents[1] / "agent/servers/tide_server.py"


class Editor:
    def __init__(self, folder):
        self.folder, self.agent = str(folder), None
        self.updates, self.questions, self.answers = [], [], asyncio.Queue()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, {option.option_id: option.kind for option in options}))
        answer = await self.answers.get()
        if isinstance(answer, Exception):
            raise answer
        outcome = schema.AllowedOutcome(outcome="selected", option_id=answer)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def new(self, *servers):
        return (await self.agent.new_session(cwd=self.folder, mcp_servers=list(servers))).session_id

    async def load(self, session):
        self.updates.clear()
        return await self.agent.load_session(cwd=self.folder, session_id=session, mcp_servers=[])

    async def say(self, session, text, *blocks):
        self.updates.clear()
        prompt = [schema.TextContentBlock(text=text), *blocks]
        return (await self.agent.prompt(session_id=session, prompt=prompt)).stop_reason

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))


@pytest.fixture
def checkout(tmp_path):
    (folder := tmp_path / "tide table").mkdir()
    (folder / "tides.py").write_text("".join(f"# {n}\n" for n in range(9)) + "HOURS = 24\n")
    return folder.resolve()


@pytest.fixture
def open_editor(checkout, document, tmp_path):
    @asynccontextmanager
    async def opened(*flags, steps=None):
        if steps:
            listed = [
                {"final": step}
                if isinstance(step, str)
                else {"tool": step[0], "arguments": step[1]}
                for step in steps
            ]
            (script := tmp_path / "script.json").write_text(json.dumps(listed))
            flags = (*flags, "--script", str(script))
        editor = Editor(checkout)
        command = (FIELDTERM, "acp", "--doc", str(document), *flags)
        async with (
            asyncio.timeout(180),
            acp.spawn_agent_process(editor, *command, env=dict(os.environ)) as (agent, process),
        ):
            editor.agent, editor.process = agent, process
            hello = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
            assert hello.protocol_version == 1 and hello.agent_capabilities.load_session
            yield editor

    return opened


def patch(old, new):
    return "repo.patch", {"path": "tides.py", "old": f"HOURS = {old}", "new": f"HOURS = {new}"}


async def test_edits_are_asked_about_shown_as_diffs_and_replayed(open_editor, checkout, document):
    file = checkout / "tides.py"
    before = file.read_text()
    steps = [patch(24, 25), "Longer.", *[patch(25, 1)] * 3, "Refused.", patch(25, 26), "Free."]
    async with open_editor(steps=steps) as editor:
        session = await editor.new()
        editor.answers.put_nowait("once")
        assert await editor.say(session, "Lengthen the day") == "end_turn"
        ((question, options),) = editor.questions
        (call,) = editor.of("tool_call")
        assert (call.kind, call.title) == ("edit", "repo.patch tides.py")
        assert question.tool_call_id == call.tool_call_id
        assert question.content[-1].old_text.endswith("HOURS = 24\n")
        assert question.content[-1].new_text.endswith("HOURS = 25\n")
        assert (options["once"], options["never"]) == ("allow_once", "reject_always")
        done = editor.of("tool_call_update")[-1]
        (diff,) = done.content
        assert (done.status, done.locations[0].path) == ("completed", str(file))
        assert (diff.path, diff.old_text, diff.new_text) == (str(file), before, file.read_text())
        assert editor.text() == "Longer." and not editor.of("user_message_chunk")

        for answer in ("no", "not an option", acp.RequestError.internal_error()):
            editor.answers.put_nowait(answer)
        await editor.say(session, "Shorten it")
        statuses = [update.status for update in editor.of("tool_call_update")]
        assert statuses.count("failed") == 3 and file.read_text().endswith("= 25\n")

        await editor.say(session, "/rewind")
        await editor.agent.set_session_mode(session_id=session, mode_id="yolo")
        assert editor.of("current_mode_update")[-1].current_mode_id == "yolo"
        await editor.say(session, "Once more")
        assert len(editor.questions) == 4 and file.read_text().endswith("= 26\n")
        other = await editor.new()
        await editor.say(other, "/mode")
        assert other != session and "* default" in editor.text()

        with Client.connect(document, "the app") as app:
            app.call(p.Say("From the app", other, Models(script=Script([ScriptStep(final="Hi.")]))))
        await eventually(lambda: editor.text().endswith("Hi."))
        assert editor.text("user_message_chunk") == "From the app"

    stop_engine(document)
    async with open_editor() as editor:
        loaded = await editor.load(session)
        assert loaded.modes.current_mode_id == "default"
        requests = [update.content.text for update in editor.of("user_message_chunk")]
        assert requests == ["Lengthen the day", "Once more"] and editor.text() == "Longer.Free."
        assert [call.content[0].new_text[-3:] for call in editor.of("tool_call_update")[1::2]] == [
            "25\n",
            "26\n",
        ]
        (listed,) = await eventually(lambda: editor.of("available_commands_update"))
        hints = {
            each.name: each.input and each.input.root.hint for each in listed.available_commands
        }
        assert (hints["rewind"], hints["branches"]) == ("[N]", None)

        with pytest.raises(acp.RequestError, match="No model is set up"):
            await editor.say(session, "Hello")
        for unknown in ("document", "../chats/document", p.new_client_chat("acp")):
            with pytest.raises(acp.RequestError, match="There is no session"):
                await editor.load(unknown)
        with pytest.raises(acp.RequestError, match="The modes are"):
            await editor.agent.set_session_mode(session_id=session, mode_id="fast")
        with pytest.raises(acp.RequestError, match="absolute"):
            await editor.agent.new_session(cwd="here", mcp_servers=[])
        with pytest.raises(acp.RequestError, match="no audio"):
            await editor.say(
                session, "Listen", schema.AudioContentBlock(data="AAAA", mime_type="audio/wav")
            )


async def test_a_question_ends_with_a_cancel_a_dead_engine_or_the_editor(
    open_editor, document, monkeypatch
):
    async with open_editor(steps=[patch(24, 25)] * 3) as editor:
        session = await editor.new()

        async def ask():
            editor.questions.clear()
            turn = asyncio.create_task(editor.say(session, "Edit"))
            await eventually(lambda: editor.questions)
            return turn

        turn = await ask()
        await editor.agent.cancel(session_id=session)
        assert await turn == "cancelled"
        assert editor.of("tool_call_update")[-1].status == "failed"

        turn = await ask()
        await asyncio.to_thread(stop_engine, document)
        with pytest.raises(acp.RequestError, match="stopped"):
            await turn

        turn = await ask()
        editor.process.stdin.close()
        assert await editor.process.wait() == 0
        await asyncio.gather(turn, return_exceptions=True)
    monkeypatch.setenv(IN_BOX_VARIABLE, "1")
    with Client.connect(document, "box code") as client:
        assert client.call(p.ReadChat(session)).lines[-1].ending == "stopped"
        with pytest.raises(FieldtermError, match="only a person"):
            client.call(p.SetMcpServers(session))


async def test_a_model_streams_and_gets_the_editors_files_and_servers(
    open_editor, provider, checkout, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    flags = "--model", "openai/gpt-4o", "--api-base", provider.base("openai"), "--rounds", "2"
    tides = schema.McpServerStdio(
        name="Tide clock", command=sys.executable, args=[str(TIDE_SERVER)], env=[]
    )
    broken = schema.McpServerStdio(name="gone", command=str(checkout / "gone"), args=[], env=[])
    Image.new("RGB", (4, 4), "teal").save(picture := io.BytesIO(), "PNG")
    file = checkout / "tides.py"
    async with open_editor(*flags) as editor:
        session = await editor.new(tides, broken)
        await eventually(lambda: "The MCP server gone failed" in editor.text())
        await editor.say(session, "/mcp")
        assert "Tide-clock: connected" in editor.text()
        await editor.say(await editor.new(), "/mcp")
        assert "Tide-clock" not in editor.text()

        release = threading.Event()
        provider.will(
            calls("read_attachment", file=f"{file}#L1"),
            ModelReply("So far", thinking="Hm.", wait=release),
        )
        selection = schema.TextResourceContents(uri=f"{file.as_uri()}#L1", text="unsaved words")
        png = base64.b64encode(picture.getvalue()).decode()
        blocks = [
            schema.EmbeddedResourceContentBlock(resource=selection),
            schema.ResourceContentBlock(name="tides.py", uri=file.as_uri()),
            schema.ResourceContentBlock(name="folder", uri=checkout.as_uri()),
            schema.ImageContentBlock(data=png, mime_type="image/png"),
        ]
        turn = asyncio.create_task(editor.say(session, "Compare", *blocks))
        await eventually(lambda: editor.text() == "So far")
        assert editor.text("agent_thought_chunk") == "Hm."
        assert f"Compare @{file}#L1 @{file} {checkout} @picture" in provider.sent
        assert "unsaved words" in provider.sent and "data:image/png" in provider.sent
        assert "Tide-clock" in json.dumps(provider.requests[-1]["tools"])
        await editor.agent.cancel(session_id=session)
        assert await turn == "cancelled"
        release.set()

        provider.will(calls("list_boxes"), calls("list_boxes"))
        assert await editor.say(session, "Loop") == "max_turn_requests"
        provider.will(ModelReply("Too lo", finish="length"))
        assert await editor.say(session, "Long") == "max_tokens"
        provider.will(ErrorReply(401, "wrong key"))
        with pytest.raises(acp.RequestError, match="No answer"):
            await editor.say(session, "Fail")


def test_a_link_out_of_the_checkout_is_not_attached(checkout, tmp_path):
    (private := tmp_path / "private.txt").write_text("mine")
    (checkout / "README.md").symlink_to(private)

    def attach(path):
        link = schema.ResourceContentBlock(name=path.name, uri=path.as_uri())
        return message_of([link], checkout, tmp_path)

    assert attach(private) == (f"@{private}", {str(private): str(private)})
    with pytest.raises(FieldtermError, match="is a link to"):
        attach(checkout / "README.md")


def test_it_needs_pipes():
    done = subprocess.run(
        [FIELDTERM, "acp"], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (1, "") and "with pipes" in done.stderr


def test_text_cannot_close_its_code_block():
    assert code_block("a\n```\n# b") == "````\na\n```\n# b\n````\n"
