"""Loading the trajectories in a file, and deriving a stable key for each."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any
from unicodedata import normalize

from fieldterm.chatlog import limits
from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.encoding import as_utf8, is_utf8
from fieldterm.chatlog.sources.shared.json_stream import stream_objects
from fieldterm.chatlog.sources.shared.json_text import decode_values

SOURCE = "atif"
Trajectory = dict[str, Any]
_STEPS = re.compile(rb'"steps"\s*:\s*(?=\[\s*\{)')
_HEADER_BYTES = 8 << 20


def load_trajectories(path: Path, report: Callable[[str], None]) -> list[Trajectory]:
    """Load a file's trajectory, or several if they are in a list or one on each line."""
    trajectories: list[Any] = []
    problem = f"larger than {limits.MAX_LINE_BYTES >> 20} MB"
    if path.stat().st_size <= limits.MAX_LINE_BYTES:
        values, problem = decode_values(as_utf8(path.read_bytes()))
        for value in values:
            trajectories += as_list(value) or [value]
    if problem and not trajectories and (salvaged := _salvage(path)):
        trajectories = [salvaged]
        problem += f"; {len(salvaged['steps'])} steps were read, and nothing that follows them"
    if problem:
        report(problem)
    return [as_dict(item) for item in trajectories]


def _salvage(path: Path) -> Trajectory | None:
    """Read a damaged or huge trajectory: the fields before its steps, then each whole step."""
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
        stream: IO[bytes] = file
        if not is_utf8(start):  # Converted text has other offsets, so it is held in memory.
            start = as_utf8(start + file.read(limits.MAX_LINE_BYTES))
            stream = io.BytesIO(start)
        if not (opening := _STEPS.search(start)):
            return None
        values, _ = decode_values(start[: opening.end()] + b"[]}")
        if not values:
            return None
        stream.seek(opening.end())
        steps: list[dict[str, Any]] = []
        for _, step in stream_objects(stream, "step_id", lambda damage: None):
            if steps and step["step_id"] == steps[0]["step_id"]:
                break  # An embedded sub-agent numbers its steps afresh.
            steps.append(step | {"metrics": _without_lists(step.get("metrics"))})
    return as_dict(values[0]) | {"steps": steps} if steps else None


def _without_lists(metrics: object) -> dict[str, Any]:
    """Drop token ids and log probabilities, which are what makes a trajectory huge."""
    return {key: value for key, value in as_dict(metrics).items() if not isinstance(value, list)}


def trajectory_key(trajectory: Trajectory) -> str:
    """Digest a trajectory's ids and its first step, since the ids may be absent or shared."""
    first = as_dict(next(iter(as_list(trajectory.get("steps"))), None))
    message = first.get("message")
    texts = [as_text(message), *(as_text(as_dict(part).get("text")) for part in as_list(message))]
    identity = (
        trajectory.get("trajectory_id"),
        trajectory.get("session_id"),
        as_dict(trajectory.get("agent")).get("name"),
        str(int(parse_time(first.get("timestamp")))),
        "continuation" if first.get("is_copied_context") else "",
        str(as_dict(as_dict(trajectory.get("agent")).get("extra")).get("continuation_index") or ""),
    )
    words = normalize("NFKC", "".join(texts)).split()
    return short_id("\n".join([*map(as_text, identity), *words]))
