"""Choosing chats by project, date, file, branch and commit, with flags or in a query."""

import time
from datetime import UTC, datetime

import pytest

from fieldterm.chatlog.search import dates, parse_query
from tests.archives import write_all
from tests.chatlog.store.coding_logs import FOLDER, gauge_chat, moon_chats
from tests.claude_logs import ClaudeLog, address

GAUGE, MOON, AGENT, TODAY = (
    "tides/aaaaaaaa",
    "tides/bbbbbbbb",
    "tides/agent-abc12345",
    "pond/cccccccc",
)


@pytest.fixture(autouse=True)
def chats(home):
    recent = ClaudeLog("cccccccc", project="pond", start=time.time() - 1)
    recent.user("Is the gauge dry?")
    write_all([gauge_chat(), *moon_chats(), recent], home)


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("--project pond", {TODAY}),
        ("--project pond --project tides", {GAUGE, MOON, TODAY}),
        ("--project tides --since 2026-03-02", {MOON}),
        ("--project tides --until 2026-03-01", {GAUGE}),
        ("--project tides --until 2026-02", set()),
        ("--since today", {TODAY}),
        ("--since 7d --until today", {TODAY}),
        ("--file gauge.py", {GAUGE}),
        ("--file ./src/gauge.py", {GAUGE}),
        (f"--file {FOLDER}/src/gauge.py", {GAUGE}),
        (f"--file {FOLDER}/src", {GAUGE}),
        ("--file rc/gauge.py", set()),
        ("--file src", {GAUGE}),
        ("--file src/", {GAUGE}),
        ("--file someone", set()),
        ("--file pages/[id].*", {GAUGE}),
        ("--file missing.py", set()),
        ("--file *.md", {MOON}),
        ("--file *.md --all", {MOON, AGENT}),
        ("--git-branch fix/gauge", {GAUGE}),
        ("--git-branch fix/*", {GAUGE}),
        ("--git-branch fix", set()),
        ("--commit ABC1", {GAUGE}),
        (f"--commit abc1234{'f' * 33}", {GAUGE}),
        ("--commit abc1235", set()),
        ("--commit abc1234 --file moon.md", set()),
    ],
)
def test_list(run, flags, names):
    assert {chat["name"] for chat in run("list", "--json", *flags.split()).json} == names


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("gauge", {GAUGE, AGENT, TODAY}),
        ("gauge file:moon.md", {AGENT}),
        ("gauge --file moon.md", {AGENT}),
        ("gauge -file:moon.md", {GAUGE, TODAY}),
        ("gauge commit:abc1234", {GAUGE}),
        ("gauge --since today", {TODAY}),
        ("gauge after:2026 --until 2026-03-01", {GAUGE}),
        ("branch:fix/gauge", {GAUGE}),
        ("--project pond", {TODAY}),
    ],
)
def test_search(run, words, names):
    assert {hit["name"] for hit in run("search", "--json", *words.split()).json} == names


def test_with_no_words_a_file_or_a_commit_finds_the_calls_that_did_it(run):
    def addresses(*words):
        return [hit["address"] for hit in run("search", "--json", *words).json]

    assert addresses("commit:abc1234") == [address("aaaaaaaa-7")]
    assert addresses("file:*") == [
        address(uuid) for uuid in ("abc12345-1", "aaaaaaaa-3", "aaaaaaaa-1")
    ]
    assert addresses("file:gauge.py", "kind:user") == [address("aaaaaaaa-0")]


def test_a_bad_value_is_named(run):
    for flag, value in [("--since", "soonish"), ("--until", "9999"), ("--commit", "HEAD")]:
        outcome = run("list", flag, value)
        assert outcome.code == 2 and f"'{value}' is not a" in outcome.err
    assert run("list", "--file", "nothing").err.strip().endswith("No chat passes these filters.")


def test_text_that_only_looks_like_a_filter_is_searched_for():
    query = parse_query("file:///tmp/x commit:message commit:abc-def")
    assert len(query.terms) == 3 and not query.filters


@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("2026", (2027, 1, 1)),
        ("2026-02", (2026, 3, 1)),
        ("2026-12", (2027, 1, 1)),
        ("2026-01-31", (2026, 2, 1)),
        ("2026-01-31T09:30", (2026, 1, 31, 9, 30)),
    ],
)
def test_the_end_of_a_date(text, end):
    assert dates.end_of(text) == datetime(*end, tzinfo=UTC).timestamp()
