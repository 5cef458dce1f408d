"""One session of an editor, which is a chat of its own in the engine."""

import asyncio
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import acp
from acp import schema
from msgspec.structs import replace

from fieldterm.acp import inputs, permissions
from fieldterm.acp.content import code_block
from fieldterm.acp.updates import Update, Updates, commands_update, current_branch, message, notice
from fieldterm.agent.checkout.location import scope_after, whole_scope
from fieldterm.agent.decisions import Decision
from fieldterm.agent.providers.models import Models
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Approval, Permissions, TurnResult
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.remote_chat import POLL_SECONDS, RemoteChat
from fieldterm.errors import FieldtermError
from fieldterm.notebook.catalog import document_for
from fieldterm.settings import load_settings

_CLIENT_NAME = "editor"
_IDLE_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Options:
    """What the command's flags say of every session."""

    choose_models: Callable[[], Models]
    permissions: Permissions
    document: Path | None = None
    """With none, a session is in the document that we keep for its folder."""
    sandbox: str = ""


class EditorSession:
    def __init__(self, session_id: str, folder: Path, editor: acp.Client, options: Options) -> None:
        self.id = session_id
        self._scope: Scope | None = replace(whole_scope(folder), sandbox=options.sandbox)
        self._folder = folder
        self.document = options.document or document_for(folder)
        self._default_mode = options.permissions.mode or load_settings().approval_mode
        self.mode = self._default_mode
        self._editor = editor
        self._options = options
        self._updates = Updates(self.document)
        self._servers: dict[str, dict[str, Any]] = {}
        self._chat: RemoteChat | None = None
        self._connect_lock = asyncio.Lock()
        self._follower: asyncio.Task[None] | None = None
        self._notices: list[str] = []
        """These wait until the editor has been told the session's id."""
        self._commands: dict[str, str] = {}
        self._approval_id = ""
        self._question: asyncio.Task[None] | None = None
        self._prompts_running = 0
        self._cancels = 0

    async def open(self, mcp_servers: list[Any]) -> None:
        """Connect, and replay the chat's current branch to the editor."""
        self._servers = inputs.server_tables(mcp_servers)
        chat = await self._connected(after=0)
        self.mode = chat.state.status.mode or self._default_mode
        for record in await asyncio.to_thread(current_branch, self.document, chat.state.lines):
            await self._send(*self._updates.of(record, with_requests=True))
        self._follower = asyncio.create_task(self._follow())
        with suppress(FieldtermError):  # The first prompt will report what is wrong.
            if self._options.choose_models().main:
                await chat.call(p.WarmUp())

    async def close(self) -> None:
        """Stop the turn, since nobody is left to approve its calls."""
        for task in (self._follower, self._question):
            if task:
                task.cancel()
        if self._chat:
            with suppress(FieldtermError), self._chat.client:
                await self._chat.stop()
                if self._servers:
                    await self._chat.call(p.SetMcpServers(self.id))

    async def prompt(self, blocks: list[inputs.ContentBlock]) -> schema.PromptResponse:
        cancels = self._cancels
        self._prompts_running += 1
        try:
            with tempfile.TemporaryDirectory(prefix="fieldterm-") as scratch:
                text, files = await asyncio.to_thread(
                    inputs.message_of, blocks, self._folder, Path(scratch)
                )
                self._scope = scope_after(text, self._scope)
                chat = await self._connected()
                if self._cancels != cancels:
                    return schema.PromptResponse(stop_reason="cancelled")
                models = self._options.choose_models()
                result = await chat.say(text, models, self._permissions(), files)
        finally:
            self._prompts_running -= 1
        if result.ending == "command":
            await self._send(message(_command_reply(result.reply)))
        if self._cancels != cancels:  # The protocol wants this answer, however the turn ended.
            return schema.PromptResponse(stop_reason="cancelled")
        return _response(result)

    async def cancel(self) -> None:
        self._cancels += 1
        if self._chat:
            with suppress(p.EngineGoneError):
                await self._chat.stop()

    async def set_mode(self, mode: str) -> None:
        chat = await self._connected()
        await chat.call(p.Say(f"/mode {mode}", self.id, Models(), self._permissions()))
        await chat.refresh()
        if self.mode != mode:
            raise FieldtermError("The mode was not changed, because a box has replaced /mode.")

    def _permissions(self) -> Permissions:
        return replace(self._options.permissions, scope=self._scope)

    async def _connected(self, after: int = -1) -> RemoteChat:
        """Return the chat, in a new engine if the last one has stopped."""
        async with self._connect_lock:
            if self._chat is None or self._chat.client.closed.is_set():
                client = await asyncio.to_thread(Client.connect, self.document, _CLIENT_NAME)
                request = p.ReadChat(self.id, after=after, checkout=str(self._folder))
                try:
                    self._chat = await RemoteChat.open(client, request, self._on_change)
                except BaseException:
                    client.close()
                    raise
                if self._servers:
                    servers = p.SetMcpServers(self.id, str(self._folder), self._servers)
                    self._notices += await self._chat.call(servers)
            return self._chat

    async def _follow(self) -> None:
        """Follow the turns that no prompt began, such as one about a job that has ended."""
        with suppress(ConnectionError):  # The editor has gone.
            while self._chat:
                is_busy = self._chat.state.status.activity and not self._prompts_running
                await asyncio.sleep(POLL_SECONDS if is_busy else _IDLE_POLL_SECONDS)
                with suppress(FieldtermError):  # The next prompt reports it, or reconnects.
                    await self._chat.refresh()

    async def _on_change(self, state: p.ChatState) -> None:
        while self._notices:
            await self._send(notice(self._notices.pop(0)))
        if state.commands != self._commands:
            self._commands = state.commands
            await self._send(commands_update(state.commands))
        for record in state.lines:
            # The editor shows its own messages, but not one that was typed in the app.
            await self._send(*self._updates.of(record, with_requests=not self._prompts_running))
        mode = state.status.mode or self._default_mode
        if mode != self.mode:
            self.mode = mode
            await self._send(schema.CurrentModeUpdate(current_mode_id=mode))
        self._follow_approval(state.status.approval)

    def _follow_approval(self, approval: Approval | None) -> None:
        approval_id = approval.id if approval else ""
        if approval_id == self._approval_id:
            return
        self._approval_id = approval_id
        if self._question:  # It may have been answered in the app, or its turn stopped.
            self._question.cancel()
        self._question = asyncio.create_task(self._ask(approval)) if approval else None

    async def _ask(self, approval: Approval) -> None:
        assert self._chat
        with suppress(FieldtermError, ConnectionError):  # The question is no longer open.
            decision = await self._decision(approval)
            await self._chat.call(p.Approve(approval.id, decision, self.id))

    async def _decision(self, approval: Approval) -> Decision:
        if approval.secret:
            await self._send(notice(f"An editor cannot give the secret {approval.secret}."))
            return "no"
        root = Path(self._scope.root) if self._scope else self._folder
        call = self._updates.running_call
        return await permissions.ask_editor(self._editor, self.id, approval, call, root)

    async def _send(self, *updates: Update) -> None:
        for update in updates:
            await self._editor.session_update(session_id=self.id, update=update)


def _command_reply(text: str) -> str:
    """An editor draws Markdown, which would run the lines of a command's table together."""
    return code_block(text) if "\n" in text else text


def _response(result: TurnResult) -> schema.PromptResponse:
    if result.ending == "stopped":
        return schema.PromptResponse(stop_reason="cancelled")
    if result.ending == "capped":
        return schema.PromptResponse(stop_reason="max_turn_requests")
    if result.problem:
        raise FieldtermError(result.problem)
    return schema.PromptResponse(stop_reason="max_tokens" if result.cut_short else "end_turn")
