"""The list prices of models, from the table that comes with litellm.

Importing litellm takes seconds, so its table is read as a file. Even that is too slow for listing
chats, so the few numbers that we need are kept in the cache folder.
"""

import re
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from fieldterm.folders import cache_folder

_TABLE_NAME = "model_prices_and_context_window_backup.json"
_EXTRACT_NAME = "prices.msgpack"
_EXTRACT_VERSION = 1

_RATE_KEYS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "cache_write_1h": "cache_creation_input_token_cost_above_1hr",
}
_TIER_KEY = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")

# What clouds and routers put around a model's own name: `openrouter/anthropic/`, `us.anthropic.`,
# Bedrock's `-v1:0`, and the `[1m]` with which Claude Code asks for a long context.
_PREFIX = re.compile(r"^(.*/)?(([a-z-]+\.)?(anthropic|openai)\.)?")
_SUFFIX = re.compile(r"(-v\d+(:\d+)?)?(\[\w+\])?$")
_DATE = re.compile(r"[-@](\d{8}|\d{4}-\d\d-\d\d|latest)$")
# Where a maker's models are listed under a prefix. Bedrock still lists retired Claude models.
_MAKER_PREFIXES = ("gemini/", "xai/", "deepseek/", "mistral/", "moonshot/", "zai/", "anthropic.")


class Rates(Struct, array_like=True, frozen=True):
    """US dollars for one token of each kind."""

    above: int
    """These rates hold for a response whose prompt has more tokens than this."""
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


class _Extract(Struct):
    version: int
    table_stamp: str
    tiers: dict[str, msgspec.Raw]
    """Each model's list of `Rates`, by rising `above`. It is decoded only when it is needed."""


def rates_for(model: str, prompt_tokens: int = 0) -> Rates | None:
    """The rates for a response to a prompt of this length, or None if no price is known."""
    tiers = _tiers_of(model)
    if not tiers:
        return None
    return next((rates for rates in reversed(tiers) if prompt_tokens > rates.above), tiers[0])


@cache
def _tiers_of(model: str) -> list[Rates]:
    known = _load_extract()
    own_name = _own_name(model)
    for name in (model.lower(), own_name, _DATE.sub("", own_name)):
        if name in known:
            return msgspec.msgpack.decode(known[name], type=list[Rates])
    return []


def _own_name(model: str) -> str:
    """The name that the model's maker gives it."""
    name = _SUFFIX.sub("", _PREFIX.sub("", model.lower()), count=1).replace("@", "-")
    if name.startswith("claude"):
        return name.replace(".", "-")  # Routers write claude-opus-4-5 as claude-opus-4.5.
    return name


def table_path() -> Path | None:
    """Where litellm's table is. Finding a package does not import it."""
    package = find_spec("litellm")
    return Path(package.origin).with_name(_TABLE_NAME) if package and package.origin else None


@cache
def _load_extract() -> dict[str, msgspec.Raw]:
    table = table_path()
    if table is None or not table.is_file():
        return {}
    status = table.stat()
    stamp = f"{status.st_size} {status.st_mtime_ns}"
    extract_path = cache_folder() / _EXTRACT_NAME
    with suppress(OSError, msgspec.DecodeError):
        extract = msgspec.msgpack.decode(extract_path.read_bytes(), type=_Extract)
        if (extract.version, extract.table_stamp) == (_EXTRACT_VERSION, stamp):
            return extract.tiers

    from fieldterm.files import write_atomically

    tiers = _extract_tiers(msgspec.json.decode(table.read_bytes()))
    with suppress(OSError):  # Without the cache, the next listing is only slower.
        extract = _Extract(_EXTRACT_VERSION, stamp, tiers)
        write_atomically(extract_path, msgspec.msgpack.encode(extract))
    return tiers


def _extract_tiers(table: dict[str, dict[str, Any]]) -> dict[str, msgspec.Raw]:
    by_name = {}
    for name, entry in table.items():
        if tiers := _tiers_in(entry):
            by_name[name.lower()] = msgspec.Raw(msgspec.msgpack.encode(tiers))
    for name in sorted(by_name):
        if name.startswith(_MAKER_PREFIXES):
            by_name.setdefault(_own_name(name), by_name[name])
    return by_name


def _tiers_in(entry: dict[str, Any]) -> list[Rates]:
    """The table gives tiers either as a list, or as more keys with a suffix."""
    if listed := entry.get("tiered_pricing"):
        found = [_rates(tier, int(tier["range"][0])) for tier in listed if "range" in tier]
    else:
        found = [_rates(entry, 0)]
        for key in entry:
            if match := _TIER_KEY.fullmatch(key):
                found.append(_rates(entry, int(match[2]) * 1000, suffix=match[1]))
    return sorted((rates for rates in found if rates), key=lambda rates: rates.above)


def _rates(entry: dict[str, Any], above: int, suffix: str = "") -> Rates | None:
    given = {}
    for kind, key in _RATE_KEYS.items():
        rate = entry.get(key + suffix, entry.get(key))
        if isinstance(rate, int | float):
            given[kind] = float(rate)
    # The table also has zeros where nobody has filled a price in.
    if not given.get("input") or "output" not in given:
        return None
    given.setdefault("cache_read", given["input"])
    given.setdefault("cache_write", given["input"])
    given.setdefault("cache_write_1h", given["cache_write"])
    return Rates(above, **given)
