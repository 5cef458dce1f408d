"""Splits a result that is too long for a model into pages, which `read_result` serves."""

import math

from fieldterm.agent.tools.definition import JsonObject
from fieldterm.agent.truncation import safe_cut
from fieldterm.chatlog.redaction import Redactor
from fieldterm.errors import FieldtermError

PAGE_CHARS = 12_000
MAX_UNPAGED_CHARS = PAGE_CHARS + 1000
"""A result that is only a little longer than a page is sent whole."""


def result_page(redactor: Redactor, text: str, blob: str, page: int) -> JsonObject:
    """Return one page, counted from 1, of the text that is stored in a blob."""
    pages = math.ceil(len(text) / PAGE_CHARS)
    if page > pages:
        raise FieldtermError(f"That result has {pages} pages.")
    start = safe_cut(redactor, text, (page - 1) * PAGE_CHARS)
    end = safe_cut(redactor, text, page * PAGE_CHARS)
    result: JsonObject = {"id": blob, "page": page, "pages": pages}
    if page < pages:
        result["next"] = f'read_result(id="{blob}", page={page + 1})'
    result["text"] = text[start:end]
    return result
