"""Laying a branch's blocks along one axis: seconds with long pauses cut, or else their order."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from fieldterm.chatlog.model import Block, Node

LANES = ("requests", "replies", "tools")
_LANE_OF = {
    "user": 0, "queued": 0,
    "reply": 1, "thinking": 1, "summary": 1,
    "tool": 2, "build": 2, "failure": 2,
}  # fmt: skip
LONGEST_PAUSE = 300.0
_CUT_TO = 30.0
_SHORTEST_STEP = 0.25


class Span(NamedTuple):
    start: float
    end: float
    lane: int
    time: float
    """As the source gives it; 0 if it does not."""
    place: int
    """Among all blocks of the branch, from 0."""
    block: Block


class Pause(NamedTuple):
    at: float
    seconds: float


class TimeAxis:
    """Spans keep the order of the chat and never overlap, whatever the source's clock did."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.spans: list[Span] = []
        self.pauses: list[Pause] = []
        self.length = 0.0
        moments = _moments(nodes)
        self.timed = len(moments) > 1
        for index, (time, blocks) in enumerate(moments):
            if not self.timed:
                self._lay(blocks, len(blocks))
            elif index + 1 == len(moments):
                self._lay(blocks, min(_CUT_TO, self.length / len(self.spans) * len(blocks)))
            elif (wait := moments[index + 1][0] - time) <= LONGEST_PAUSE:
                self._lay(blocks, wait)
            else:
                self._lay(blocks, _CUT_TO)
                self.pauses.append(Pause(self.length + _CUT_TO / 2, wait))
                self.length += _CUT_TO
        self.lanes = [[s for s in self.spans if s.lane == lane] for lane in range(len(LANES))]
        self.failures = [span for span in self.spans if span.block.failed]

    def _lay(self, blocks: list[tuple[float, int, Block]], room: float) -> None:
        step = max(_SHORTEST_STEP, room / len(blocks))
        for time, place, block in blocks:
            ran = block.tool.ms / 1000 if self.timed and block.tool else 0
            end = self.length + (min(step, ran) if ran > 0 else step)
            self.spans.append(Span(self.length, end, _LANE_OF[block.kind], time, place, block))
            self.length += step


def _moments(nodes: Sequence[Node]) -> list[tuple[float, list[tuple[float, int, Block]]]]:
    """The blocks that have a lane, grouped by time. A block with none joins the group before."""
    moments: list[tuple[float, list[tuple[float, int, Block]]]] = []
    now = next((node.time for node in nodes if node.time), 0.0)
    blocks = ((node.time, block) for node in nodes for block in node.blocks)
    for place, (time, block) in enumerate(blocks):
        if block.kind in _LANE_OF:
            now = time or now
            if not moments or moments[-1][0] != now:
                moments.append((now, []))
            moments[-1][1].append((time, place, block))
    return moments


def index_from(spans: Sequence[Span], position: float) -> int:
    """How many of the spans start before a position."""
    return bisect_left(spans, position, key=lambda span: span.start)


def nearest(spans: Sequence[Span], position: float) -> Span:
    index = index_from(spans, position)
    near = spans[max(0, index - 1) : index + 1]
    return min(reversed(near), key=lambda span: max(span.start - position, position - span.end, 0))
