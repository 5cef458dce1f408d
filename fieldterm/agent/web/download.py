"""HTTP requests with a limit on the size of the response."""

from collections.abc import Sequence
from typing import NamedTuple

import httpx2
from httpx2 import URL

from fieldterm import __version__
from fieldterm.agent.web.addresses import Address, allowed_addresses, host_of, parse_url
from fieldterm.errors import FieldtermError

MAX_BYTES = 2 * 1024 * 1024
MAX_REDIRECTS = 10
CONNECT_SECONDS = 6
_ACCEPT = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5"


class Download(NamedTuple):
    status: int
    media_type: str
    charset: str
    body: bytes
    is_cut: bool = False
    """The response was longer than MAX_BYTES, once it was decompressed."""
    location: str = ""
    """Where it redirects to."""


def new_client() -> httpx2.AsyncClient:
    """It uses no proxy from the environment, which would look hosts up out of our sight."""
    return httpx2.AsyncClient(
        headers={"User-Agent": f"fieldterm/{__version__}"},
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        verify=httpx2.create_ssl_context(),  # This one still reads SSL_CERT_FILE.
        trust_env=False,
    )


async def send(client: httpx2.AsyncClient, request: httpx2.Request) -> Download:
    """Send one request, and follow no redirect. Raises httpx2.HTTPError."""
    response = await client.send(request, stream=True)
    try:
        if response.has_redirect_location:
            return Download(response.status_code, "", "", b"", False, response.headers["location"])
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_BYTES:
                break
    finally:
        await response.aclose()
    return Download(
        status=response.status_code,
        media_type=response.headers.get("content-type", "").partition(";")[0].strip().lower(),
        charset=response.charset_encoding or "",
        body=bytes(body[:MAX_BYTES]),
        is_cut=len(body) > MAX_BYTES,
    )


async def download_page(url: URL, allow_private: Sequence[str]) -> tuple[URL, Download]:
    """Get a page, checking the address of each redirect. Returns the last URL too."""
    for _ in range(MAX_REDIRECTS + 1):
        addresses = await allowed_addresses(url, allow_private)
        try:
            download = await _get_from_any(url, addresses)
            if not download.location:
                return url, download
            url = parse_url(str(url.join(download.location)))
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            raise FieldtermError(f"{host_of(url)} could not be read: {cause(error)}") from None
    raise FieldtermError(f"The page redirects more than {MAX_REDIRECTS} times.")


def cause(error: Exception) -> str:
    return str(error)[:300] or type(error).__name__


async def _get_from_any(url: URL, addresses: list[Address]) -> Download:
    for address in addresses[:-1]:
        try:
            return await _get(url, address)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            continue
    return await _get(url, addresses[-1])


async def _get(url: URL, address: Address) -> Download:
    # A client keeps cookies and connections by address, so two hosts must not share one.
    async with new_client() as client:
        request = client.build_request(
            "GET",
            url.copy_with(host=str(address)),
            headers={"Host": url.netloc.decode("ascii"), "Accept": _ACCEPT},
            extensions={"sni_hostname": host_of(url)},
        )
        return await send(client, request)
