import pytest

from tests.claude_logs import START, ClaudeLog, address


@pytest.fixture
def blocks(home):
    """Addresses by a short name."""
    log, named = ClaudeLog(), {}
    named["ask"] = log.user("When is high water at the café in Århus?")
    named["answer"] = log.reply("Water runs high at noon: see tide_table and loadTideChart.")
    named["path"] = log.user("It is in src/harbour/gauge.py, which calls os.path.join.")
    named["cjk"] = log.reply("明日の満潮は正午です。潮汐表在这里。만조는 정오입니다")
    log.result(call := log.call("Bash", command="gauge"), "water water water water")
    named["bash"] = call
    log.result(call := log.call("Read", file_path="/moon"), "no water there", failed=True)
    named["read"] = call
    log.write(home)
    later = ClaudeLog("bbbbbbbb", "bakery", START + 40 * 86400)
    named["rye"] = later.user("How much water for rye?")
    later.write(home)
    return {address(uuid): name for name, uuid in named.items()}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("high water", "ask answer"),
        ('"high water"', "ask"),
        ("harb*", "path"),
        ("harb", ""),
        ('"high wat"*', "ask"),
        ("high -noon", "ask"),
        ('high -"high water"', "answer"),
        ("water project:bakery", "rye"),
        ("water -project:tides", "rye"),
        ("rye source:claude", "rye"),
        ("rye source:chatgpt", ""),
        ("water kind:user", "ask rye"),
        ("water -kind:user -kind:tool", "answer"),
        ("tool:bash", "bash"),
        ("tool:Bash tool:Read", "bash read"),
        ("water failed", "read"),
        ("kind:tool -failed", "bash"),
        ("water after:2026-04", "rye"),
        ("water kind:user before:2026-03-02", "ask"),
        ("tide_table", "answer"),
        ("loadTideChart", "answer"),
        ("loadtide*", "answer"),
        ("os.path.join", "path"),
        ("path.os", ""),
        ("src/harbour/gauge.py", "path"),
        ("gauge.py", "path"),
        ("cafe", "ask"),
        ("CAFÉ århus", "ask"),
        ("cafe\u0301", "ask"),
        ("満潮", "cjk"),
        ("潮満", ""),
        ("潮汐表", "cjk"),
        ("정오", "cjk"),
    ],
)
def test_a_query_finds_just_these(run, blocks, query, expected):
    assert run("index").code == 0
    hits = run("search", query, "--json").json
    assert sorted(blocks[hit["address"]] for hit in hits) == sorted(expected.split())


def test_requests_and_replies_rank_above_tool_output(run, blocks):
    run("index")
    kinds = [hit["kind"] for hit in run("search", "water", "--json").json]
    assert [kind == "tool" for kind in kinds] == [False, False, False, True, True]


def test_history_copied_by_a_fork_is_one_hit(run, home):
    log, fork = ClaudeLog(), ClaudeLog("bbbbbbbb", start=START + 60)
    log.turn("Chart the estuary.")
    fork.records = [record | {"sessionId": fork.session} for record in log.records]
    fork.last = log.last
    fork.turn("Chart the estuary.")  # Said again, which is no copy.
    log.write(home)
    fork.write(home)
    assert len(run("list", "--json").json) == 2
    assert len(run("search", "estuary", "--json").json) == 2


@pytest.mark.parametrize(
    ("typed", "suggestion"),
    [
        ("ahrbour", "harbour"),
        ("harbor kind:user", "harbour kind:user"),
        ("harbuorr", "harbour"),
        ('"high watr" -rye', '"high water" -rye'),
        ("tide_tabel", "tide_table"),
    ],
)
def test_a_misspelling_gets_a_suggestion(run, blocks, typed, suggestion):
    outcome = run("search", typed, "--json")
    assert (outcome.code, outcome.json) == (0, [])
    assert f"Did you mean: {suggestion}\n" in outcome.err


@pytest.mark.parametrize("typed", ["harbour", "zzzzqqq", "harbour rye", "harbor project:bakery"])
def test_no_suggestion_unless_it_would_help(run, blocks, typed):
    outcome = run("search", typed)
    assert outcome.code == 0
    assert "Did you mean" not in outcome.err
