import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fieldterm.lenses.markup import LensBlock
from fieldterm.screens.lenses.viewer import LensViewer
from tests.chatlog.projects.chats import add
from tests.lenses.work_chats import WorkChat
from tests.screens.driver import run_app

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"


@pytest.fixture
def thread(run, home):
    first = WorkChat(1, 1, f"Store the tide tables. The token is {TOKEN}", branch="tables")
    first.reply(
        "There are two ways.\n\n1. Keep them in SQLite\n2. Keep them in CSV files\n\nWhich?"
    )
    first.user("2")
    first.done("store/tables.py", report="The tables are now saved as CSV files.")
    first.user("No, don't use feet for the heights.")
    first.done("store/tables.py", report="Heights are now stored in metres.")
    first.user("Commit it.")
    first.shell("git commit -m 'Store the tables'", "[tables 1a2b3c4] Store the tables\n")
    first.reply("The work is committed.")
    second = WorkChat(2, 2, "Review the tables' code.", branch="tables")
    second.done("store/dates.py", report="I fixed the leap day. The importer still needs a test.")
    add(home, run, first, second)
    return first, second


def sections(text):
    parts = re.split(r"^\*\*(.+)\*\*$", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_the_handover_of_a_thread(run, thread):
    text = run("lens", "handover", thread[0].name, "--thread").out
    found = sections(text)
    assert list(found) == ["Goal", "Decisions", "Corrections", "State", "Next steps"]
    assert "Store the tide tables." in found["Goal"] and "Later: Review" in found["Goal"]
    assert "chose: Keep them in CSV files" in found["Decisions"]
    assert "SQLite" not in text and TOKEN[:12] not in text
    assert "don't use feet" in found["Corrections"] and "in metres" in found["Corrections"]
    assert "Committed `1a2b3c4` Store the tables." in found["State"]
    assert "`store/dates.py`, `store/tables.py`. The log shows no commit after" in found["State"]
    assert "The importer still needs a test" in found["Next steps"]

    alone = run("lens", "handover", thread[0].name).out
    assert "leap day" not in alone and "no commit after" not in alone


async def test_an_agent_can_follow_a_citation(run, thread, archive):
    from mcp import ClientSession, StdioServerParameters, stdio_client

    text = run("lens", "handover", thread[0].name, "--thread").out
    tool, chat = re.search(r"tool `(.+?)` with `chat` set to `(.+?)`", text).groups()
    cited = re.search(r"\[(\S+\.b\d+)", sections(text)["Corrections"])[1]
    server = StdioServerParameters(
        command=str(Path(sys.executable).with_name("fieldterm")), args=["mcp"], env=dict(os.environ)
    )
    async with stdio_client(server, sys.__stderr__) as streams, ClientSession(*streams) as session:
        await session.initialize()
        result = await session.call_tool(tool, {"chat": chat, "range": cited})
    assert "use feet for the heights" in result.content[0].text


def test_a_handover_is_drafted_anew_and_keeps_a_persons_words(run, home, library, thread):
    log = thread[1]
    run("lens", "handover", log.name)
    chat = library.open_chat(log.name)
    sources = library.read(chat, "handover").blocks[0].sources
    library.replace_block(chat, "handover", 0, LensBlock("summary", "**Goal**\n- Mine.", sources))
    log.user("Add that test.")
    add(home, run, log.done("test_importer.py", report="The importer now has a test."))
    text = run("lens", "handover", log.name).out
    assert text.count("**Goal**") == text.count("**State**") == 1
    assert "Mine." in text and "now has a test" in text and "still needs" not in text
    assert not run("lens", "read", log.name, "handover", "--json").json["stale"]


def test_resuming_from_a_handover(run, thread, tmp_path):
    name = thread[0].name
    text = run("lens", "handover", name, "--thread", "--json").json["text"]
    assert run("resume", name, "--thread", "--json").json["command"][1:] == [text]
    line = run("resume", name, "--thread", "--to", "gemini", "--json").json["line"]
    script = f'cd() {{ :; }}; gemini() {{ printf "%s|%s" "$@"; }}; {line}'
    given = subprocess.run(["/bin/sh", "-c", script], capture_output=True, text=True, check=True)
    assert given.stdout == f"--prompt-interactive|{text}"
    assert "one of claude" in run("resume", name, "--to", "vi").err


@pytest.fixture
def nagging(run, home):
    follow_ups = [
        [
            "Can we add a test for this?",
            "Don't use print for logging.",
            "What does the gauge read?",
        ],
        ["please add some tests", "no, don't use print for logging!", "What does the gauge read?"],
        ["Never edit the generated charts by hand.", "Use a red pen.", "Please update the docs."],
    ]
    chats = []
    for number, requests in enumerate(follow_ups):
        chats.append(WorkChat(number, number, f"Draw the buoys of harbour {number}.").done())
        for request in requests:
            chats[-1].turn(request)
    add(home, run, *chats)
    return chats


def test_corrections_are_what_was_repeated_or_meant_for_good(run, nagging):
    assert run("lens", "corrections", "tides").out.splitlines() == [
        "- Add tests with each change.",
        "- No, don't use print for logging!",
        "- Never edit the generated charts by hand.",
    ]
    lens = run("lens", "read", "series:tides/**", "corrections", "--json").json
    assert "Said in two chats: “please add some tests”" in lens["blocks"][0]["text"]
    assert len(lens["blocks"][0]["sources"]) == 2

    run("forget", nagging[0].name, "--yes")
    assert run("lens", "corrections", "tides").out == "- Never edit the generated charts by hand.\n"


def test_a_project_without_corrections_says_so(run, thread):
    outcome = run("lens", "corrections", "tides")
    assert outcome.code == 1 and "no instruction was repeated" in outcome.err


async def test_handing_over_in_the_app(archive, thread):
    async with run_app(archive, demo=False) as app:
        await app.press("H")
        await app.until(lambda: "2 chats on this work" in app.text)
        await app.press("down", "enter")
        await app.until(lambda: "Copy it" in app.text)
        await app.press("enter")
        await app.until(lambda: "Later: Review" in app.text)
        assert isinstance(app.screen, LensViewer)


async def test_copying_corrections_in_the_app(archive, nagging):
    async with run_app(archive, demo=False) as app:
        await app.press("p", "enter", "T")
        await app.until(lambda: "3 instructions for the agents of tides" in app.text)
        await app.press("down", "enter")
        await app.until(lambda: app.app.clipboard.startswith("- Add tests with each change.\n"))
