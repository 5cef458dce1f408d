"""Answers an editor's requests. The library does the JSON-RPC, and checks each message."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from fieldterm import __version__
from fieldterm.acp.inputs import ContentBlock
from fieldterm.acp.session import EditorSession, Options
from fieldterm.agent.types import MODES
from fieldterm.chatlog.sources.own.records import FOLDER
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError, describe

_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603
_NOT_FOUND = -32002


async def serve(options: Options) -> None:
    """Serve on standard input and output, until the editor closes them or ends the process."""
    agent = EditorAgent(options)
    # The library's protocol class also lists the optional methods, which it answers itself.
    serving = asyncio.create_task(acp.run_agent(cast(acp.Agent, agent)))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
    try:
        await asyncio.wait([serving])
        with suppress(asyncio.CancelledError):
            serving.result()
    finally:
        await agent.close()


class EditorAgent:
    _editor: acp.Client

    def __init__(self, options: Options) -> None:
        self._options = options
        self._sessions: dict[str, EditorSession] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self._sessions.values()))

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="fieldterm", version=__version__),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
            ),
            auth_methods=[],
        )

    async def new_session(
        self, cwd: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _errors_for_editor():
            session = self._new_session(p.new_client_chat("acp"), cwd)
            await self._open(session, mcp_servers)
        return schema.NewSessionResponse(session_id=session.id, modes=_modes(session))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _errors_for_editor():
            session = self._new_session(session_id, cwd)
            log = session.document / FOLDER / f"{session_id}.jsonl"
            is_known = session_id in self._sessions or (
                p.is_client_chat(session_id) and log.exists()
            )
            if not is_known:
                raise acp.RequestError(_NOT_FOUND, f"There is no session {session_id} in {cwd}.")
            if earlier := self._sessions.pop(session_id, None):
                await earlier.close()
            await self._open(session, mcp_servers)
        return schema.LoadSessionResponse(modes=_modes(session))

    async def prompt(
        self, session_id: str, prompt: list[ContentBlock], **_: Any
    ) -> schema.PromptResponse:
        with _errors_for_editor():
            return await self._session(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        if mode_id not in MODES:
            raise acp.RequestError(_INVALID_PARAMS, f"The modes are {', '.join(MODES)}.")
        with _errors_for_editor():
            await self._session(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    def _new_session(self, session_id: str, cwd: str) -> EditorSession:
        if not Path(cwd).is_absolute():
            raise acp.RequestError(_INVALID_PARAMS, f"cwd must be an absolute path, not '{cwd}'.")
        return EditorSession(session_id, Path(cwd), self._editor, self._options)

    async def _open(self, session: EditorSession, mcp_servers: list[Any] | None) -> None:
        try:
            await session.open(mcp_servers or [])
        except BaseException:
            await session.close()
            raise
        self._sessions[session.id] = session

    def _session(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise acp.RequestError(_NOT_FOUND, f"The session {session_id} is not open.")
        return self._sessions[session_id]


def _modes(session: EditorSession) -> schema.SessionModeState:
    modes = [
        schema.SessionMode(
            id=mode, name=mode.replace("-", " ").capitalize(), description=f"The agent {about}."
        )
        for mode, about in MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=session.mode, available_modes=modes)


@contextmanager
def _errors_for_editor() -> Iterator[None]:
    try:
        yield
    except (FieldtermError, OSError) as error:
        raise acp.RequestError(_INTERNAL_ERROR, describe(error)) from None
