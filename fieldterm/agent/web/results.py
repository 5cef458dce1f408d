"""Makes a tool's result from text that came from the web, which is untrusted."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

from fieldterm.agent.templates import prompt_from
from fieldterm.agent.tools.definition import JsonObject, ToolContext, ToolResult
from fieldterm.agent.truncation import safe_cut
from fieldterm.chatlog.text import escape_controls
from fieldterm.errors import FieldtermError

MAX_CHARS = 50_000
MAX_TITLE_CHARS = 200
MAX_URL_CHARS = 2000
_INVISIBLE = re.compile("[\u200b\u2060\ufeff\U000e0000-\U000e01ef]")
"""A model reads these characters, which can spell out words, but a person does not see them."""


def untrusted_result(data: JsonObject, pictures: Sequence[bytes] = ()) -> ToolResult:
    """It is never split into pages, since the later ones would lack the notice."""
    notice = {"notice": prompt_from("web.md", "untrusted")}
    return ToolResult(notice | _visible(data), pictures, is_bounded=True)


async def excerpt(context: ToolContext, text: str, start: int, limit: int) -> JsonObject:
    """Return up to `limit` characters of a text, and where the rest starts if there is more."""
    if start and start >= len(text):
        raise FieldtermError(f"start is past the end: the text has {len(text):,} characters.")
    if start + limit >= len(text):
        return {"text": text[start:]}
    end = await asyncio.to_thread(safe_cut, context.redactor(), text, start + limit)
    if end <= start:
        end = start + limit
    return {"text": text[start:end], "next_start": end, "total_chars": len(text)}


def _visible(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _visible(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_visible(item) for item in value]
    return escape_controls(_INVISIBLE.sub("", value)) if isinstance(value, str) else value
