"""The timeline's chart, with a lane each for requests, replies and tool calls.

Each column is found by binary search, so drawing does not slow down as a chat grows.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import ceil
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import BindingType
from textual.message import Message
from textual.strip import Strip

from fieldterm.chatlog.rounds import format_duration
from fieldterm.chatlog.trajectory.time_axis import (
    LANES,
    Span,
    TimeAxis,
    first_index_from,
    nearest_span,
    spans_in_column,
)
from fieldterm.chatlog.views import local_time
from fieldterm.screens.keys import key
from fieldterm.screens.widgets.canvas import to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas

_NAME_WIDTH = 11
_HEADER_LINES = 2
_MIN_SECONDS_PER_COLUMN = 0.05
_MAX_UNCROWDED_COUNT = 3
"""If a column holds more spans than this, the height of each column shows its count."""
_PAUSE_LABEL_MARGIN = 8
_SECONDS_PER_DAY = 86_400
_PARTIAL_BLOCKS = " ▁▂▃▄▅▆▇"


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
        self.show(axis, selected)

    def show(self, axis: TimeAxis, selected: Span) -> None:
        self.axis = axis
        self.selected = selected
        self.zoom = 1
        self._view_start = 0.0
        self._failures_by_lane = [
            [span for span in axis.failures if span.lane == lane] for lane in range(len(LANES))
        ]
        self.redraw()

    @property
    def _column_count(self) -> int:
        return max(1, self.size.width - _NAME_WIDTH - 2)

    @property
    def _view_length(self) -> float:
        """The length of the part of the axis that is in view."""
        return self.axis.length / self.zoom

    @property
    def _lane_height(self) -> int:
        """The number of lines in a lane, including the line of markers under it."""
        return max(2, (self.size.height - _HEADER_LINES - 1) // len(LANES))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "next_failure":
            return bool(self.axis.failures)
        return True

    def move_one_step(self, direction: int) -> None:
        """Select the nearest span in the next lane that is not empty."""
        lane = self.selected.lane + direction
        while 0 <= lane < len(LANES):
            if spans := self.axis.lanes[lane]:
                self.selected = nearest_span(spans, self.selected.start)
                return
            lane += direction

    def move_by_lines(self, lines: int) -> None:
        """Move along the lane by a quarter of the view, and at least by one span."""
        direction = 1 if lines > 0 else -1
        previous = self.selected
        target = previous.start + direction * self._view_length / 4
        self.selected = nearest_span(self.axis.lanes[previous.lane], target)
        if self.selected is previous:
            self._move_along_lane(direction)

    def move_to_start(self) -> None:
        self.selected = self.axis.spans[0]

    def move_to_end(self) -> None:
        self.selected = self.axis.spans[-1]

    def action_later(self) -> None:
        self._move_along_lane(1)
        self.announce_move()

    def action_earlier(self) -> None:
        self._move_along_lane(-1)
        self.announce_move()

    def action_next_failure(self) -> None:
        failures = self.axis.failures
        self.selected = failures[first_index_from(failures, self.selected.end) % len(failures)]
        self.announce_move()

    def action_zoom_in(self) -> None:
        if self._view_length / self._column_count > _MIN_SECONDS_PER_COLUMN:
            self._set_zoom(self.zoom * 2)

    def action_zoom_out(self) -> None:
        self._set_zoom(max(1, self.zoom // 2))

    def action_fit(self) -> None:
        self._set_zoom(1)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        lane = (event.y - _HEADER_LINES) // self._lane_height
        column = event.x - _NAME_WIDTH
        if not (0 <= lane < len(LANES) and 0 <= column < self._column_count):
            return
        start, end = self._column_edges()[column : column + 2]
        failures = spans_in_column(self._failures_by_lane[lane], start, end)
        spans = failures or spans_in_column(self.axis.lanes[lane], start, end)
        if spans:
            self.selected = spans[0]
            self.post_message(self.Clicked())

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        if not 0 <= self._column_at(self.selected.start) < self._column_count:
            self._centre_on_selection()
        self._view_start = max(0, min(self._view_start, self.axis.length - self._view_length))
        edges = self._column_edges()
        pauses = self._pauses_by_column()

        named_lines = [
            ("", self._time_labels(edges)),
            ("pauses" if pauses else "", self._pause_labels(pauses)),
        ]
        for lane, name in enumerate(LANES):
            for y, line in enumerate(self._lane_lines(lane, edges, pauses)):
                is_baseline = y == self._lane_height - 2
                named_lines.append((name if is_baseline else "", line))
        if self.zoom > 1:
            named_lines.append(("", self._zoom_indicator()))

        theme = self.theme_styles
        for name, line in named_lines:
            style = theme.strong if name == LANES[self.selected.lane] else theme.muted
            yield to_strip(Text.assemble((f"  {name}".ljust(_NAME_WIDTH), style), line))

    def _move_along_lane(self, direction: int) -> None:
        spans = self.axis.lanes[self.selected.lane]
        index = first_index_from(spans, self.selected.start) + direction
        self.selected = spans[max(0, min(index, len(spans) - 1))]

    def _set_zoom(self, zoom: int) -> None:
        self.zoom = zoom
        self._centre_on_selection()
        self.announce_move()

    def _centre_on_selection(self) -> None:
        self._view_start = self.selected.start - self._view_length / 2

    def _column_edges(self) -> list[float]:
        """Return the point of the axis where each column starts, and where the last one ends."""
        count = self._column_count
        return [self._view_start + self._view_length * edge / count for edge in range(count + 1)]

    def _column_at(self, point: float) -> int:
        return int((point - self._view_start) * self._column_count // self._view_length)

    def _zoom_indicator(self) -> Text:
        """Draw a horizontal scroll bar that shows which part of the axis is in view."""
        theme = self.theme_styles
        count = self._column_count
        line = Text("─" * int(self._view_start / self.axis.length * count), theme.faint)
        line.append("━" * ceil(count / self.zoom), theme.lens)
        line += Text("─" * count, theme.faint)
        return line[:count]

    def _time_labels(self, edges: list[float]) -> Text:
        """Label columns with the time of the block that starts there. The axis is not linear."""
        spans = self.axis.spans
        clock_format = "%H:%M:%S" if self._view_length < 1200 else "%H:%M"
        line = ""
        previous_day = ""
        for column, (start, end) in enumerate(pairwise(edges)):
            index = first_index_from(spans, start)
            has_span = index < len(spans) and spans[index].start < end
            if column < len(line) or not has_span:
                continue
            span = spans[index]
            day = local_time(span.time)
            if not self.axis.has_times:
                label = f"{span.position + 1:,}"
            elif day == previous_day:
                label = local_time(span.time, clock_format)
            else:
                label = local_time(span.time, f"%Y-%m-%d {clock_format}")
            if label and column + len(label) < self._column_count:
                line = line.ljust(column) + f"▏{label}" + " " * 6
                previous_day = day
        return Text(line, self.theme_styles.muted)

    def _pauses_by_column(self) -> dict[int, float]:
        """Return the seconds of the longest pause in each column that has one, longest first."""
        view_end = self._view_start + self._view_length
        in_view = [pause for pause in self.axis.pauses if self._view_start <= pause.at < view_end]
        pauses: dict[int, float] = {}
        for pause in sorted(in_view, key=lambda pause: -pause.seconds):
            pauses.setdefault(self._column_at(pause.at), pause.seconds)
        return pauses

    def _pause_labels(self, pauses: dict[int, float]) -> Text:
        """Mark every pause, and give the length of the longest ones for which there is room."""
        cells = ["┊" if column in pauses else " " for column in range(self._column_count)]
        used_columns: set[int] = set()
        for column, seconds in pauses.items():
            days = int(seconds // _SECONDS_PER_DAY)
            duration = f"{days:,} days" if days > 1 else format_duration(int(seconds * 1000))
            label = f"┊{duration} "
            stop = column + len(label)
            if stop <= self._column_count and used_columns.isdisjoint(range(column, stop)):
                cells[column:stop] = label
                used_columns.update(range(column - _PAUSE_LABEL_MARGIN, stop + _PAUSE_LABEL_MARGIN))
        return Text("".join(cells), self.theme_styles.muted)

    def _lane_lines(self, lane: int, edges: list[float], pauses: dict[int, float]) -> list[Text]:
        """Draw a lane's bars, followed by its line of markers."""
        theme = self.theme_styles
        lane_style = (theme.user, theme.reply, theme.code)[lane]
        spans = self.axis.lanes[lane]
        edge_indexes = [first_index_from(spans, edge) for edge in edges]
        start_counts = [after - before for before, after in pairwise(edge_indexes)]
        max_count = max(start_counts)
        is_crowded = max_count > _MAX_UNCROWDED_COUNT
        bar_lines = [Text() for _ in range(self._lane_height - 1)]
        markers = Text()

        for column, (start, end) in enumerate(pairwise(edges)):
            next_index = edge_indexes[column + 1]
            latest_span = spans[next_index - 1] if next_index > 0 else None
            count = start_counts[column]
            if count == 0 and latest_span and latest_span.end > (start + end) / 2:
                count = 1  # A span that started earlier covers this column.
            has_failure = bool(spans_in_column(self._failures_by_lane[lane], start, end))
            selection_starts_here = (
                self.selected.lane == lane and start <= self.selected.start < end
            )

            if count > 0 and (selection_starts_here or latest_span is self.selected):
                style = theme.lens
            elif has_failure and count == 1:
                style = theme.error
            else:
                style = lane_style
            background = "┊" if column in pauses and count == 0 else " "
            # A narrower block keeps a span apart from one that starts in the next column.
            has_neighbour = column + 1 < len(start_counts) and start_counts[column + 1] > 0
            full_block = "▉" if has_neighbour and not is_crowded else "█"

            height_share = count / max_count if is_crowded else min(count, 1)
            eighths = ceil(len(bar_lines) * 8 * height_share)
            for line in reversed(bar_lines):
                if eighths >= 8:
                    line.append(full_block, style)
                elif eighths > 0:
                    line.append(_PARTIAL_BLOCKS[eighths], style)
                else:
                    line.append(background, theme.faint)
                eighths -= 8

            if selection_starts_here:
                markers.append("▲", theme.lens)
            elif has_failure and start_counts[column] > 0:
                markers.append("✗", theme.error)
            else:
                markers.append(background, theme.faint)
        return [*bar_lines, markers]
