"""Places a trajectory's rows on the timeline's axis.

The axis is in seconds. By order, and in a chat with no times, each block takes one unit instead.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, NamedTuple

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.trajectory.rows import Row

Scale = Literal["duration", "clock", "instants", "order"]
SCALES: dict[Scale, str] = {
    "duration": "by duration",
    "clock": "in real time",
    "instants": "as instants",
    "order": "in order",
}
DEFAULT_SCALE: Scale = "duration"

LANES = ("requests", "replies", "tools")
_LANE_BY_KIND = {
    "user": 0,
    "queued": 0,
    "reply": 1,
    "thinking": 1,
    "summary": 1,
    "tool": 2,
    "build": 2,
    "failure": 2,
}
_MAX_UNCUT_PAUSE_SECONDS = 300.0
_CUT_PAUSE_LENGTH = 30.0
_UNTIMED_BLOCK_SECONDS = 3.0
"""The length of a block if nothing says when it ended, such as the last reply of a turn."""
_MIN_STEP = 0.25
_INSTANT = 0.001


class Span(NamedTuple):
    """The stretch of the axis that one block covers."""

    start: float
    end: float
    lane: int
    time: float
    """The block's Unix time, or 0 if the source gives none."""
    position: int
    """The block's index in the branch."""
    block: Block


class Pause(NamedTuple):
    """A long pause that was shortened: its centre on the axis, and its real length."""

    at: float
    seconds: float


class _TimeGroup(NamedTuple):
    """Consecutive rows that have the same time."""

    time: float
    rows: list[Row]


class TimeAxis:
    """Spans keep the order of the chat and never overlap, even if the source's clock jumped."""

    def __init__(self, rows: Sequence[Row], scale: Scale = DEFAULT_SCALE) -> None:
        self.spans: list[Span] = []
        self.pauses: list[Pause] = []
        self.length = 0.0
        groups = _group_by_time(rows)
        self.has_times = len(groups) > 1
        self.scale: Scale = scale if self.has_times else "order"
        for index, group in enumerate(groups):
            if self.scale == "order":
                self._add_spans(group.rows, len(group.rows))
            elif index + 1 == len(groups):
                self._add_spans(group.rows, _own_seconds(group))
            elif self.scale == "duration":
                self._add_without_idle_time(group, groups[index + 1])
            else:
                self._add_spans(group.rows, _busy_seconds(group, groups[index + 1]))
                self.length = max(self.length, groups[index + 1].time - groups[0].time)
        self.lanes = [
            [span for span in self.spans if span.lane == lane] for lane in range(len(LANES))
        ]
        self.failures = [span for span in self.spans if rows[span.position].failed]

    def span_at(self, position: int) -> Span:
        """Return the span of the block at this index, or else the next span, or else the last."""
        index = bisect_left(self.spans, position, key=lambda span: span.position)
        return self.spans[min(index, len(self.spans) - 1)]

    def _add_without_idle_time(self, group: _TimeGroup, following: _TimeGroup) -> None:
        seconds = following.time - group.time
        if seconds <= _MAX_UNCUT_PAUSE_SECONDS:
            self._add_spans(group.rows, _busy_seconds(group, following))
        else:
            self._add_spans(group.rows, min(_own_seconds(group), _MAX_UNCUT_PAUSE_SECONDS))
            self.pauses.append(Pause(self.length + _CUT_PAUSE_LENGTH / 2, seconds))
            self.length += _CUT_PAUSE_LENGTH

    def _add_spans(self, rows: list[Row], total_length: float) -> None:
        """Share a length among rows, in proportion. A call never fills more than it took."""
        is_timed = self.scale != "order"
        weights = [_row_seconds(row) if is_timed else 1.0 for row in rows]
        length_per_weight = total_length / sum(weights)
        for row, weight in zip(rows, weights, strict=True):
            step = max(_MIN_STEP, weight * length_per_weight)
            span_length = step
            if self.scale == "instants":
                span_length = _INSTANT
            elif is_timed and row.ms > 0:
                span_length = min(step, row.ms / 1000)
            start = self.length
            lane = _LANE_BY_KIND[row.block.kind]
            span = Span(start, start + span_length, lane, row.time, row.number - 1, row.block)
            self.spans.append(span)
            self.length += step


def next_scale(scale: Scale) -> Scale:
    scales = list(SCALES)
    return scales[(scales.index(scale) + 1) % len(scales)]


def _row_seconds(row: Row) -> float:
    return row.ms / 1000 if row.ms > 0 else _UNTIMED_BLOCK_SECONDS


def _own_seconds(group: _TimeGroup) -> float:
    return sum(_row_seconds(row) for row in group.rows)


def _busy_seconds(group: _TimeGroup, following: _TimeGroup) -> float:
    """The time until the next group, less any long pause and any wait for the person."""
    seconds = following.time - group.time
    is_idle = following.rows[0].block.kind == "user" or seconds > _MAX_UNCUT_PAUSE_SECONDS
    return min(seconds, _own_seconds(group)) if is_idle else seconds


def _group_by_time(rows: Sequence[Row]) -> list[_TimeGroup]:
    """Group the rows that have a lane. A row without a time joins the previous group."""
    groups: list[_TimeGroup] = []
    current_time = next((row.time for row in rows if row.time), 0.0)
    for row in rows:
        if row.block.kind not in _LANE_BY_KIND:
            continue
        current_time = row.time or current_time
        if not groups or groups[-1].time != current_time:
            groups.append(_TimeGroup(current_time, []))
        groups[-1].rows.append(row)
    return groups


def first_index_from(spans: Sequence[Span], point: float) -> int:
    """Return the index of the first span that starts at or after a point of the axis."""
    return bisect_left(spans, point, key=lambda span: span.start)


def nearest_span(spans: Sequence[Span], point: float) -> Span:
    """Return the span closest to a point of the axis. In a tie, it is the later one."""

    def distance(span: Span) -> float:
        return max(span.start - point, point - span.end, 0)

    index = first_index_from(spans, point)
    neighbours = spans[max(0, index - 1) : index + 1]
    return min(reversed(neighbours), key=distance)


def spans_in_column(spans: Sequence[Span], start: float, end: float) -> Sequence[Span]:
    """Return the spans that start in a column, or else the one that covers its middle."""
    first = first_index_from(spans, start)
    stop = first_index_from(spans, end)
    if first < stop:
        return spans[first:stop]
    if first > 0 and spans[first - 1].end > (start + end) / 2:
        return [spans[first - 1]]
    return []
