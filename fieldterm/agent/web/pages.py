"""Fetches a page as text."""

import asyncio
import json
from collections.abc import Sequence
from typing import NamedTuple

import webencodings
from bs4.dammit import EncodingDetector
from httpx2 import URL

from fieldterm.agent.web.download import Download, download_page
from fieldterm.errors import FieldtermError
from fieldterm.files import with_lf_line_ends
from fieldterm.processes import kill_process, module_command, start_process

TIMEOUT_SECONDS: float = 20
_HTML_TYPES = ("text/html", "application/xhtml+xml", "")
_TEXT_ENDINGS = ("json", "xml", "javascript", "yaml", "toml")


class Page(NamedTuple):
    url: str
    """Where the redirects led."""
    status: int
    title: str
    text: str
    is_cut: bool


async def fetch_page(url: URL, allow_private: Sequence[str]) -> Page:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            url, download = await download_page(url, allow_private)
            title, text = "", _decode(download)
            if download.media_type in _HTML_TYPES:
                title, text = await _to_markdown(text, str(url))
    except TimeoutError:
        raise FieldtermError(f"The page was not read within {TIMEOUT_SECONDS} seconds.") from None
    return Page(str(url), download.status, title, text, download.is_cut)


def _decode(download: Download) -> str:
    kind = download.media_type
    is_html = kind in _HTML_TYPES
    if not (is_html or kind.startswith("text/") or kind.endswith(_TEXT_ENDINGS)):
        raise FieldtermError(f"That address holds {kind[:60]}, which is not text.")
    label = download.charset
    if is_html and not label:
        label = EncodingDetector.find_declared_encoding(download.body[:2048], is_html=True) or ""
    text, _ = webencodings.decode(download.body, webencodings.lookup(label) or "utf-8", "replace")
    return with_lf_line_ends(text)


async def _to_markdown(html: str, url: str) -> tuple[str, str]:
    process = await start_process(module_command("fieldterm.agent.web.html_converter"))
    try:
        output, _ = await process.communicate(json.dumps([html, url]).encode())
    finally:
        kill_process(process)
        await process.wait()
    if process.returncode:
        raise FieldtermError("The page's HTML could not be parsed.")
    title, text = json.loads(output)
    return title, text
