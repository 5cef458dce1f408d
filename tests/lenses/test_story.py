import textwrap
from datetime import date

import pytest

from fieldterm.lenses.checks import check_lens
from fieldterm.lenses.details import details_in
from fieldterm.lenses.markup import LensBlock
from fieldterm.lenses.story.periods import dateline
from fieldterm.lenses.story.threads import find_threads
from fieldterm.screens.lenses.viewer import LensViewer
from tests.chatlog.projects.chats import add
from tests.lenses.work_chats import WorkChat
from tests.screens.driver import run_app

STORY = "series:tides/**@story#story"
PLAN = "# Plan: Slack water\n\n1. Find the turning points.\n"
SUBJECTS = ["buoys", "charts", "datums", "eddies", "fog", "gauges", "harbours", "ice", "jetties"]


def texts(library, name):
    return [block.text for block in library.open_chat(name).branch()]


def assert_sound(library, name):
    below, lens_name = library.base_of(name)
    chat = library.open_chat(below)
    lens = library.read(chat, lens_name)
    assert not check_lens(chat, lens.markup).ungrounded and not library.review(chat, lens).stale


@pytest.fixture
def month(run, home):
    """Two chats on each of 27 branches, a day apart."""
    chats = []
    for day in range(27):
        subject = f"{('draw', 'list', 'sort')[day // 9]} {SUBJECTS[day % 9]}"
        for number in (2 * day, 2 * day + 1):
            branch = "ann/" + subject.replace(" ", "-")
            chat = WorkChat(number, day + 1, f"Please {subject} by name.", branch=branch)
            chats.append(chat.done(report=f"The program can now {subject} by name."))
    add(home, run, *chats)
    return chats


def test_what_joins_chats_into_a_thread(run, home, archive):
    planner = WorkChat(1, 0, "Plan slack water.")
    planner.call("ExitPlanMode", plan=PLAN)
    chats = [
        planner,
        WorkChat(2, 1, "Draw the buoys.").done("buoys.py"),
        WorkChat(3, 1, f"Implement the following plan:\n\n{PLAN}", branch="slack").done("a.py"),
        WorkChat(4, 1, "Colour them.", branch="colours").done("buoys.py"),
        WorkChat(5, 2, "Review this.", branch="slack").done(),
        WorkChat(6, 2, "Shade them.", branch="shading").done("buoys.py"),
        WorkChat(7, 2, "Another project.", branch="slack", project="kites").done(),
        WorkChat(8, 40, "Much later.", branch="slack").done("a.py"),
        WorkChat(9, 40, "Unrelated.").done("fog.py"),
    ]
    add(home, run, *chats)
    threads = find_threads(archive, archive.chats())
    numbers = [[int(chat.name[-1]) for chat in thread.chats] for thread in threads]
    assert numbers == [[1, 3, 5], [2, 4], [6], [7], [8], [9]]
    assert threads[0].branch == "slack"


def test_a_long_story_has_an_overview_of_two_screens(run, library, month):
    outcome = run("lens", "story", "tides")
    assert outcome.code == 0 and not outcome.err
    lines = [part for line in outcome.out.splitlines() for part in textwrap.wrap(line, 80) or [""]]
    assert len(lines) <= 46 and lines[:2] == [
        "2–8 Mar 2026 · 14 chats",
        "- Draw buoys by name · 2 chats",
    ]
    assert run("lens", "story", "tides", "--json").json["top"] == f"{STORY}#overview"
    assert texts(library, STORY)[:2] == [
        "**2 Mar 2026** · 2 chats\nDraw buoys by name",
        "**2 Mar 2026**\nDraw buoys by name.\n→ The program can now draw buoys by name.",
    ]
    for name in (STORY, f"{STORY}#overview"):
        assert_sound(library, name)
    stats = run("lens", "read", STORY, "overview", "--json").json["record"]["stats"]
    assert stats["citedBlocks"] == stats["chatBlocks"]


def test_an_update_saves_what_changed_and_keeps_a_persons_words(run, home, library, month):
    run("lens", "story", "tides")
    assert run("lens", "story", "tides", "--json").json["saved"] == []
    lenses = library.open_chat("series:tides/**@story")
    mine = LensBlock("summary", "My own heading.", library.read(lenses, "story").blocks[3].sources)
    library.replace_block(lenses, "story", 3, mine)
    late = WorkChat(99, 3, "Review the buoys.", branch="ann/draw-buoys").done()
    add(home, run, late)
    saved = run("lens", "story", "tides", "--json").json["saved"]
    assert saved == [f"{late.name}#story", STORY, f"{STORY}#overview"]
    story = texts(library, STORY)
    assert (
        story[0] == "**2–4 Mar 2026** · 3 chats\nDraw buoys by name"
        and story[4] == "My own heading."
    )
    assert_sound(library, f"{STORY}#overview")

    run("forget", late.name, "--yes")
    assert run("lens", "update", "series:tides/**@story", "story").code == 0
    assert "Review" not in "".join(texts(library, STORY))
    assert "- Draw buoys by name · 2 chats" in texts(library, f"{STORY}#overview")[0]


