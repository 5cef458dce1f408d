"""Places a branch's blocks on the timeline's axis.

The axis is in seconds, with long pauses shortened. If the chat has no times, each block takes one
unit of the axis.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from fieldterm.chatlog.model import Block, Node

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
_MIN_STEP = 0.25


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


class _TimedBlock(NamedTuple):
    time: float
    position: int
    block: Block


class _TimeGroup(NamedTuple):
    """Consecutive blocks that have the same time."""

    time: float
    blocks: list[_TimedBlock]


class TimeAxis:
    """Spans keep the order of the chat and never overlap, even if the source's clock jumped."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.spans: list[Span] = []
        self.pauses: list[Pause] = []
        self.length = 0.0
        groups = _group_by_time(nodes)
        self.has_times = len(groups) > 1
        for index, (time, blocks) in enumerate(groups):
            if not self.has_times:
                self._add_spans(blocks, len(blocks))
            elif index + 1 == len(groups):
                # Nothing says when the last blocks ended, so they get the average length.
                average_length = self.length / len(self.spans)
                self._add_spans(blocks, min(_CUT_PAUSE_LENGTH, average_length * len(blocks)))
            else:
                self._add_spans_before_next_group(blocks, groups[index + 1].time - time)
        self.lanes = [
            [span for span in self.spans if span.lane == lane] for lane in range(len(LANES))
        ]
        self.failures = [span for span in self.spans if span.block.failed]

    def _add_spans_before_next_group(self, blocks: list[_TimedBlock], seconds: float) -> None:
        if seconds <= _MAX_UNCUT_PAUSE_SECONDS:
            self._add_spans(blocks, seconds)
        else:
            self._add_spans(blocks, _CUT_PAUSE_LENGTH)
            self.pauses.append(Pause(self.length + _CUT_PAUSE_LENGTH / 2, seconds))
            self.length += _CUT_PAUSE_LENGTH

    def _add_spans(self, blocks: list[_TimedBlock], total_length: float) -> None:
        """Share a length equally among blocks. A quick tool call fills only part of its share."""
        step = max(_MIN_STEP, total_length / len(blocks))
        for time, position, block in blocks:
            span_length = step
            if self.has_times and block.tool and block.tool.ms > 0:
                span_length = min(step, block.tool.ms / 1000)
            start = self.length
            lane = _LANE_BY_KIND[block.kind]
            self.spans.append(Span(start, start + span_length, lane, time, position, block))
            self.length += step


def _group_by_time(nodes: Sequence[Node]) -> list[_TimeGroup]:
    """Group the blocks that have a lane. A block without a time joins the previous group."""
    groups: list[_TimeGroup] = []
    current_time = next((node.time for node in nodes if node.time), 0.0)
    blocks = ((node.time, block) for node in nodes for block in node.blocks)
    for position, (time, block) in enumerate(blocks):
        if block.kind not in _LANE_BY_KIND:
            continue
        current_time = time or current_time
        if not groups or groups[-1].time != current_time:
            groups.append(_TimeGroup(current_time, []))
        groups[-1].blocks.append(_TimedBlock(time, position, block))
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
