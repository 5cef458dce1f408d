import time
from datetime import date

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from fieldterm.chatlog.stats import by_period, short_number
from fieldterm.chatlog.store import Archive
from tests.claude_logs import START, ClaudeLog


def write_logs(home):
    log = ClaudeLog()
    log.user("When is high water?")
    log.reply("Looking.", usage=(100, 10))
    log.result(log.call("Read", file_path="a"), "missing", failed=True)
    log.result(log.call("Read", file_path="b"), "12:04")
    log.write(home)
    agent = ClaudeLog(agent="bbbbbbbb")
    agent.user("Check the table.")
    agent.reply("Fine.", usage=(7, 3), model="small")
    agent.write(home)
    other = ClaudeLog("cccccccc", project="garden", start=START + 86_400)
    other.turn("What grows in shade?")
    other.write(home)
    return log


def test_totals_agree_with_the_list_and_load_no_chat(run, home, monkeypatch):
    write_logs(home)
    listed = run("list", "--all", "--json").json
    monkeypatch.delattr(Archive, "load")
    stats = run("stats", "--json").json
    assert (stats["chats"], stats["sub_agents"], stats["failures"]) == (2, 1, 1)
    assert stats["requests"] == sum(chat["user_turns"] for chat in listed) == 2
    for key in ("tool_calls", "input_tokens", "output_tokens"):
        assert stats[key] == sum(chat[key] for chat in listed) > 0
    assert [(m["name"], m["input_tokens"]) for m in stats["models"]] == [
        ("model-1", 100),
        ("small", 7),
    ]
    [project] = stats["projects"]
    assert (project["name"], project["input_tokens"], project["output_tokens"]) == (
        "tides",
        107,
        13,
    )
    assert stats["tools"] == [{"family": "reading", "calls": 2, "failures": 1, "failure_rate": 0.5}]
    assert stats["chats_without_tokens"] == 1


def test_history_that_a_fork_copied_counts_once(run, home):
    log = write_logs(home)
    fork = ClaudeLog("dddddddd", start=START + 600)
    fork.records = [record | {"sessionId": fork.session} for record in log.records]
    fork.last = log.last
    fork.user("And low water?")
    fork.reply("At six.", usage=(1, 1))
    fork.write(home)
    stats = run("stats", "--json").json
    keys = "chats", "requests", "tool_calls", "input_tokens", "undated_requests"
    assert [stats[key] for key in keys] == [3, 3, 2, 108, 0]


def test_days_are_local(run, home, monkeypatch):
    write_logs(home)
    assert run("stats", "--json").json["days"][0] == {"day": "2026-03-01", "requests": 1}
    monkeypatch.setenv("TZ", "XXX-12:45")
    time.tzset()
    assert run("stats", "--json").json["days"][0] == {"day": "2026-03-02", "requests": 1}


def test_requests_with_no_time_still_count(run, home):
    log = ClaudeLog()
    log.turn("When?", timestamp=None)
    log.write(home)
    stats = run("stats", "--json").json
    assert (stats["requests"], stats["undated_requests"], stats["days"]) == (1, 1, [])
    assert "No token counts were reported" in run("stats").out


def test_one_chat_has_its_sub_agents_and_a_series_its_members(run, home):
    log = write_logs(home)
    one = run("stats", log.name, "--json").json
    assert (one["chats"], one["sub_agents"], one["input_tokens"]) == (1, 1, 107)
    series = run("stats", "series:**", "--json").json
    assert (series["requests"], series["input_tokens"]) == (2, 100)
    refused = run("stats", "nothing")
    assert refused.code == 1 and "No chat is named 'nothing'" in refused.err


def test_text_fits_80_columns_and_names_stay_text(run, home):
    log = ClaudeLog()
    log.user("Hello")
    log.reply("Hi", usage=(123_456_789_012, 5), model="\x1b[2J\n" + "潮" * 90)
    log.write(home)
    out = run("stats").out
    assert "␛[2J 潮" in out and "123,456,789,012" in out and "\x1b" not in out
    assert max(map(cell_len, out.splitlines())) <= 80


def test_an_empty_archive(run):
    assert "No chats yet" in run("stats").err
    assert run("stats", "--json").json["chats"] == 0


@given(st.sets(st.dates(date(2000, 1, 1), date(2030, 1, 1)), min_size=1), st.integers(31, 200))
def test_periods_fit_and_lose_no_request(dates, max_periods):
    periods = by_period(dict.fromkeys(dates, 2), max_periods).amounts
    assert len(periods) <= max_periods and sum(number for _, number in periods) == 2 * len(dates)


def test_short_numbers():
    assert [short_number(n) for n in (9999, 12_340, 999_999)] == ["9,999", "12.3k", "1.0M"]
