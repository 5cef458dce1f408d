"""Decoding a call's result."""

from typing import Any

import msgspec

from fieldterm.chatlog.sources.shared.coerce import as_dict


def json_object(result: str) -> dict[str, Any]:
    """Return the JSON object in a result, or {} if the result is anything else."""
    try:
        return as_dict(msgspec.json.decode(result))
    except (msgspec.DecodeError, RecursionError):
        return {}
