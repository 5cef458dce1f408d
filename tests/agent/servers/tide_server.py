"""An MCP server made with the official SDK. It serves stdio, or HTTP or SSE on a given socket."""

import asyncio
import io
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp import types
from mcp.server.mcpserver import Image, MCPServer
from PIL import Image as Pillow
from starlette.responses import Response

server = MCPServer("tides")


@server.tool()
def echo(context: str, times: int = 1) -> str:
    """Say it again."""
    return context * times


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def save(path: str, text: str) -> None:
    Path(path).write_text(text)


@server.tool(structured_output=False)
def chart() -> list:
    file = io.BytesIO()
    Pillow.new("RGB", (8, 8), "teal").save(file, "PNG")
    sound = types.AudioContent(type="audio", data="AAAA", mime_type="audio/wav")
    return ["High at noon.", Image(data=file.getvalue(), format="png"), sound]


@server.tool()
def fail() -> types.CallToolResult:
    text = types.TextContent(type="text", text="No such harbour.")
    return types.CallToolResult(content=[text], is_error=True)


@server.tool()
async def hang(pid_file: str) -> str:
    Path(pid_file).write_text(str(os.getpid()))
    await asyncio.Event().wait()
    return ""


@server.tool(name="tides.at_" + "high_water_" * 6)
def long_name() -> str:
    return "found"


def needing_token(app):
    async def guarded(scope, receive, send):
        is_allowed = (b"authorization", b"Bearer low-water-token") in scope.get("headers", ())
        chosen = app if is_allowed or scope["type"] == "lifespan" else Response(status_code=401)
        await chosen(scope, receive, send)

    return guarded


if __name__ == "__main__":
    if len(sys.argv) == 1:
        server.run()
    else:
        app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
        listener = socket.socket(fileno=int(sys.argv[2]))
        uvicorn.Server(uvicorn.Config(needing_token(app), log_level="critical")).run([listener])
