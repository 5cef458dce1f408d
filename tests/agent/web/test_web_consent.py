import asyncio
import subprocess
import sys

from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.redaction import Redactor
from tests.agent.helpers import KEY, step
from tests.agent.web.sites import Reply

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
READ_ARCHIVE = step("chatlog.list")
CALM = Reply("Calm.", kind="text/plain")


async def test_only_the_persons_settings_switch_it_on(harness, configure, site, tmp_path):
    configure(web=False)
    (tmp_path / "clone/.fieldterm").mkdir(parents=True)
    (tmp_path / "clone/.fieldterm/settings.toml").write_text("web = true\nbrowser = true\n")
    permissions = Permissions(yes=True, scope=Scope(str(tmp_path / "clone")), tools={"*": True})
    await harness.play(step("web_fetch", url=site.url), permissions=permissions)
    assert "There is no tool" in harness.results[-1]["message"]
    assert not [name for name in harness.chat.tools() if name.startswith(("web_", "browser_"))]

    configure()
    assert "web_fetch" in await harness.command("/tools")
    await harness.play(step("web_fetch", url=site.url), permissions=Permissions())
    assert "use the network needs" in harness.results[-1]["message"] and not site.requests


def test_it_costs_no_import_while_it_is_off():
    code = (
        "import sys; from fieldterm.agent.session import ChatWeb; ChatWeb();"
        "print(*[name for name in sys.modules if '.web.' in name or 'playwright' in name])"
    )
    imported = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert imported.split() == ["fieldterm.agent.web.chat_web"]


async def test_after_the_archive_nothing_is_sent_without_consent(harness, configure, site, names):
    configure(browser=True, browser_scripts=True)
    url = f"http://harbour.test:{site.port}"
    calls = [
        step("web_fetch", url=url),
        step("web_search", query="my chats"),
        step("browser_open", url=url),
        step("browser_script", script="1"),
    ]
    await harness.play(READ_ARCHIVE, *calls)
    await harness.play(calls[0])
    assert ["Nothing was sent" in each["message"] for each in harness.results[1:]] == [True] * 5
    assert not site.requests and not names.asked


async def test_a_program_that_reads_the_archive_needs_consent_too(harness, configure, site):
    program = f"chatlog_list()\nweb_fetch(url='{site.url}')"
    assert "Nothing was sent" in str(await harness.call("run_program", code=program))
    assert not site.requests


async def test_consent_is_for_one_site(harness, configure, site):
    Redactor().text(TOKEN)  # The rules may take longer to compile than `decide` waits.
    site.pages["/"] = CALM
    named = step("web_fetch", url=f"http://harbour.test:{site.port}/?q={TOKEN}")
    steps = [READ_ARCHIVE, named, named, step("web_fetch", url=site.url)]
    permissions = Permissions(attended=True, mode="yolo")
    turn = asyncio.create_task(harness.play(*steps, permissions=permissions))
    assert "to web:harbour.test?" in (await harness.decide("chat")).question
    assert "to web:127.0.0.1?" in (await harness.decide("no")).question
    assert [call.ok for call in (await turn).tool_calls] == [True, True, True, False]
    assert [request.query for request in site.requests] == [{"q": "[REDACTED]"}] * 2

    configure(allow_remote=["web:127.0.0.1"])
    assert (await harness.call("web_fetch", url=site.url))["text"] == "Calm."


async def test_a_known_key_is_never_sent(harness, configure, site):
    await harness.command("/help")  # Any message tells the chat the model's key.
    await harness.call("web_fetch", url=f"{site.url}/?key={KEY}&signed={TOKEN}")
    assert site.requests[0].query == {"key": "[REDACTED]", "signed": TOKEN}


async def test_a_sub_agent_asks_through_its_parent_and_needs_the_same_consent(
    harness, configure, site
):
    site.pages["/"] = CALM
    delegate = step("task", tasks=[{"task": "Look", "title": "Lookout"}])
    steps = [delegate, step("web_fetch", url=site.url), step("reply", text="Seen.")]
    await harness.play(READ_ARCHIVE, *steps)
    assert harness.results[-1]["results"][0]["output"] == "Seen." and not site.requests

    turn = asyncio.create_task(harness.play(*steps, permissions=Permissions(attended=True)))
    assert "Lookout" in (await harness.decide("once")).question
    question = (await harness.decide("once")).question
    assert "Lookout" in question and "to web:127.0.0.1?" in question
    await turn
    assert len(site.requests) == 1
