import json
from urllib.parse import parse_qsl, quote

import pytest

from fieldterm.agent.web import search
from fieldterm.provider_keys import save_key
from tests.agent.web.sites import Reply

BRAVE_KEY, TAVILY_KEY = "planted-brave-key", "planted-tavily-key"


def card(number, kind="web-result"):
    target = quote(f"https://harbour.test/{number}?a=1&b=2", safe="")
    return f"""<div class="result {kind}"><h2>
      <a class="result__a" href="//duckduckgo.com/l/?uddg={target}&amp;rut=1">Port {number}</a></h2>
      <a class="result__snippet">High <b>tide</b>
        &amp; low</a></div>"""


def duckduckgo(request):
    if request.method != "POST" or dict(parse_qsl(request.body)) != {"q": "tide & moon"}:
        return '<div class="no-results">No results.</div>'
    return card("ad", "result--ad") + card(0) + "".join(map(card, range(30)))


def brave(request):
    if request.headers["X-Subscription-Token"] != BRAVE_KEY:
        return Reply("{}", 401)
    if request.method != "GET" or not request.query["q"] or int(request.query["count"]) > 20:
        return Reply("{}", 422)
    hit = {"title": "Dover", "url": "https://harbour.test", "description": "<strong>Ebb&#x27;s"}
    return json.dumps({"type": "search", "web": {"results": [hit]}})


def tavily(request):
    if request.headers["Authorization"] != f"Bearer {TAVILY_KEY}":
        return Reply("{}", 401)
    asked = json.loads(request.body)
    hit = {"title": asked["query"], "url": "https://harbour.test", "content": "Flood", "score": 1}
    return json.dumps({"results": [hit][: asked["max_results"]]})


@pytest.fixture(autouse=True)
def engines(site, configure):
    site.pages = {"/duckduckgo": duckduckgo, "/brave": brave, "/tavily": tavily}


async def test_duckduckgo_needs_no_key(harness, site):
    result = await harness.call("web_search", query="tide & moon")
    assert result["engine"] == "duckduckgo" and result["notice"]
    assert [hit["title"] for hit in result["hits"]] == [f"Port {n}" for n in range(10)]
    assert result["hits"][0] == {
        "title": "Port 0",
        "url": "https://harbour.test/0?a=1&b=2",
        "snippet": "High tide & low",
    }
    assert len((await harness.call("web_search", query="tide & moon", count=20))["hits"]) == 20
    assert (await harness.call("web_search", query="nothing"))["hits"] == []
    assert "maximum of 20" in (await harness.call("web_search", query="a", count=21))["message"]
    assert "empty" in (await harness.call("web_search", query=" "))["message"]
    assert len(site.requests) == 3


async def test_the_next_engine_takes_over(harness, site, monkeypatch):
    site.pages["/duckduckgo"] = Reply('<form id="challenge-form"></form>', 202)
    message = (await harness.call("web_search", query="tide"))["message"]
    assert "proof that a person" in message and "BRAVE_API_KEY is not set" in message

    site.pages["/duckduckgo"] = "<p>A new design.</p>"
    monkeypatch.setenv("BRAVE_API_KEY", BRAVE_KEY)
    result = await harness.call("web_search", query="tide")
    assert (result["engine"], result["hits"][0]["snippet"]) == ("brave", "Ebb's")

    monkeypatch.setattr(search, "TIMEOUT_SECONDS", 1)
    site.pages["/duckduckgo"] = lambda request: site.stopping.wait() and ""
    site.pages["/brave"] = '{"web": 7}'
    save_key("tavily", TAVILY_KEY)
    result = await harness.call("web_search", query="tide")
    assert result["hits"] == [{"title": "tide", "url": "https://harbour.test", "snippet": "Flood"}]
    assert {each.path for each in site.requests if BRAVE_KEY in str(each.headers)} == {"/brave"}


async def test_a_bad_key_is_named_but_never_shown(harness, configure, monkeypatch):
    configure(web_search_engines=["brave"])
    monkeypatch.setenv("BRAVE_API_KEY", "planted-wrong-key")
    assert "refused the key" in (await harness.call("web_search", query="tide"))["message"]
    monkeypatch.setenv("BRAVE_API_KEY", "planted-torn\nkey-value")
    message = (await harness.call("web_search", query="tide"))["message"]
    assert "BRAVE_API_KEY" in message and "planted" not in message
