"""The JSON of a trajectory's rows and requests. Its keys are part of the public surface."""

from typing import Any

from msgspec.structs import asdict

from fieldterm.chatlog.cost import cost_keys
from fieldterm.chatlog.text import iso_time
from fieldterm.chatlog.trajectory.rows import ModelRequest, Row


def row_json(row: Row) -> dict[str, Any]:
    tool = row.block.tool
    return {
        "row": row.number,
        "address": row.block.address,
        "turn": row.turn,
        "kind": row.block.kind,
        "tool": tool.name if tool else None,
        "gist": row.gist,
        "time": iso_time(row.time),
        "ms": row.ms or None,
        "outcome": row.outcome or "ok",
        "request": row.request.number if row.request else None,
        "child": tool.child if tool and tool.child else None,
    }


def request_json(request: ModelRequest) -> dict[str, Any]:
    return {
        "request": request.number,
        "row": request.first_row,
        "model": request.model,
        "time": iso_time(request.time),
        "input_tokens": request.prompt_tokens,
        "cached_tokens": request.cached_tokens,
        "output_tokens": request.output_tokens,
        **cost_keys(request.cost),
        "summary": asdict(request.summary) if request.summary else None,
    }
