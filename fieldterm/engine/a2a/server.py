"""The HTTP server: it listens on loopback only, and every request needs the token."""

import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from fieldterm.engine.a2a.card import agent_card
from fieldterm.errors import FieldtermError

_HOST = "127.0.0.1"
_SHUTDOWN_SECONDS = 2


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        raise FieldtermError(f"Cannot listen on port {port}: {error.strerror}") from None


def url_of(listener: socket.socket) -> str:
    return f"http://{_HOST}:{listener.getsockname()[1]}/"


def make_server(executor: AgentExecutor, url: str, token: str) -> uvicorn.Server:
    card = agent_card(url)
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        await handler.aclose()  # This stops the turns, which would outlive us in the engine.

    routes = create_agent_card_routes(card)
    routes += create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)
    app = _RequireToken(Starlette(routes=routes, lifespan=lifespan), token)
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_config=None,
            log_level="critical",
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
    )


class _RequireToken:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and not self._has_token(scope):
            challenge = {"WWW-Authenticate": "Bearer"}
            app = PlainTextResponse("This agent needs its token.", 401, challenge)
        await app(scope, receive, send)

    def _has_token(self, scope: Scope) -> bool:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(token.encode(), self._token)
