"""The `web_search` and `web_fetch` tools."""

from typing import Annotated

from msgspec import Meta

from fieldterm.agent.tools.definition import JsonObject, ToolContext, ToolResult, tool
from fieldterm.agent.web.disclosure import url_to_send, without_secrets
from fieldterm.agent.web.pages import fetch_page
from fieldterm.agent.web.results import (
    MAX_CHARS,
    MAX_TITLE_CHARS,
    MAX_URL_CHARS,
    excerpt,
    untrusted_result,
)
from fieldterm.agent.web.search import search
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings

_MAX_ERROR_PAGE_CHARS = 1000


async def web_search(
    context: ToolContext,
    query: Annotated[str, Meta(max_length=400)],
    count: Annotated[int, Meta(ge=1, le=20)] = 10,
) -> ToolResult:
    """Search the web. Each hit has a title, a URL and a snippet."""
    if not query.strip():
        raise FieldtermError("The query is empty.")
    query = await without_secrets(context, query.strip())
    engine, hits = await search(context, load_settings(), query, count)
    return untrusted_result({"engine": engine, "hits": [hit._asdict() for hit in hits]})


async def web_fetch(
    context: ToolContext,
    url: str,
    start: Annotated[int, Meta(ge=0)] = 0,
    limit: Annotated[int, Meta(ge=1, le=MAX_CHARS)] = MAX_CHARS,
) -> ToolResult:
    """Read a web page as Markdown, without running its scripts. start and limit count characters.
    To read on, give the result's next_start as start.
    """
    page = await fetch_page(await url_to_send(context, url), load_settings().web_allow_private)
    data: JsonObject = {"url": page.url[:MAX_URL_CHARS]}
    if page.status >= 400:
        data |= {"error": True, "message": f"The server answered with status {page.status}."}
        return untrusted_result(data | {"text": page.text[:_MAX_ERROR_PAGE_CHARS]})
    if page.title:
        data["title"] = one_line(page.title, MAX_TITLE_CHARS)
    if page.is_cut:
        data["cut"] = "Only the first 2 MiB of the page were read."
    return untrusted_result(data | await excerpt(context, page.text, start, limit))


WEB_TOOLS = [
    tool(web_search, "web", "NETWORK", family="web"),
    tool(web_fetch, "web", "NETWORK", family="web"),
]
