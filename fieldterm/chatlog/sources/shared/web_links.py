"""Writing the web pages that a reply found or cites."""

import re
from typing import Any

from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text


def citation_link(page: dict[str, Any]) -> str:
    """Return a Markdown link in parentheses to the page's `url`, or "" if it has none."""
    url = as_text(page.get("url"))
    if not url:
        return ""
    title = " ".join(re.sub(r"[\[\]]", "", as_text(page.get("title"))).split()) or "source"
    target = url.replace(" ", "%20").replace("(", "%28").replace(")", "%29")
    return f"([{title}]({target}))"


def describe_pages(pages: object) -> str:
    """Return the title, address and excerpt of each page in a list of search results."""
    descriptions = []
    for page in map(as_dict, as_list(pages)):
        lines = (as_text(page.get(key)) for key in ("title", "url", "uri", "snippet", "preview"))
        descriptions.append("\n".join(filter(None, lines)))
    return "\n\n".join(filter(None, descriptions))
