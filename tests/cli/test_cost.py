"""Costs, as `stats` and `list` give them."""

import pytest
from pytest import approx
from rich.cells import cell_len

from fieldterm.chatlog.cost import format_cost, sum_cost
from fieldterm.chatlog.model import Node, Usage
from fieldterm.chatlog.store.counts import count_nodes
from tests.claude_logs import START, ClaudeLog
from tests.price_table import TABLE, use_price_table


@pytest.fixture(autouse=True)
def price_table(tmp_path):
    with use_price_table(tmp_path):
        yield


def chat(home, *replies, **options):
    """Write a chat. Each reply is a model's name and its usage."""
    log = ClaudeLog(**options)
    log.user("When is high water?")
    for model, usage in replies:
        log.reply("At noon.", usage=usage, model=model)
    log.write(home)
    return log


def listed_costs(run):
    return {row["name"]: row["cost"] for row in run("list", "--all", "--json").json}


def cost_of(*usages, model="heron-large"):
    nodes = [Node(str(n), None, [], model=model, usage=usage) for n, usage in enumerate(usages)]
    return sum_cost(count_nodes(nodes).activity.usage)


def test_each_kind_of_token_has_its_own_price(run, home):
    usage = {
        "input_tokens": 1000,
        "output_tokens": 2000,
        "cache_read_input_tokens": 30_000,
        "cache_creation_input_tokens": 15_000,
        "cache_creation": {"ephemeral_5m_input_tokens": 10_000, "ephemeral_1h_input_tokens": 5000},
    }
    chat(home, ("heron-large", usage))
    stats = run("stats", "--json").json
    assert stats["cost_parts"] == {
        "input": {"tokens": 1000, "cost": approx(0.01)},
        "output": {"tokens": 2000, "cost": approx(0.10)},
        "cache_read": {"tokens": 30_000, "cost": approx(0.03)},
        "cache_write": {"tokens": 15_000, "cost": approx(0.12 + 0.10)},
        "recorded": 0,
        "unpriced_tokens": 0,
    }
    assert (stats["cost"], stats["cost_is_partial"]) == (0.36, False)
    assert "$0.36 at list prices" in run("stats").out and "$0.36" in run("list").out


def test_only_a_long_prompt_is_in_the_dearer_tier():
    at_the_limit = Usage("a", input=100_000, output=1000, cache_read=100_000)
    over_it = Usage("b", input=100_000, output=1000, cache_read=100_001)
    assert cost_of(at_the_limit).total == approx(1 + 0.05 + 0.1)
    assert cost_of(over_it).total == approx(3 + 0.07 + 0.300003)
    assert cost_of(at_the_limit, over_it).total == approx(1.15 + 3.370003)
    whole_run = Usage("", input=1_000_000)
    assert cost_of(whole_run).total == approx(10)


def test_a_recorded_cost_wins_and_counts_once():
    recorded = Usage("a", input=100_000, cost=7.0)
    cost = cost_of(recorded, recorded, Usage("b", input=100_000))
    assert (cost.total, cost.recorded, cost.input.tokens) == (8.0, 7.0, 200_000)
    assert format_cost(cost_of(recorded, model="owl")) == "$7.00"


def test_an_unknown_price_is_never_zero_and_a_total_says_what_it_lacks(run, home):
    unknown = chat(home, ("owl", (500, 5)))
    assert run("stats", "--json").json["cost"] is None
    assert "$" not in run("stats").out + run("list").out
    mixed = chat(home, ("owl", (90, 5)), ("heron-large", (100_000, 0)), session="bbbbbbbb")
    no_tokens = chat(home, ("heron-large", None), session="cccccccc")
    assert listed_costs(run) == {unknown.name: None, mixed.name: 1.0, no_tokens.name: None}
    columns = {line.split()[1]: line.split()[4] for line in run("list").out.splitlines()}
    assert columns == {unknown.name: "-", mixed.name: "$1.00+", no_tokens.name: "-"}
    stats = run("stats", "--json").json
    assert stats["cost_is_partial"] and stats["cost_parts"]["unpriced_tokens"] == 600
    assert [(m["name"], m["cost"]) for m in stats["models"]] == [("heron-large", 1), ("owl", None)]
    out = run("stats").out
    assert "The cost leaves out 600 tokens with no price." in out
    assert "2026-03-01    $1.00+" in out


def test_sub_agents_count_towards_their_chat_and_copied_history_only_once(run, home):
    original = chat(home, ("heron-large", (100_000, 0)))
    agent = chat(home, ("wren-small", (100_000, 0)), agent="bbbbbbbb")
    fork = ClaudeLog("dddddddd", start=START + 86_400)
    fork.records = [record | {"sessionId": fork.session} for record in original.records]
    fork.last = original.last
    fork.user("And low water?")
    fork.reply("At six.", usage=(0, 10_000), model="heron-large")
    fork.write(home)
    assert listed_costs(run) == {original.name: 1.1, agent.name: 0.1, fork.name: 0.5}
    assert run("stats", original.name, "--json").json["cost"] == 1.1
    assert run("stats", agent.name, "--json").json["cost"] == 0.1
    stats = run("stats", "--json").json
    assert stats["cost"] == stats["projects"][0]["cost"] == 1.6
    days = [(day["day"], day["cost"]) for day in stats["cost_by_day"]]
    assert days == [("2026-03-01", 1.1), ("2026-03-02", 0.5)]
    chats = [(row["name"], row["cost"]) for row in stats["costliest_chats"]]
    assert chats == [(original.name, 1.1), (fork.name, 0.5)]


def test_new_prices_apply_to_chats_that_are_already_stored(run, home, tmp_path):
    log = chat(home, ("owl", (100_000, 0)))
    assert listed_costs(run) == {log.name: None}
    with use_price_table(tmp_path, {"owl": TABLE["heron-large"]}):
        assert listed_costs(run) == {log.name: 1.0}


def test_large_costs_fit_80_columns(run, home):
    chat(home, ("heron-large", (900_000_000, 900_000_000)), project="潮" * 60)
    chat(home, ("wren-small", (1, 1)), session="bbbbbbbb")
    out = run("stats").out
    assert "$90,000.00" in out and "<$0.01" in out and "Costliest chats" in out
    assert max(map(cell_len, out.splitlines())) <= 80
