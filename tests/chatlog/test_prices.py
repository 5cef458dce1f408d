import json
import subprocess
import sys
from pathlib import Path

import pytest

from fieldterm.chatlog import prices
from fieldterm.chatlog.prices import rates_for
from fieldterm.chatlog.store.counts import PRICE_TIERS
from fieldterm.folders import cache_folder
from tests.claude_logs import ClaudeLog
from tests.price_table import TABLE, use_price_table


@pytest.mark.parametrize(
    ("model", "listed_as"),
    [
        ("claude-opus-4-5-20251101", "claude-opus-4-5"),
        ("claude-opus-4-5-20991231", "claude-opus-4-5"),
        ("anthropic/claude-opus-4-5", "claude-opus-4-5"),
        ("some-router/anthropic/Claude-Opus-4.5", "claude-opus-4-5"),
        ("claude-opus-4-5@20251101", "claude-opus-4-5"),
        ("zz.anthropic.claude-opus-4-5-20251101-v1:0", "claude-opus-4-5"),
        ("claude-opus-4-6[1m]", "claude-opus-4-6"),
        ("claude-sonnet-4-20250514", "anthropic.claude-sonnet-4-20250514-v1:0"),
        ("openai/gpt-5-2099-01-01", "gpt-5"),
        ("models/gemini-2.5-pro", "gemini-2.5-pro"),
    ],
)
def test_a_model_is_found_in_the_real_table_by_any_of_its_names(model, listed_as):
    assert rates_for(model) == rates_for(listed_as) is not None


@pytest.mark.parametrize(
    "model", ["", "heron", "claude-opus", "gpt-5-heron", "ollama/llama3", "sample_spec"]
)
def test_no_price_is_guessed(model):
    assert rates_for(model) is None


def test_the_archive_keeps_apart_every_tier_of_the_best_known_models():
    for name in prices._load_extract():
        if name.startswith(("claude", "gpt", "gemini", "grok")):
            assert {rates.above for rates in prices._tiers_of(name)} <= {0, *PRICE_TIERS}, name


def test_tiers_can_be_a_list(tmp_path):
    tiers = [
        {"input_cost_per_token": 1, "output_cost_per_token": 2, "range": [0, 32_000]},
        {"input_cost_per_token": 3, "output_cost_per_token": 4, "range": [32_000, 99_000]},
    ]
    with use_price_table(tmp_path, {"owl": {"tiered_pricing": tiers}}):
        assert [rates_for("owl", prompt).output for prompt in (32_000, 32_001)] == [2, 4]


def test_the_extract_is_used_until_the_table_changes_or_it_is_damaged(tmp_path):
    extract = cache_folder() / "prices.msgpack"

    def input_price():
        prices._load_extract.cache_clear()
        prices._tiers_of.cache_clear()
        return rates_for("wren-small").input

    with use_price_table(tmp_path) as table:
        assert input_price() == 1e-6
        written = extract.stat().st_ino
        assert input_price() == 1e-6 and extract.stat().st_ino == written
        dearer = TABLE["wren-small"] | {"input_cost_per_token": 0.5}
        table.write_text(json.dumps({"wren-small": dearer}))
        assert input_price() == 0.5
        extract.write_bytes(extract.read_bytes()[:20])
        assert input_price() == 0.5


@pytest.mark.parametrize("command", ["list", "stats"])
def test_costs_are_shown_without_importing_litellm(home, command):
    log = ClaudeLog()
    log.user("When is high water?")
    log.reply("At noon.", usage=(1000, 10), model="claude-opus-4-5")
    log.write(home)
    script = Path(sys.executable).with_name("fieldterm")
    arguments = [sys.executable, "-X", "importtime", script, command, "--json"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    shown = json.loads(done.stdout)
    assert (shown[0] if command == "list" else shown)["cost"] > 0
    assert "fieldterm.chatlog.prices" in done.stderr and "litellm" not in done.stderr
