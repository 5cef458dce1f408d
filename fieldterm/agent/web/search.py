"""Tries the search engines in turn."""

import asyncio
import os

import httpx2
import msgspec

from fieldterm.agent.tools.definition import ToolContext
from fieldterm.agent.web.addresses import host_of, parse_url
from fieldterm.agent.web.disclosure import require_consent
from fieldterm.agent.web.download import cause, new_client, send
from fieldterm.agent.web.results import MAX_TITLE_CHARS, MAX_URL_CHARS
from fieldterm.agent.web.search_engines import ENGINES, Hit, SearchEngine
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.provider_keys import saved_keys
from fieldterm.settings import Settings

TIMEOUT_SECONDS: float = 10
_MAX_SNIPPET_CHARS = 400
_PROBLEM_BY_STATUS = {
    202: "it asks for proof that a person is searching",
    401: "it refused the key",
    429: "it has had too many requests",
}


async def search(
    context: ToolContext, settings: Settings, query: str, count: int
) -> tuple[str, list[Hit]]:
    """Return the name and the hits of the first engine that answers."""
    problems = []
    for name in settings.web_search_engines:
        engine = ENGINES[name]
        key = ""
        if engine.key_variable:
            key = os.environ.get(engine.key_variable, "").strip() or saved_keys(name).get(name, "")
            if not key:
                problems.append(f"{name}: {engine.key_variable} is not set")
                continue
            if not (key.isascii() and key.isprintable()):  # The client's error would quote it.
                problems.append(f"{name}: {engine.key_variable} has characters that no key has")
                continue
            context.secrets.add(key)
        url = parse_url(settings.web_search_urls.get(name, engine.url))
        await require_consent(context, host_of(url))
        try:
            return name, _tidied(await _ask(engine, url, query, count, key))[:count]
        except FieldtermError as error:
            problems.append(f"{name}: {error}")
    reasons = "; ".join(problems) or "the setting web_search_engines is empty"
    raise FieldtermError(f"No search engine answered ({reasons}).")


async def _ask(
    engine: SearchEngine, url: httpx2.URL, query: str, count: int, key: str
) -> list[Hit]:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS), new_client() as client:
            request = client.build_request(url=url, **engine.request(query, count, key))
            answer = await send(client, request)
            if answer.status != 200:
                unknown = f"it answered with status {answer.status}"
                raise FieldtermError(_PROBLEM_BY_STATUS.get(answer.status, unknown))
            return await asyncio.to_thread(engine.read, answer.body)
    except TimeoutError:
        raise FieldtermError(f"it did not answer within {TIMEOUT_SECONDS} seconds") from None
    except (httpx2.HTTPError, msgspec.DecodeError, ValueError) as error:
        raise FieldtermError(cause(error)) from None


def _tidied(hits: list[Hit]) -> list[Hit]:
    """Keep the first hit for each web address, with its texts on one line."""
    by_url: dict[str, Hit] = {}
    for title, url, snippet in hits:
        if url.startswith(("http://", "https://")) and len(url) <= MAX_URL_CHARS:
            hit = Hit(one_line(title, MAX_TITLE_CHARS), url, one_line(snippet, _MAX_SNIPPET_CHARS))
            by_url.setdefault(url, hit)
    return list(by_url.values())
