"""`fieldterm trajectory`, on logs as other programs write them."""

import json
import signal

import pytest
from pytest import approx
from rich.cells import cell_len

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.model import Block, Usage
from fieldterm.chatlog.trajectory.rows import build_trajectory
from fieldterm.chatlog.trajectory.tail import Tail
from fieldterm.chatlog.trajectory.time_axis import SCALES, TimeAxis
from fieldterm.errors import FieldtermError
from tests.archives import start
from tests.claude_logs import START, ClaudeLog
from tests.price_table import use_price_table
from tests.support import make_chat


@pytest.fixture(autouse=True)
def price_table(tmp_path):
    with use_price_table(tmp_path):
        yield


@pytest.fixture
def log(home):
    """Two calls of one reply overlap, the slower one fails, and an hour passes."""
    log = ClaudeLog()
    log.user("Why is the table wrong?")
    log.reply("I will look.", id="first", usage=(1000, 100), model="heron-large")
    slow = log.call("Bash", id="first", command="make test")
    quick = log.call("Read", id="first", file_path="/home/someone/tides/table.py")
    log.result(quick, "HIGH = 12", seconds=2)
    log.result(slow, "1 failed", failed=True, seconds=20)
    log.reply("It is off by one.", usage=(3000, 50), model="heron-large")
    log.user("Thanks. \x1b[2J潮" + "汐" * 90, seconds=3600)
    log.reply("You are welcome.", usage=(4000, 10), model="heron-large")
    log.write(home)
    return log


def rows_of(run, *arguments):
    return run("trajectory", "view", *arguments, "--json").json["rows"]


def test_each_block_is_a_row_with_its_true_start_and_outcome(run, log):
    rows = rows_of(run, log.name)
    assert [(row["turn"], row["tool"] or row["kind"], row["request"]) for row in rows] == [
        (1, "user", None), (1, "reply", 1), (1, "Bash", 1), (1, "Read", 1),
        (1, "reply", 2), (2, "user", None), (2, "reply", 3),
    ]  # fmt: skip
    reply, slow, quick = rows[1:4]
    assert reply["time"] < slow["time"] < quick["time"]
    assert (slow["ms"], slow["outcome"]) == (23_000, "failed")
    assert (quick["ms"], quick["outcome"], quick["gist"]) == (2000, "ok", "table.py")


def test_the_text_fits_the_terminal_and_holds_no_escape_code(run, log, monkeypatch):
    monkeypatch.setenv("COLUMNS", "70")
    out = run("trajectory", "view", log.name).out
    assert "7 rows · 2 turns · 2 calls · 1 failed · 1 h 0 min" in out
    assert "failed 23 s" in out and out.count("✗") == 1 and "\x1b" not in out
    assert max(map(cell_len, out.splitlines())) == 70


def test_view_shows_the_latest_200_rows_and_says_how_to_see_the_rest(run, home):
    log = ClaudeLog()
    for number in range(105):
        log.turn(f"Step {number}")
    log.write(home)
    assert [row["row"] for row in rows_of(run, log.name)] == list(range(11, 211))
    assert "10 earlier rows: see --at 10" in run("trajectory", "view", log.name).out
    assert [row["row"] for row in rows_of(run, log.name, "--at", 10, "--limit", 2)] == [9, 10]


def test_at_a_row_a_slower_call_has_not_failed_yet_and_later_costs_are_not_counted(run, log):
    rows = rows_of(run, log.name, "--at", 4)
    assert [(row["outcome"], row["ms"]) for row in rows[2:]] == [("unfinished", None), ("ok", 2000)]
    assert "failed" not in run("trajectory", "view", log.name, "--at", rows[3]["address"]).out
    assert len(run("trajectory", "cost", log.name, "--at", 4, "--json").json["requests"]) == 1


def test_the_requests_add_up_to_what_stats_says(run, log):
    cost = run("trajectory", "cost", log.name, "--json").json
    requests = cost["requests"]
    assert [(r["row"], r["input_tokens"]) for r in requests] == [(2, 1000), (5, 3000), (7, 4000)]
    assert sum(request["cost"] for request in requests) == approx(cost["cost"])
    assert cost["cost"] == run("stats", log.name, "--json").json["cost"]
    assert "With all branches" not in run("trajectory", "cost", log.name).out


