"""Turning citation markers into Markdown links, or into the words that they stand for.

Only text that has the shape of a marker is replaced. A reference's offsets and `matched_text`
are not trusted further: the text can be a single space, and offsets drift after an emoji.
"""

import re
from typing import Any

from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import decode_values
from fieldterm.chatlog.sources.shared.web_links import citation_link

_BRACKETED = re.compile("【[^【】†\n]*†[^【】\n]*】")
_MARKER = re.compile(
    "\ue200(?P<fields>[^\ue200\ue201]*)\ue201"
    "|\ue200[a-z_]+(?:\ue202\\S*)?"  # A reply that was cut off within a marker.
    "|[\ue200-\ue204]"
    f"|{_BRACKETED.pattern}"
)


def resolve_citations(text: str, metadata: dict[str, Any]) -> str:
    if text.isascii() or not _MARKER.search(text):
        return text
    links = _bracketed_links(text, metadata)
    for reference in map(as_dict, as_list(metadata.get("content_references"))):
        if link := as_text(reference.get("alt")) or citation_link(reference):
            links[as_text(reference.get("matched_text"))] = link

    def replace(marker: re.Match[str]) -> str:
        if name := _entity_name(marker["fields"] or ""):
            return name
        if (link := links.get(marker[0])) is None:
            return marker[0] if marker[0].startswith("【") else ""
        before = text[max(0, marker.start() - 1) : marker.start()]
        return f" {link}" if link.startswith("(") and before.strip() else link

    return _MARKER.sub(replace, text)


def _entity_name(fields: str) -> str:
    """Return the name of the person, place or thing that a marker stands for, if it does."""
    kind, _, rest = fields.partition("\ue202")
    if not kind.endswith("entity"):
        return ""
    values, _ = decode_values(rest.partition("\ue202")[0].encode())
    items = as_list(values[0]) if values else []
    return as_text(items[1]) if len(items) > 1 else ""


def _bracketed_links(text: str, metadata: dict[str, Any]) -> dict[str, str]:
    """Return the link for each `【…†…】` marker of an older reply.

    These citations give only offsets, which may count characters or UTF-16 units.
    """
    links = {}
    citations = as_list(metadata.get("citations"))
    utf16 = text.encode("utf-16-le") if citations else b""
    for citation in map(as_dict, citations):
        start, end = as_count(citation.get("start_ix")), as_count(citation.get("end_ix"))
        for cited in text[start:end], utf16[2 * start : 2 * end].decode("utf-16-le", "replace"):
            if _BRACKETED.fullmatch(cited) and (
                link := citation_link(as_dict(citation.get("metadata")))
            ):
                links[cited] = link
                break
    return links
