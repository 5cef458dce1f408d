"""Invented prices, so that tests of costs do not change with litellm's table."""

import json
from contextlib import contextmanager
from unittest.mock import patch

from fieldterm.chatlog import prices

TABLE = {
    "heron-large": {
        "input_cost_per_token": 10e-6,
        "output_cost_per_token": 50e-6,
        "cache_read_input_token_cost": 1e-6,
        "cache_creation_input_token_cost": 12e-6,
        "cache_creation_input_token_cost_above_1hr": 20e-6,
        "input_cost_per_token_above_200k_tokens": 30e-6,
        "output_cost_per_token_above_200k_tokens": 70e-6,
        "cache_read_input_token_cost_above_200k_tokens": 3e-6,
    },
    "wren-small": {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6},
}


@contextmanager
def use_price_table(folder, table=TABLE):
    path = folder / "prices.json"
    path.write_text(json.dumps(table))
    _forget_prices()
    with patch.object(prices, "table_path", lambda: path):
        yield path
    _forget_prices()


def _forget_prices():
    prices._load_extract.cache_clear()
    prices._tiers_of.cache_clear()
