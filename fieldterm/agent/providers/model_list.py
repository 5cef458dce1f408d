"""Asks a server which models it has."""

import asyncio

import httpx
import msgspec
from msgspec import Struct

from fieldterm.agent.providers.models import Model
from fieldterm.errors import FieldtermError

_MAX_REPLY_BYTES = 8 << 20
_TIMEOUT_SECONDS = 15


class _Listed(Struct):
    id: str


class _Listing(Struct):
    data: list[_Listed] | None
    """Ollama sends null when it has no models."""


async def list_models(server: Model) -> list[str]:
    """Return the names at the server's `/models`. Only the server and the key are used."""
    url = server.api_base.rstrip("/") + ("/v1/models" if server.is_ollama else "/models")
    where = server.destination
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            body = await _fetch(url, server)
    except TimeoutError:
        raise FieldtermError(f"{where} did not answer within {_TIMEOUT_SECONDS} s.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise FieldtermError(f"{where} could not be reached: {error}") from None
    try:
        listing = msgspec.json.decode(body, type=_Listing)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise FieldtermError(f"{where} answered, but not with a list of models: {error}") from None
    names = sorted({listed.id.strip() for listed in listing.data or ()} - {""})
    if not names:
        raise FieldtermError(f"{where} has no models.")
    if not all(name.isprintable() for name in names):
        raise FieldtermError(f"{where} listed a model whose name has a control character.")
    return names


async def _fetch(url: str, server: Model) -> bytearray:
    """Redirects are not followed, so the key goes only where the person sent it."""
    where = server.destination
    headers = {"Authorization": f"Bearer {server.key}"} if server.key else {}
    body = bytearray()
    async with (
        httpx.AsyncClient(timeout=_TIMEOUT_SECONDS + 1) as client,
        client.stream("GET", url, headers=headers) as response,
    ):
        if response.status_code in (401, 403):
            problem = "refused the key" if server.key else "needs a key"
            raise FieldtermError(f"{where} {problem}.")
        if not response.is_success:
            status = response.status_code
            raise FieldtermError(f"{where} answered {response.url.path} with HTTP {status}.")
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _MAX_REPLY_BYTES:
                raise FieldtermError(f"{where} answered with too much for a list of models.")
    return body
