"""The timeline's lanes. Drawing costs the same however many blocks a column stands for."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import BindingType
from textual.message import Message
from textual.strip import Strip

from fieldterm.chatlog.rounds import format_duration
from fieldterm.chatlog.views import local_time
from fieldterm.screens.keys import key
from fieldterm.screens.reader.time_axis import LANES, Span, TimeAxis, index_from, nearest
from fieldterm.screens.widgets.canvas import to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas

_LEFT = 11
"""Cells for the lanes' names."""
_ABOVE = 2
"""Lines for the times and the pauses."""
_FINEST = 0.05
_DAY = 86_400


class Lanes(CursorCanvas):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,l", "timeline.later", "Go to the next span in this lane"),
        key("left,h", "timeline.earlier", "Go to the previous span in this lane"),
        key("plus,equals_sign", "timeline.zoom_in", "Zoom in", "zoom in"),
        key("minus", "timeline.zoom_out", "Zoom out", "out"),
        key("0", "timeline.fit", "Show the whole branch", "whole"),
        key("n", "timeline.next_failure", "Go to the next failure", "failure"),
    ]

    class Clicked(Message):
        """A span was clicked, and is now the selected one."""

    def __init__(self, axis: TimeAxis, selected: Span, *, id: str) -> None:
        super().__init__(id=id)
        self.axis, self.selected = axis, selected
        self.zoom = 1
        self._origin = 0.0
        self._failures = [[s for s in axis.failures if s.lane == n] for n in range(len(LANES))]

    @property
    def _columns(self) -> int:
        return max(1, self.size.width - _LEFT - 2)

    @property
    def _shown(self) -> float:
        return self.axis.length / self.zoom

    @property
    def _lane_height(self) -> int:
        """With the line of marks below it."""
        return max(2, (self.size.height - _ABOVE - 1) // len(LANES))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_failure" or bool(self.axis.failures)

    def step(self, direction: int) -> None:
        ahead = self.axis.lanes[self.selected.lane :: direction][1:]
        if lane := next(filter(None, ahead), None):
            self.selected = nearest(lane, self.selected.start)

    def page(self, lines: int) -> None:
        direction, before = 1 if lines > 0 else -1, self.selected
        target = before.start + direction * self._shown / 4
        self.selected = nearest(self.axis.lanes[before.lane], target)
        if self.selected is before:
            self._along_lane(direction)

    def jump(self, to_end: bool) -> None:
        self.selected = self.axis.spans[-1 if to_end else 0]

    def action_later(self) -> None:
        self._along_lane(1)
        self.moved()

    def action_earlier(self) -> None:
        self._along_lane(-1)
        self.moved()

    def action_next_failure(self) -> None:
        failures = self.axis.failures
        self.selected = failures[index_from(failures, self.selected.end) % len(failures)]
        self.moved()

    def action_zoom_in(self) -> None:
        if self._shown / self._columns > _FINEST:
            self._zoom_to(self.zoom * 2)

    def action_zoom_out(self) -> None:
        self._zoom_to(max(1, self.zoom // 2))

    def action_fit(self) -> None:
        self._zoom_to(1)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        lane, column = (event.y - _ABOVE) // self._lane_height, event.x - _LEFT
        if 0 <= lane < len(LANES) and 0 <= column < self._columns:
            start, end = self._edges()[column : column + 2]
            failed = _within(self._failures[lane], start, end)
            if spans := failed or _within(self.axis.lanes[lane], start, end):
                self.selected = spans[0]
                self.post_message(self.Clicked())

    def _along_lane(self, direction: int) -> None:
        lane = self.axis.lanes[self.selected.lane]
        index = index_from(lane, self.selected.start) + direction
        self.selected = lane[max(0, min(index, len(lane) - 1))]

    def _zoom_to(self, zoom: int) -> None:
        self.zoom = zoom
        self._origin = self.selected.start - self._shown / 2
        self.moved()

    def _edges(self) -> list[float]:
        return [self._origin + self._shown * n / self._columns for n in range(self._columns + 1)]

    def _column_of(self, position: float) -> int:
        return int((position - self._origin) * self._columns // self._shown)

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        if not 0 <= self._column_of(self.selected.start) < self._columns:
            self._origin = self.selected.start - self._shown / 2
        self._origin = max(0, min(self._origin, self.axis.length - self._shown))
        ink, edges = self.ink, self._edges()
        pauses, cuts = self._pause_line()
        lines = [("", self._time_line(edges)), ("pauses" if cuts else "", pauses)]
        for lane, name in enumerate(LANES):
            for y, line in enumerate(self._lane_lines(lane, edges, cuts)):
                lines.append((name if y == self._lane_height - 2 else "", line))
        if self.zoom > 1:
            before = int(self._origin / self.axis.length * self._columns)
            thumb = Text("─" * before, ink.faint)
            thumb.append("━" * ceil(self._columns / self.zoom), ink.lens)
            lines.append(("", (thumb + Text("─" * self._columns, ink.faint))[: self._columns]))
        for name, line in lines:
            style = ink.strong if name == LANES[self.selected.lane] else ink.muted
            yield to_strip(Text.assemble((f"  {name}".ljust(_LEFT), style), line))

    def _time_line(self, edges: list[float]) -> Text:
        """Each label is the time of the block that starts under it, as the axis is not linear."""
        line, last_day, spans = "", "", self.axis.spans
        clock = "%H:%M:%S" if self._shown < 1200 else "%H:%M"
        for column, (start, end) in enumerate(pairwise(edges)):
            index = index_from(spans, start)
            if column < len(line) or index == len(spans) or spans[index].start >= end:
                continue
            span = spans[index]
            day = local_time(span.time)
            label = local_time(span.time, clock if day == last_day else f"%Y-%m-%d {clock}")
            label = label if self.axis.timed else f"{span.place + 1:,}"
            if label and column + len(label) < len(edges) - 1:
                line, last_day = f"{line:<{column}}▏{label}{' ' * 6}", day
        return Text(line, self.ink.muted)

    def _pause_line(self) -> tuple[Text, set[int]]:
        """The longest pauses in view say how long they were; the others are only marked."""
        start, end = self._origin, self._origin + self._shown
        in_view = (pause for pause in self.axis.pauses if start <= pause.at < end)
        cuts: dict[int, float] = {}
        for pause in sorted(in_view, key=lambda pause: -pause.seconds):
            cuts.setdefault(self._column_of(pause.at), pause.seconds)
        cells = ["┊" if column in cuts else " " for column in range(self._columns)]
        taken: set[int] = set()
        for column, seconds in cuts.items():
            days = int(seconds // _DAY)
            label = f"┊{days:,} days " if days > 1 else f"┊{format_duration(int(seconds * 1000))} "
            room = range(column, column + len(label))
            if room.stop <= self._columns and taken.isdisjoint(room):
                cells[room.start : room.stop] = label
                taken.update(range(room.start - 8, room.stop + 8))
        return Text("".join(cells), self.ink.muted), set(cuts)

    def _lane_lines(self, lane: int, edges: list[float], cuts: set[int]) -> list[Text]:
        """Where blocks crowd into one column, its height says how many."""
        ink, spans, rows = self.ink, self.axis.lanes[lane], self._lane_height - 1
        indexes = [index_from(spans, edge) for edge in edges]
        counts = [after - before for before, after in pairwise(indexes)]
        most, lines = max(counts), [Text() for _ in range(rows + 1)]
        for column, (start, end) in enumerate(pairwise(edges)):
            last = spans[indexes[column + 1] - 1] if indexes[column + 1] else None
            count = counts[column] or int(last is not None and last.end > (start + end) / 2)
            eighths = ceil(rows * 8 * (count / most if most > 3 else min(count, 1)))
            failed = bool(_within(self._failures[lane], start, end))
            head = self.selected.lane == lane and start <= self.selected.start < end
            style = ink.error if failed and count == 1 else (ink.user, ink.reply, ink.code)[lane]
            if count and (head or last is self.selected):
                style = ink.lens
            cut = "┊" if column in cuts and not count else " "
            # A sliver of space keeps a span apart from the one that starts in the next column.
            full = "▉" if most <= 3 and any(counts[column + 1 : column + 2]) else "█"
            for y in range(rows):
                level = min(8, eighths - (rows - 1 - y) * 8)
                if level > 0:
                    lines[y].append(f" ▁▂▃▄▅▆▇{full}"[level], style)
                else:
                    lines[y].append(cut, ink.faint)
            if head:
                lines[rows].append("▲", ink.lens)
            elif failed and counts[column]:
                lines[rows].append("✗", ink.error)
            else:
                lines[rows].append(cut, ink.faint)
        return lines


def _within(spans: Sequence[Span], start: float, end: float) -> Sequence[Span]:
    """The spans that start in a column, or else the one that covers its middle."""
    first, stop = index_from(spans, start), index_from(spans, end)
    covered = first == stop > 0 and spans[first - 1].end > (start + end) / 2
    return spans[first - covered : stop]
