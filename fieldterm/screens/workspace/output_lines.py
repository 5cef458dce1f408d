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
from fieldterm.engine.protocol import Chart, Entry, Table
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fit_width
from fieldterm.screens.widgets.markdown import markdown_lines, plain_lines

Line = Text | str
"""Unstyled lines stay strings, which cost almost nothing until they are in view."""

# These match escape sequences after `escape_controls` has turned ESC into ␛.
_COLOUR_CODE = re.compile(r"␛(\[[0-9;:]*m)")
_ERASE_OR_CURSOR_CODE = re.compile(r"␛\[(?:[0-2]?K|\?25[hl])")
_NUMBER = re.compile(r"[-+]?[\d,]*\.?\d+(e[-+]?\d+)?%?")

_MAX_FORMATTED_CHARS = 30_000
_MIN_COLUMN_WIDTH = 12
_MAX_COLUMN_WIDTH = 48
_PLOT_HEIGHT = 14
_MAX_PLOT_WIDTH = 120
_CELLS_PER_X_LABEL = 14
_MAX_BARS = 200
_MAX_BAR_WIDTH = 80


def entry_lines(entry: Entry, width: int, theme: ThemeStyles) -> Sequence[Line]:
    if entry.chart:
        return list(_chart_lines(entry.chart, width, theme))
    if entry.table:
        return list(_table_lines(entry.table, width, theme))
    if entry.image:
        return [Text(f"▣ {one_line(entry.text, width - 2)}", theme.muted)]
    if entry.form == "markdown" and len(entry.text) < _MAX_FORMATTED_CHARS:
        return markdown_lines(escape_controls(entry.text), width, theme) or [""]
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


def _table_lines(table: Table, width: int, theme: ThemeStyles) -> Iterator[Text]:
    header = [escape_controls(name) for name in table.columns]
    rows = [[escape_controls(cell) for cell in row] for row in table.rows]
    columns = list(zip(header, *rows, strict=False))
    widths = _column_widths(columns, width)
    numeric = [all(_NUMBER.fullmatch(cell) for cell in column[1:] if cell) for column in columns]

    def format_row(row: list[str]) -> Text:
        return Text("  ").join(
            fit_width(Text(cell.rjust(cell_width) if is_numeric else cell), cell_width)
            for cell, cell_width, is_numeric in zip(row, widths, numeric, strict=False)
        )

    yield Text.assemble(format_row(header), style=theme.strong)
    yield Text("  ".join("─" * column_width for column_width in widths), theme.faint)
    for row in rows:
        yield format_row(row)

    notes = [table.note] if table.note else []
    if hidden_count := len(columns) - len(widths):
        notes.append(f"{hidden_count} more columns need more room")
    if notes:
        yield Text(one_line(", ".join(notes), width), theme.muted)


def _column_widths(columns: list[tuple[str, ...]], total_width: int) -> list[int]:
    """Return the widths of the columns that fit. Wide ones are narrowed before any is dropped."""
    widths = [max(1, min(_MAX_COLUMN_WIDTH, max(map(cell_len, column)))) for column in columns]
    while sum(widths) + 2 * (len(widths) - 1) > total_width:
        if max(widths) > _MIN_COLUMN_WIDTH:
            widths[widths.index(max(widths))] -= 1
        elif len(widths) > 1:
            widths.pop()
        else:
            break
    return widths


def _chart_lines(chart: Chart, width: int, theme: ThemeStyles) -> Iterator[Text]:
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
        yield from _plot_lines(chart, width, series_styles, theme)


def _format_value(value: float | str) -> str:
    if isinstance(value, str):
        return one_line(value, 24)
    if value.is_integer() and abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def _bar_chart_lines(
    chart: Chart, width: int, series_styles: dict[str, Style], theme: ThemeStyles
) -> Iterator[Text]:
    """Draw horizontal bars, which leave room for every label and every value."""
    labels = [one_line(x if isinstance(x, str) else f"{x:g}", 40) for x in chart.x[:_MAX_BARS]]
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
    chart: Chart, width: int, series_styles: dict[str, Style], theme: ThemeStyles
) -> Iterator[Text]:
    """Draw a line chart or a scatter plot."""
    from fieldterm.screens.widgets.plots import new_plot, rgb

    plot_width = min(width, _MAX_PLOT_WIDTH)
    plot = new_plot(plot_width, _PLOT_HEIGHT, theme)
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
