"""How to ask each search engine, and how to read its answer."""

import html
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

import msgspec
from bs4 import BeautifulSoup
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.settings import SearchEngineName


class Hit(NamedTuple):
    title: str
    url: str
    snippet: str


class SearchEngine(NamedTuple):
    url: str
    key_variable: str
    """Empty if it needs no key."""
    request: Callable[[str, int, str], dict[str, Any]]
    """Turns the query, the number of hits and the key into the arguments of a request."""
    read: Callable[[bytes], list[Hit]]


class _Result(Struct):
    url: str
    title: str | None = None
    description: str | None = None
    content: str | None = None


class _Results(Struct):
    results: list[_Result]


class _BraveAnswer(Struct):
    web: _Results | None = None
    """It is left out when nothing was found."""


def _ask_duckduckgo(query: str, count: int, key: str) -> dict[str, Any]:
    return {"method": "POST", "data": {"q": query}}


def _read_duckduckgo(body: bytes) -> list[Hit]:
    soup = BeautifulSoup(body.decode(errors="replace"), "html.parser")
    if soup.select_one("#challenge-form"):
        raise FieldtermError("it asks for proof that a person is searching")
    hits = []
    for result in soup.select(".result:not(.result--ad)"):
        if link := result.select_one("a.result__a[href]"):
            snippet = result.select_one(".result__snippet")
            url = _without_redirect(str(link["href"]))
            hits.append(Hit(link.get_text(), url, snippet.get_text() if snippet else ""))
    if not hits and not soup.select_one(".no-results, .result--no-result"):
        raise FieldtermError("its answer is not a page of results")
    return hits


def _without_redirect(link: str) -> str:
    return parse_qs(urlsplit(link).query).get("uddg", [link])[0]


def _ask_brave(query: str, count: int, key: str) -> dict[str, Any]:
    headers = {"X-Subscription-Token": key, "Accept": "application/json"}
    return {"method": "GET", "params": {"q": query, "count": count}, "headers": headers}


def _read_brave(body: bytes) -> list[Hit]:
    web = msgspec.json.decode(body, type=_BraveAnswer).web
    results = web.results if web else []
    return [Hit(_plain(each.title), each.url, _plain(each.description)) for each in results]


def _plain(marked_up: str | None) -> str:
    return html.unescape(re.sub("</?strong>", "", marked_up or ""))


def _ask_tavily(query: str, count: int, key: str) -> dict[str, Any]:
    headers = {"Authorization": f"Bearer {key}"}
    return {"method": "POST", "json": {"query": query, "max_results": count}, "headers": headers}


def _read_tavily(body: bytes) -> list[Hit]:
    results = msgspec.json.decode(body, type=_Results).results
    return [Hit(each.title or "", each.url, each.content or "") for each in results]


ENGINES: dict[SearchEngineName, SearchEngine] = {
    "duckduckgo": SearchEngine(
        "https://html.duckduckgo.com/html/", "", _ask_duckduckgo, _read_duckduckgo
    ),
    "brave": SearchEngine(
        "https://api.search.brave.com/res/v1/web/search", "BRAVE_API_KEY", _ask_brave, _read_brave
    ),
    "tavily": SearchEngine(
        "https://api.tavily.com/search", "TAVILY_API_KEY", _ask_tavily, _read_tavily
    ),
}