def test_a_story_of_one_undated_block_for_each_chat_is_brought_up_to_date(run, home, library):
    chat = WorkChat(1, 1, "Draw the buoys.").done()
    add(home, run, chat)
    run("lens", "draft", chat.name, "story")
    markup = f"<<summary>>\n<<source:lens:{chat.name}#story.b0..lens:{chat.name}#story.b1>>\nOld."
    lenses = library.open_chat("series:tides/**@story")
    assert library.save(lenses, "story", markup, model="offline-draft").ok
    run("lens", "story", "tides")
    (block,) = texts(library, STORY)
    assert block.startswith("**2 Mar 2026**\nDraw the buoys.")


def test_some_days_of_one_project_or_of_all(run, home, library):
    long_chat = WorkChat(4, 0, "Tune the gauges.").done()
    long_chat.turn("And the other gauge?", seconds=3 * 86400)
    chats = [
        WorkChat(1, 0, "Draw the buoys.").done(),
        WorkChat(2, 2, "Trim the sails.", project="kites-2").done(),
        WorkChat(3, 4, "Count the eddies.").done(),
        WorkChat(5, 5, "Clear the fog.").done(),
    ]
    add(home, run, long_chat, *chats)
    days = ("--since", "2026-03-03", "--until", "2026-03-05")
    top = run("lens", "story", *days, "--json").json["top"]
    assert top == "series:2026-03-03..2026-03-05:**@story#story"
    assert [text.split("\n")[:2] for text in texts(library, top)] == [
        ["**3–4 Mar 2026** · in tides", "Tune the gauges."],
        ["**3 Mar 2026** · in kites-2", "Trim the sails."],
        ["**5 Mar 2026** · in tides", "Count the eddies."],
    ]
    assert_sound(library, top)
    assert "sails" not in run("lens", "story", "tides", *days).out

    assert "No chat was active since 2027-01-01" in run("lens", "story", "--since", "2027").err
    assert run("lens", "story").code == run("lens", "story", "--since", "soon").code == 2
    assert "wrong date" in run("read", "series:2026-13-01..:**").err


def test_only_a_whole_dateline_goes_unchecked():
    for days in ([date(2026, 3, 1)], [date(2025, 12, 30), date(2026, 1, 2)]):
        assert not details_in(dateline(days, chats=1200, project="app-2") + "\nText.")
    assert "42" in [detail.text for detail in details_in("**1 Mar 2026** · 42 tests passed")]


async def test_the_overview_has_the_whole_width_and_zooms_to_a_message(archive, month):
    async with run_app(archive, demo=False) as app:
        await app.press("p", "enter", "S")
        await app.until(lambda: "2–8 Mar 2026 · 14 chats" in app.text)
        assert isinstance(app.screen, LensViewer) and "→ The program" not in app.text
        await app.press("right", "down", "right", "right", "right")
        await app.until(lambda: app.screen.chat.info.name == month[0].name)
        assert app.screen.chat.block(app.screen.transcript.address).kind == "user"


async def test_the_week_of_all_projects(run, home, archive):
    today = (date.today() - date(2026, 3, 1)).days
    chats = [WorkChat(1, today - 9, "Draw the buoys."), WorkChat(2, today - 1, "Clear the fog.")]
    add(home, run, *(chat.done() for chat in chats))
    async with run_app(archive, demo=False) as app:
        await app.press("w")
        await app.until(lambda: "All chats since" in app.text)
        assert "Clear the fog." in app.text and "buoys" not in app.text


def test_a_chat_in_a_worktree_is_told_under_either_name(run, home, library):
    in_worktree = WorkChat(2, 2, "Colour the charts.", project="tides/.worktrees/colours").done()
    add(home, run, WorkChat(1, 1, "Draw the buoys.").done(), in_worktree)
    assert "Colour the charts." in run("lens", "story", "tides").out
    assert_sound(library, STORY)

    earlier = library.open_chat("series:colours/**@story")
    markup = f"<<summary>>\n<<source:{earlier.branch()[0].address}>>\nOld."
    assert library.save(earlier, "story", markup, model="offline-draft").ok
    assert run("lens", "update", earlier.info.id, "story").code == 0
    (block,) = texts(library, f"{earlier.info.id}#story")
    assert block.startswith("**3 Mar 2026**\nColour the charts.")
