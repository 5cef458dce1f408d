import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.titles import TitleFinder
from fieldterm.chatlog.tool_text import call_block
from tests.claude_logs import ClaudeLog
from tests.released import run_released, unpack_release

HANDOVER = "Implement the following plan:\n\n"
PLAN = call_block("ExitPlanMode", "notes", {"plan": "# Plan: Cache the tide table\n\nFirst..."})
MORE = " and then" * 10


def title_of(*blocks):
    finder = TitleFinder()
    for block in blocks:
        finder.add(Block("user", block) if isinstance(block, str) else block)
    return finder.title


@pytest.mark.parametrize(
    ("blocks", "title"),
    [
        ([f"{HANDOVER}# Plan: Cache tides\n\n## Context"], "Cache tides"),
        ([f"{HANDOVER}# Tide Cache Implementation Plan"], "Tide Cache"),
        ([f"{HANDOVER}# Plan\n\n## Context\n\nTides load slowly."], "Tides load slowly."),
        (["PLEASE IMPLEMENT THIS PLAN:\n# Cache tides"], "Cache tides"),
        (["It is slow", PLAN, f"{HANDOVER}# Another"], "Cache the tide table"),
        (["It is slow", "Why?", "Fix that", "Now tides", PLAN], "It is slow"),
        (["/model opus", "!ls", "yes, go ahead", "Fix the chart"], "Fix the chart"),
        (["/team:plan cache the tide table"], "cache the tide table"),
        (["/team:review #12", "Thanks for that"], "review #12"),
        ([Block("reply", "Hello."), "/mcp"], "/mcp"),
        ([Block("reply", "Hello."), ""], "Hello."),
        (["/srv/app/a.py is broken"], "/srv/app/a.py is broken"),
        (["Can you fix the chart?"], "Can you fix the chart?"),
    ],
)
def test_a_title(blocks, title):
    assert title_of(*blocks) == title


@pytest.mark.parametrize(
    "request_text",
    [
        f"ok, can you please fix chart.py{MORE}",
        f"fix /home/ada/work/app/chart.py{MORE}",
        f"I got this feedback on the branch:\n\nfix chart.py{MORE}",
        f"$ make\nerror: no chart\n\nfix chart.py{MORE}",
    ],
)
def test_a_long_request_starts_at_its_subject(request_text):
    assert title_of(request_text).startswith("fix chart.py and then")


def test_a_released_archive_gains_titles_for_chats_whose_logs_are_gone(home, tmp_path):
    log = ClaudeLog()
    log.turn(f"{HANDOVER}# Plan: Cache tides")
    path = log.write(home)
    script = "from fieldterm.cli import main; main(['index'])"
    run_released(unpack_release(tmp_path), script)
    path.unlink()
    with Archive.open() as archive:
        index(archive, [])
        assert [chat.title for chat in archive.chats()] == ["Cache tides"]


def test_a_url_with_credentials_can_still_be_redacted_in_a_shortened_title():
    finder = TitleFinder()
    url = "https://q7Xk2LmV9zTb4RcW8nHs@example.org/x.git"
    finder.add(Block("user", f"Can you please clone {url} for the harbour office"))
    redacted = Redactor().excerpt(finder.title)
    assert redacted == "clone https://[REDACTED]@example.org/x.git for the harbour office"
