"""One record of the log, whichever format it came in."""

import re
from typing import Any

from msgspec import Struct

from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, parse_time

_CHAT_LINK = re.compile(r"https://gemini\.google\.com/(?:u/[0-9]+/)?(?:app|gem/[\w-]+)/(\w+)")


class Activity(Struct, array_like=True):
    product: str
    title: str
    """A label in the account's language, such as `Prompted`, and then the prompt."""
    chat: str
    time: float
    time_text: str
    reply_html: str
    files: list[str]


def chat_in(text: str) -> str:
    """Return the id of the chat that the text links to, or ""."""
    link = _CHAT_LINK.search(text)
    return link[1] if link else ""


def from_json(record: dict[str, Any]) -> Activity:
    links = [as_dict(detail).get("url") for detail in as_list(record.get("details"))]
    replies = (as_text(as_dict(item).get("html")) for item in as_list(record.get("safeHtmlItem")))
    files = [record.get("imageFile"), *as_list(record.get("attachedFiles"))]
    return Activity(
        product=as_text(record.get("header")),
        title=as_text(record.get("title")),
        chat=chat_in(" ".join(map(as_text, [*links, record.get("titleUrl")]))),
        time=parse_time(record.get("time")),
        time_text=as_text(record.get("time")),
        reply_html="\n".join(replies),
        files=list(filter(None, map(as_text, files))),
    )
