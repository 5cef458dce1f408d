"""A trajectory as plain text: its rows, its costs, one row in full, and its timeline."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from fieldterm.chatlog.cost import PART_NAMES, Cost, format_cost, format_dollars
from fieldterm.chatlog.rounds import format_duration
from fieldterm.chatlog.stats import short_number
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.trajectory.rows import ModelRequest, Row, Trajectory
from fieldterm.chatlog.trajectory.time_axis import (
    LANES,
    TimeAxis,
    first_index_from,
    spans_in_column,
)
from fieldterm.chatlog.views import local_time

COST_HEADING = (
    f"{'row':>5}  {'time':<8} {'in':>7} {'cached':>6} {'out':>6} {'cost':>8} {'so far':>9}  model"
)
LANE_NAME_WIDTH = 10
_NAME_WIDTH = 10


def format_totals(trajectory: Trajectory, *, is_brief: bool = False) -> str:
    """Such as `212 rows · 3 turns · 64 calls · 2 failed · 41 min · $3.22`.

    The brief form leaves out the turns and the calls.
    """
    rows = trajectory.rows
    parts = [format_count(len(rows), "row")]
    if rows and rows[-1].turn and not is_brief:
        parts.append(format_count(rows[-1].turn, "turn"))
    calls = sum(1 for row in rows if row.block.tool)
    if calls and not is_brief:
        parts.append(format_count(calls, "call"))
    if failures := sum(1 for row in rows if row.failed):
        parts.append(f"{failures:,} failed")
    timed = [row for row in rows if row.time]
    if timed and (seconds := max(r.end_time for r in timed) - min(r.time for r in timed)):
        parts.append(format_duration(int(seconds * 1000)))
    cost = trajectory.cost
    if cost.total is not None:
        parts.append(format_cost(cost))
    return " · ".join(parts)


def row_ending(row: Row) -> str:
    """A row's outcome and how long it took, such as `failed 2.4 s`."""
    took = format_duration(row.ms) if row.ms >= 1000 else ""
    return f"{row.outcome} {took}".strip()


def format_row(row: Row, width: int) -> str:
    clock = local_time(row.time, "%H:%M:%S  ")
    name = row.name + " " * (_NAME_WIDTH - cell_len(row.name))
    line = f"{row.number:>5}  {clock}{name} {row.gist}"
    ending = f"  {ending}" if (ending := row_ending(row)) else ""
    room = max(20, width - len(ending))
    if cell_len(line) > room:
        line = set_cell_size(line, room - 1) + "…"
    return (set_cell_size(line, room) + ending).rstrip()


def row_lines(rows: Sequence[Row], width: int) -> Iterator[str]:
    """Rows show only the time of day, so each new day gets a line."""
    previous_day = ""
    for row in rows:
        day = local_time(row.time)
        if day and day != previous_day:
            previous_day = day
            yield f"{'':>5}  {day}"
        yield format_row(row, width)


def timeline_lines(axis: TimeAxis, width: int) -> Iterator[str]:
    """Draw one line for each lane. ✗ is a failure."""
    for lane, name in enumerate(LANES):
        yield f"{name:<{LANE_NAME_WIDTH}}{lane_cells(axis, lane, width - LANE_NAME_WIDTH)}".rstrip()


def lane_cells(axis: TimeAxis, lane: int, columns: int) -> str:
    """One character for each column, which is taller the more spans the column holds."""
    failures = [span for span in axis.failures if span.lane == lane]
    cells = []
    for column in range(columns):
        start, end = axis.length * column / columns, axis.length * (column + 1) / columns
        count = len(spans_in_column(axis.lanes[lane], start, end))
        if first_index_from(failures, start) < first_index_from(failures, end):
            cells.append("✗")
        elif count and axis.scale == "instants":
            cells.append("│")
        else:
            cells.append(" ▃▄▅▆▇"[min(5, count.bit_length())])
    return "".join(cells)


def format_price(cost: Cost) -> str:
    """One request often costs under a cent, so this has more digits than `format_cost`."""
    return format_dollars(None) if cost.total is None else f"${cost.total:,.4f}"


def running_costs(requests: Sequence[ModelRequest]) -> Iterator[str]:
    """Yield the cost so far after each request."""
    so_far = Cost()
    for request in requests:
        for total in request.usage:
            so_far.add(total)
        yield format_cost(so_far)


def format_request(request: ModelRequest, so_far: str) -> str:
    """A line of the table under `COST_HEADING`."""
    prompt = request.prompt_tokens
    cached = f"{request.cached_tokens * 100 // prompt}%" if prompt else ""
    return (
        f"{request.first_row:>5}  {local_time(request.time, '%H:%M:%S'):<8}"
        f" {short_number(prompt):>7} {cached:>6} {short_number(request.output_tokens):>6}"
        f" {format_price(request.cost):>8} {so_far:>9}  {one_line(request.model, 60)}"
    ).rstrip()


def cost_lines(trajectory: Trajectory) -> Iterator[str]:
    requests = trajectory.requests
    if not requests:
        yield "No token counts were reported on this branch."
        return
    yield COST_HEADING
    for request, so_far in zip(requests, running_costs(requests), strict=True):
        yield format_request(request, so_far)
    cost = trajectory.cost
    yield ""
    price = "no price is known" if cost.total is None else format_cost(cost)
    yield f"{format_count(len(requests), 'request')} to a model · {price}"
    for name, part in zip(PART_NAMES, cost.parts, strict=True):
        yield f"  {name:<12} {format_dollars(part.cost):>12} {part.tokens:>18,} tokens"


def row_facts(trajectory: Trajectory, row: Row) -> list[tuple[str, str]]:
    """Return what is known about a row besides its text, as names and values."""
    facts = [("row", f"{row.number:,} of {len(trajectory.rows):,}, in turn {row.turn:,}")]
    if started := local_time(row.time, "%Y-%m-%d %H:%M:%S"):
        took = f", and took {row.ms / 1000:,.3f} s" if row.ms else ""
        facts.append(("started", started + took))
    elif row.ms:
        facts.append(("took", f"{row.ms / 1000:,.3f} s"))
    if row.outcome:
        facts.append(("outcome", row.outcome))
    if row.model:
        facts.append(("model", one_line(row.model, 100)))
    if row.request:
        facts += _request_facts(trajectory, row.request)
    return facts


def _request_facts(trajectory: Trajectory, request: ModelRequest) -> Iterator[tuple[str, str]]:
    parts = [f"{request.number:,} of {len(trajectory.requests):,}"]
    if request.cost.total is not None:
        parts.append(format_price(request.cost))
    if request.number > 1:
        growth = request.prompt_tokens - trajectory.requests[request.number - 2].prompt_tokens
        parts.append(f"{growth:+,} tokens since the one before")
    yield "request", " · ".join(parts)
    cached = f" ({request.cached_tokens:,} cached)" if request.cached_tokens else ""
    yield "tokens", f"{request.prompt_tokens:,} in{cached} · {request.output_tokens:,} out"
    if summary := request.summary:
        sent = [format_count(summary.messages, "message"), format_count(summary.tools, "tool")]
        yield "sent", f"{' and '.join(sent)}, answered in {summary.ms / 1000:,.3f} s"
