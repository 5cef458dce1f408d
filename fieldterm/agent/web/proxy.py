"""The HTTP proxy through which the browser makes every connection.

Playwright can intercept a request, but not its redirects, and Chromium would look the host up again
afterwards. Here the address that is checked is the one that is used.
"""

import asyncio
import base64
import secrets
from asyncio import StreamReader, StreamWriter
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from httpx2 import URL

from fieldterm.agent.web.addresses import allowed_addresses, host_of, parse_url, port_of
from fieldterm.agent.web.download import CONNECT_SECONDS, cause
from fieldterm.errors import FieldtermError

USER = "fieldterm"
_END_OF_HEAD = b"\r\n\r\n"
_MAX_HEAD_BYTES = 256 * 1024
_ASK_FOR_TOKEN = (
    b"HTTP/1.1 407 Proxy Authentication Required\r\n"
    b'Proxy-Authenticate: Basic realm="fieldterm"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n'
)
_HOP_HEADERS = (b"connection:", b"keep-alive:", b"proxy-")
_BROKEN_STREAM = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)


class Proxy:
    def __init__(
        self, allow_private: Callable[[], Sequence[str]], on_problem: Callable[[URL, str], None]
    ) -> None:
        self.token = secrets.token_urlsafe(24)
        self.url = ""
        self._allow_private = allow_private
        self._on_problem = on_problem
        self._connections: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> "Proxy":
        self._server = await asyncio.start_server(
            self._accept, "127.0.0.1", 0, limit=_MAX_HEAD_BYTES
        )
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._server.close()
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: StreamReader, writer: StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        with closing(writer), suppress(FieldtermError, *_BROKEN_STREAM):
            request_line, headers = await _read_head(reader)
            if not self._has_token(headers):
                writer.write(_ASK_FOR_TOKEN)
                return
            method, target, version = request_line.split(b" ")
            is_tunnel = method == b"CONNECT"
            url = parse_url(target.decode("ascii"))
            site_reader, site_writer = await self._connect(url)
            with closing(site_writer):
                if is_tunnel:
                    writer.write(b"HTTP/1.1 200 Connection established" + _END_OF_HEAD)
                else:
                    path = b"/" + target.split(b"/", 3)[-1]
                    site_writer.write(_closing_head(b" ".join([method, path, version]), headers))
                upload = asyncio.create_task(_copy(reader, site_writer))
                try:
                    if not is_tunnel:
                        await _copy_response_head(site_reader, writer)
                    await _copy(site_reader, writer)
                finally:
                    upload.cancel()

    def _has_token(self, headers: list[bytes]) -> bool:
        credentials = base64.b64encode(f"{USER}:{self.token}".encode())
        expected = b"Proxy-Authorization: Basic " + credentials
        return any(secrets.compare_digest(header, expected) for header in headers)

    async def _connect(self, url: URL) -> tuple[StreamReader, StreamWriter]:
        problem = ""
        try:
            for address in await allowed_addresses(url, self._allow_private()):
                try:
                    async with asyncio.timeout(CONNECT_SECONDS):
                        return await asyncio.open_connection(
                            str(address), port_of(url), limit=_MAX_HEAD_BYTES
                        )
                except OSError as error:
                    problem = f"{host_of(url)} could not be reached: {cause(error)}"
        except FieldtermError as error:
            problem = str(error)
        self._on_problem(url, problem)
        raise FieldtermError(problem)


async def _read_head(reader: StreamReader) -> tuple[bytes, list[bytes]]:
    head = await reader.readuntil(_END_OF_HEAD)
    first_line, *headers = head.removesuffix(_END_OF_HEAD).split(b"\r\n")
    return first_line, headers


def _closing_head(first_line: bytes, headers: list[bytes]) -> bytes:
    """A connection serves one request, since the browser's next may be for another host."""
    kept = [header for header in headers if not header.lower().startswith(_HOP_HEADERS)]
    return b"\r\n".join([first_line, *kept, b"Connection: close"]) + _END_OF_HEAD


async def _copy_response_head(reader: StreamReader, writer: StreamWriter) -> None:
    status_line, headers = await _read_head(reader)
    while status_line.partition(b" ")[2].startswith(b"1"):  # Such as 103 Early Hints.
        status_line, headers = await _read_head(reader)
    writer.write(_closing_head(status_line, headers))


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