def test_another_branch_has_its_own_rows_and_cost(run, home):
    log = ClaudeLog()
    fork = log.turn("When is high water?")
    log.user("And low?")
    log.reply("At six.", usage=(900_000, 0), model="heron-large")
    log.user("And tomorrow?", parent=fork)
    log.reply("At one.", usage=(100_000, 0), model="heron-large")
    log.write(home)
    assert rows_of(run, log.name)[-1]["gist"] == "At one."
    assert rows_of(run, log.name, "--branch", 2)[-1]["gist"] == "At six."
    assert "With all branches" in run("trajectory", "cost", log.name).out
    assert "has no branch 3; it has 2" in run("trajectory", "view", log.name, "--branch", 3).err


def test_a_response_that_spans_several_nodes_is_one_request_at_its_largest():
    chat = make_chat(("a", None, Block("thinking", "Hm.")), ("b", "a", Block("reply", "Noon.")))
    chat.nodes["a"].usage, chat.nodes["b"].usage = Usage("k", 10, 1), Usage("k", 10, 7)
    trajectory = build_trajectory(chat)
    (request,) = trajectory.requests
    assert (request.prompt_tokens, request.output_tokens) == (10, 7)
    assert [row.request for row in trajectory.rows] == [request, request]


def test_inspect_shows_the_whole_block_and_its_request(run, log):
    out = run("trajectory", "inspect", log.name, 3).out
    assert "took 23.000 s" in out and "make test" in out and "1 failed" in out
    assert "+2,000 tokens since the one before" in run("trajectory", "inspect", log.name, 5).out
    found = run("trajectory", "inspect", log.name, 4, "--json").json
    assert "HIGH = 12" in found["text"] and found["model_request"]["output_tokens"] == 100


@pytest.mark.parametrize("row", ["0", "8", "nothing.b0"])
def test_a_row_that_does_not_exist_is_named(run, log, row):
    outcome = run("trajectory", "inspect", log.name, row)
    assert outcome.code == 1 and f"has no row {row}; it has 7 rows" in outcome.err


def test_a_chat_without_times_has_no_timeline(run, home):
    log = ClaudeLog()
    log.turn("When is high water?")
    for record in log.records:
        del record["timestamp"]
    log.write(home)
    out = run("trajectory", "view", log.name).out
    assert "When is high water?" in out and "replies" not in out
    assert "No token counts" in run("trajectory", "cost", log.name).out


def test_the_four_scales(archive, log):
    index(archive, [])
    rows = build_trajectory(archive.load(archive.find(log.name).id)).rows
    axes = {scale: TimeAxis(rows, scale) for scale in SCALES}
    assert [span.start for span in axes["order"].spans] == list(range(7))
    for scale in ("clock", "instants"):
        assert [span.start for span in axes[scale].spans] == [row.time - START - 1 for row in rows]
    assert all(span.end - span.start < 0.01 for span in axes["instants"].spans)
    assert axes["duration"].length < 70
    assert [pause.seconds for pause in axes["duration"].pauses] == [3600]


def test_the_wait_for_the_person_is_not_drawn_as_a_reply(archive, home):
    log = ClaudeLog()
    log.turn("When is high water?")
    log.turn("And low?", seconds=200)
    index(archive, [log.write(home)])
    rows = build_trajectory(archive.load(archive.find(log.name).id)).rows
    assert TimeAxis(rows, "duration").length < 10
    reply = TimeAxis(rows, "clock").spans[1]
    assert reply.end - reply.start < 10


def test_a_tail_reports_calls_as_they_begin_and_end_and_follows_a_rewind(archive, home, run):
    def poll():
        changes = tail.poll()
        return [(row.number, row.outcome) for row in changes.rows], changes.rewound_to

    log = ClaudeLog()
    fork = log.turn("When is high water?")
    index(archive, [log.write(home)])
    tail = Tail(archive, archive.load(archive.find(log.name).id))
    assert poll() == ([], None)
    log.user("Check it.")
    call = log.call("Bash", command="make")
    log.write(home)
    assert poll() == ([(3, ""), (4, "unfinished")], None)
    log.result(call, "No rule.", failed=True)
    log.reply("It failed.")
    log.write(home)
    assert [poll(), poll(), poll()] == [([(4, "failed")], None), ([(5, "")], None), ([], None)]
    log.user("Never mind.", parent=fork)
    log.write(home)
    assert poll() == ([(3, "")], 2)
    run("forget", log.name, "--yes")
    with pytest.raises(FieldtermError, match="no longer in the archive"):
        tail.poll()


def test_tail_prints_each_row_at_once_into_a_pipe_and_ends_on_ctrl_c(home, log):
    with start("trajectory", "tail", log.name, "--json", "--limit", "1") as process:
        try:
            assert json.loads(process.stdout.readline())["row"] == 7
            log.user("One more thing.")
            log.write(home)
            assert json.loads(process.stdout.readline())["gist"] == "One more thing."
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
