import asyncio
import io
import re
import sys
from urllib.parse import parse_qsl

import httpx2
import psutil
import pytest
from PIL import Image

from fieldterm.agent.web import browser
from fieldterm.agent.web.proxy import USER, Proxy
from fieldterm.blobs import read_blob
from tests.agent.helpers import ATTENDED, eventually, step
from tests.agent.web.sites import Reply, redirect
from tests.requirements import require_programs

FORM = """<title>Berths</title><body style="background: rgb(0, 0, 200)">
<form method="post" action="/book"><label>Boat <input name="boat"></label>
<select name="port" aria-label="Port"><option>Dover<option value="c">Calais</select>
<button>Book</button></form>
<button onclick="if (confirm('Sure?')) this.textContent = 'Cleared'">Clear</button>
<a href="/help" target="_blank">Help</a>"""


def ref(result, name):
    return re.search(rf'"{name}".*?\[ref=(\w+)\]', result["text"])[1]


def browser_processes():
    found = []
    for child in psutil.Process().children(recursive=True):
        try:
            if any("playwright" in word for word in child.cmdline()[1:]):
                found.append(child)
        except psutil.Error:
            continue
    return found


@pytest.fixture
def chromium(configure):
    require_programs("chromium")
    configure(browser=True)


async def test_a_form_is_filled_in_and_sent(harness, chromium, configure, site, names):
    site.pages = {
        "/": FORM,
        "/help": "<p>Ask the harbour master.</p>",
        "/book": Reply("<h1>Booked</h1>", headers=[("Set-Cookie", "boat=1")]),
    }
    page = await harness.call("browser_open", url=f"http://harbour.test:{site.port}")
    assert page["title"] == "Berths" and page["notice"]

    await harness.call("browser_screenshot")
    path = harness.tree.path_to(harness.tree.head)
    (blob,) = [name for entry in path for each in entry.results.values() for name in each.images]
    picture = Image.open(io.BytesIO(read_blob(harness.folder, blob)))
    assert picture.getpixel((600, 600)) == (0, 0, 200, 255)

    page = await harness.call("browser_click", ref=ref(page, "Clear"))
    assert page["notes"] == ["A dialog was dismissed: Sure?"] and "Cleared" not in page["text"]
    page = await harness.call("browser_click", ref=ref(page, "Clear"), accept_dialog=True)
    assert "Cleared" in page["text"]
    await harness.call("browser_click", ref=ref(page, "Help"))
    assert "harbour master" in (await harness.call("browser_read", wait_for="master"))["text"]
    page = await harness.call("browser_back")

    await harness.call("browser_type", ref=ref(page, "Boat"), text="Émile & I")
    await harness.call("browser_press", ref=ref(page, "Boat"), key="!")
    await harness.call("browser_type", ref=ref(page, "Port"), text="Calais")
    assert "no element e999" in (await harness.call("browser_click", ref="e999"))["message"]
    click = step("browser_click", ref=ref(page, "Book"))
    turn = asyncio.create_task(harness.play(click, permissions=ATTENDED))
    detail = (await harness.decide("once")).detail
    await turn
    assert 'button "Book"' in detail and "page: http://harbour.test" in detail
    assert 'heading "Booked"' in harness.results[-1]["text"]
    (sent,) = [request for request in site.requests if request.method == "POST"]
    assert dict(parse_qsl(sent.body)) == {"boat": "Émile & I!", "port": "c"}
    assert "Proxy-Authorization" not in sent.headers

    assert "no tool" in (await harness.call("browser_script", script="1"))["message"]
    configure(browser=True, browser_scripts=True)
    cookies = await harness.call("browser_script", script="[document.cookie]")
    assert cookies["text"] == '["boat=1"]'

    page = await harness.call("browser_back")
    await harness.play(step("chatlog.list"), step("browser_type", ref=ref(page, "Boat"), text="Ox"))
    assert "may not go to web:harbour.test" in harness.results[-1]["message"]
    assert "Ox" not in (await harness.call("browser_read"))["text"]

    assert set(names.asked) == {"harbour.test"}
    assert browser_processes()
    await harness.chat.close()
    await eventually(lambda: not browser_processes())


async def test_a_page_reaches_no_private_address_and_its_death_costs_one_call(
    harness, chromium, configure, site, private_site, monkeypatch
):
    inner = private_site.url
    site.pages = {
        "/": f"""<img src="/in"><iframe src="{inner}"></iframe><script>
            const socket = new WebSocket("ws://{private_site.address}");
            socket.onclose = () => fetch("{inner}").catch(() => document.body.append("Over"));
            document.cookie = "seen=1";
            </script>""",
        "/in": redirect(inner),
        "/hang": "<p>Wait<script>while (true);</script>",
        "/calm": "<p>Calm",
    }
    assert "private address" in (await harness.call("browser_open", url=inner))["message"]
    assert not browser_processes()
    opened = await harness.call("browser_open", url=site.url)
    read = await harness.call("browser_read", wait_for="Over")
    assert "Over" in read["text"] and "private address" in str([opened, read])
    redirected = await harness.call("browser_open", url=f"{site.url}/in")
    assert "private address" in redirected["message"] and not private_site.requests

    with monkeypatch.context() as patch:
        patch.setattr(browser, "CALL_SECONDS", 1)
        turn = await harness.play(step("browser_open", url=f"{site.url}/hang"))
    assert turn.ending == "done" and "stopped answering" in harness.results[-1]["message"]
    assert "paragraph" in str(await harness.call("browser_open", url=f"{site.url}/calm"))
    assert "Cookie" not in next(each for each in site.requests if each.path == "/calm").headers

    for process in browser_processes():
        process.kill()
    assert (await harness.call("browser_read"))["error"]
    assert "paragraph" in str(await harness.call("browser_open", url=f"{site.url}/calm"))

    monkeypatch.setattr(browser, "IDLE_SECONDS", 0)
    await harness.call("browser_read")
    await eventually(lambda: not browser_processes())
    assert "No page is open" in (await harness.call("browser_read"))["message"]


async def test_what_is_missing_is_named(harness, configure, site, monkeypatch):
    configure(browser=True, browser_program="no-such-browser")
    assert "no-such-browser" in (await harness.call("browser_open", url=site.url))["message"]
    monkeypatch.setitem(sys.modules, "playwright.async_api", None)
    assert "'playwright>=" in (await harness.call("browser_open", url=site.url))["message"]


async def test_the_proxy_needs_its_token(site):
    site.pages["/"] = "Calm."
    async with Proxy(lambda: [site.address], print) as proxy:
        for token, status in (("wrong", 407), (proxy.token, 200)):
            through = httpx2.Proxy(proxy.url, auth=(USER, token))
            async with httpx2.AsyncClient(proxy=through) as client:
                assert (await client.get(site.url)).status_code == status
        reader, writer = await asyncio.open_connection("127.0.0.1", httpx2.URL(proxy.url).port)
        writer.write(f"CONNECT {site.address} HTTP/1.1\r\n\r\n".encode())
        assert b" 407 " in await reader.read()
        writer.close()
    assert len(site.requests) == 1
