import random

import pytest

from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.screens.archive.screen import ArchiveScreen
from tests.claude_logs import START, ClaudeLog
from tests.price_table import use_price_table
from tests.screens.driver import LARGE, SMALL, matches_snapshot, run_app


@pytest.fixture
def years(archive, home, run, tmp_path):
    """Three sparse years."""
    chance = random.Random(1)
    for number in range(60):
        project = chance.choice(["tides", "tides", "garden", "choir", "bike-shed"])
        log = ClaudeLog(f"{number:08}", project, START - int(chance.random() ** 2 * 1000) * 86_400)
        for _ in range(chance.randint(1, 6)):
            log.user("Go on.")
            tool = chance.choice(["Read", "Read", "Edit", "Bash", "WebFetch"])
            log.result(log.call(tool), "text", failed=tool != "Read" and chance.random() < 0.2)
            model = chance.choice(["heron-large", "heron-large", "wren-small", "[red]owl\x1b[2J"])
            log.reply("Done.", usage=(chance.randint(1, 90_000), 700), model=model)
        log.write(home)
    assert run("index").code == 0
    with use_price_table(tmp_path):
        yield archive


async def overview(app):
    await app.press("s")
    assert f"Requests by {'month' if app.screen.is_narrow else 'week'}" in app.text
    assert max(line.rfind("█") for line in app.text.splitlines()) > app.screen.size.width - 8


async def tools(app):
    await app.press("s", "left", "j")
    assert app.screen.tools.index == 1 and "Tools by family" in app.text


async def models(app):
    await app.press("s", "tab")
    assert "[red]owl␛[2J" in app.text and "Requests by" not in app.text


async def cost(app):
    await app.press("s", "c")
    assert "Cost by " in app.text and "cache write" in app.text and "no price for" in app.text
    assert ("Costliest chats" in app.text) != app.screen.is_narrow


async def model_costs(app):
    await app.press("s", "tab", "c")
    rows = {line.split()[-6]: line.split()[-1] for line in app.text.splitlines()[7:12:2]}
    assert list(rows) == ["heron-large", "wren-small", "[red]owl␛[2J"]
    assert rows["heron-large"].startswith("$") and rows["[red]owl␛[2J"] == "-"


@pytest.mark.parametrize(
    ("scene", "size"),
    [
        (overview, SMALL),
        (overview, LARGE),
        (models, SMALL),
        (cost, SMALL),
        (cost, (120, 36)),
        (model_costs, SMALL),
    ],
    ids=[
        "overview-80x24",
        "overview-200x50",
        "models-80x24",
        "cost-80x24",
        "cost-120x36",
        "model-costs-80x24",
    ],
)
def test_screen(snap_compare, years, scene, size):
    assert matches_snapshot(snap_compare, years, scene, size)


def test_no_color(snap_compare, years, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert matches_snapshot(snap_compare, years, tools, (120, 36))


def test_a_few_days_in_the_light_theme(snap_compare, demo):
    async def scene(app):
        await app.press("s")
        assert "Requests by day" in app.text

    assert matches_snapshot(snap_compare, demo, scene, (120, 36), theme="light")


async def test_the_figures_are_those_of_the_command_and_d_shows_days(years, run):
    stats = run("stats", "--json").json
    async with run_app(years) as app:
        await app.press("s")
        keys = "chats", "sub_agents", "requests", "tool_calls", "failures"
        assert app.text.splitlines()[2].split()[:5] == [str(stats[key]) for key in keys]
        assert app.text.splitlines()[2].split()[-1] == f"${stats['cost']:.2f}+"
        await app.press("d")
        assert "Requests by day" in app.text and stats["days"][-1]["day"] in app.text
        for size in ((30, 10), (12, 5), LARGE):
            await app.pilot.resize_terminal(*size)
            await app.settle()
        assert "Tokens by project" in app.text
        await app.press("q")
        assert isinstance(app.screen, ArchiveScreen)


async def test_an_empty_archive_fills_when_a_chat_without_tokens_is_indexed(archive, home, run):
    async with run_app(archive) as app:
        await app.press("s", "tab")
        assert "nothing to count" in app.text and "Tokens by" not in app.text
        log = ClaudeLog()
        log.turn("Hello")
        log.write(home)
        run("index")
        app.app.services.index_events.publish(IndexEvent(changed=True))
        await app.until(lambda: "No token counts were reported" in app.text)
        assert "nothing to count" not in app.text
