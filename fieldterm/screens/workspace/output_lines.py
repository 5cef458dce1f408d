"""Formats a box's output as lines: text, Markdown, tables and charts.

Output is untrusted. Colour codes are obeyed, and every other terminal escape is shown as text.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import cycle

from rich.cells import cell_len, chop_cells
from rich.style import Style
from rich.text import Text

from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.engine.protocol import Chart, Entry
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fit_width
from fieldterm.screens.widgets.markdown import Draw, markdown_lines, never_drawn, plain_lines
from fieldterm.screens.workspace.error_lines import error_lines
from fieldterm.screens.workspace.table_view import TableView

Line = Text | str
"""Unstyled lines stay strings, which cost almost nothing until they are in view."""

# These match escape sequences after `escape_controls` has turned ESC into ␛.
_COLOUR_CODE = re.compile(r"␛(\[[0-9;:]*m)")
_ERASE_OR_CURSOR_CODE = re.compile(r"␛\[(?:[0-2]?K|\?25[hl])")

_MAX_FORMATTED_CHARS = 30_000
PLOT_HEIGHT = 14
_MIN_PLOT_HEIGHT = 3
_Y_LABELS = 5
_MAX_PLOT_WIDTH = 120
_CELLS_PER_X_LABEL = 14
_MAX_BARS = 200
_MAX_BAR_WIDTH = 80


def entry_lines(
    entry: Entry,
    width: int,
    theme: ThemeStyles,
    height: int | None = None,
    draw: Draw = never_drawn,
) -> Sequence[Line]:
    """A plot is made short enough for its title and its axis to fit in `height` lines."""
    if entry.failure:
        return error_lines(entry.failure, entry.text, width, theme)
    if entry.chart:
        return list(_chart_lines(entry.chart, width, height, theme))
    if entry.table:
        table = TableView(entry.table)
        return table.lines(0, len(table), width, theme)
    if entry.image:
        return [Text(f"▣ {one_line(entry.text, width - 2)}", theme.muted)]
    if entry.form == "markdown" and len(entry.text) < _MAX_FORMATTED_CHARS:
        return markdown_lines(escape_controls(entry.text), width, theme, draw) or [""]
    if entry.kind == "note":
        return plain_lines(escape_controls(entry.text[:_MAX_FORMATTED_CHARS]), width)
    return _terminal_lines(entry.text, width)


def _terminal_lines(output: str, width: int) -> list[Line]:
    """Format printed text roughly as a terminal would show it."""
    raw_lines = output.replace("\r\n", "\n").removesuffix("\n").split("\n")
    # A progress bar overwrites its line after each carriage return, so keep only the last version.
    text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in raw_lines)
    text = _ERASE_OR_CURSOR_CODE.sub("", escape_controls(text)).expandtabs()

    lines: list[Line] = []
    if _COLOUR_CODE.search(text):
        coloured = Text.from_ansi(_COLOUR_CODE.sub("\x1b\\1", text))
        for coloured_line in coloured.split(allow_blank=True):
            lines += coloured_line.divide(range(width, len(coloured_line), width))
        return lines
    for line in text.split("\n"):
        if cell_len(line) <= width:
            lines.append(line)
        else:
            lines += chop_cells(line, width)
    return lines


def _chart_lines(
    chart: Chart, width: int, height: int | None, theme: ThemeStyles
) -> Iterator[Text]:
    colours = cycle([theme.user, theme.reply, theme.lens, theme.code, theme.error])
    series_styles = {name: next(colours) for name in chart.series}
    heading = Text(one_line(chart.title, width), theme.strong)
    for name, style in series_styles.items():
        if name:
            gap = "  " if heading else ""
            heading += Text(f"{gap}■ {one_line(name, 20)}", style + Style(bold=False))
    if heading:
        yield heading

    if all(y is None for ys in chart.series.values() for y in ys):
        yield Text("nothing to chart", theme.muted)
    elif chart.kind == "bar":
        yield from _bar_chart_lines(chart, width, series_styles, theme)
    else:
        plot_height = PLOT_HEIGHT
        if height is not None:
            room = height - 1 if heading else height
            plot_height = max(_MIN_PLOT_HEIGHT, min(plot_height, room))
        yield from _plot_lines(chart, width, plot_height, series_styles, theme)


def _format_value(value: float | str) -> str:
    if isinstance(value, str):
        return one_line(value, 24)
    if (value.is_integer() or abs(value) >= 999.95) and abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def _bar_chart_lines(
    chart: Chart, width: int, series_styles: dict[str, Style], theme: ThemeStyles
) -> Iterator[Text]:
    """Draw horizontal bars, which leave room for every label and every value."""
    labels = [one_line(x if isinstance(x, str) else f"{x:.15g}", 40) for x in chart.x[:_MAX_BARS]]
    values = [y for ys in chart.series.values() for y in ys if y is not None]
    label_width = min(width // 3, max(cell_len(label) for label in labels))
    value_width = max(len(_format_value(value)) for value in values)
    max_bar_width = max(1, min(_MAX_BAR_WIDTH, width - label_width - 2 - value_width))
    largest = max(abs(value) for value in values) or 1

    for index, label in enumerate(labels):
        for series_index, (name, ys) in enumerate(chart.series.items()):
            value = ys[index] if index < len(ys) else None
            if value is None:
                continue
            bar_width = round(max_bar_width * (abs(value) / largest))
            if value != 0:
                bar_width = max(1, bar_width)
            bar = ("▆" if value > 0 else "░") * bar_width
            row_label = Text(label if series_index == 0 else "", theme.muted)
            yield Text.assemble(
                fit_width(row_label, label_width),
                " ",
                (bar, series_styles[name]),
                f" {_format_value(value)}",
            )
    if len(chart.x) > _MAX_BARS:
        yield Text(f"{_MAX_BARS} of {len(chart.x):,} bars", theme.muted)


def _plot_lines(
    chart: Chart, width: int, height: int, series_styles: dict[str, Style], theme: ThemeStyles
) -> Iterator[Text]:
    """Draw a line chart or a scatter plot."""
    from fieldterm.screens.widgets.plots import new_plot, rgb

    plot_width = min(width, _MAX_PLOT_WIDTH)
    plot = new_plot(plot_width, height, theme)
    draw_series = plot.plot if chart.kind == "line" else plot.scatter
    xs = [float(index) if isinstance(x, str) else x for index, x in enumerate(chart.x)]
    for name, ys in chart.series.items():
        points = [(x, y) for x, y in zip(xs, ys, strict=False) if y is not None]
        if points:
            colour = series_styles[name].color
            draw_series(
                [x for x, _ in points],
                [y for _, y in points],
                marker="hd",
                color=rgb(colour.name if colour else "default"),
            )
    values = [y for ys in chart.series.values() for y in ys if y is not None]
    low, high = min(values), max(values)
    if high - low >= 1000:  # plotext would write these without separators, or as powers of ten.
        steps = min(_Y_LABELS, height - 1) - 1
        ticks = [low + (high - low) * step / steps for step in range(steps + 1)]
        plot.yticks(ticks, [_format_value(float(round(tick, 0))) for tick in ticks])
    if isinstance(chart.x[0], str):
        labelled = range(0, len(xs), len(xs) * _CELLS_PER_X_LABEL // plot_width + 1)
        plot.xticks(
            [xs[index] for index in labelled], [_format_value(chart.x[index]) for index in labelled]
        )
    try:
        yield from Text.from_ansi(plot.build()).split()
    except (
        ArithmeticError,
        ValueError,
        IndexError,
    ):  # The values are extreme, or there is no room.
        yield Text("this cannot be plotted here", theme.muted)
