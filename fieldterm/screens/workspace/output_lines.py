"""How each kind of output looks. All of it is untrusted: of escapes, only colours are obeyed."""

import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, chop_cells
from rich.style import Style
from rich.text import Text

from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.engine.protocol import Chart, Entry, Table
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fitted
from fieldterm.screens.widgets.markdown import markdown_lines, plain_lines

Line = Text | str
"""A string is plain, and costs nothing until it is in view."""

_SHOWN_COLOUR = re.compile(r"␛(\[[0-9;:]*m)")
_SHOWN_ERASE = re.compile(r"␛\[(?:[0-2]?K|\?25[hl])")
_NUMBER = re.compile(r"[-+]?[\d,]*\.?\d+(e[-+]?\d+)?%?")
_LAID_OUT_CHARS = 30_000
_PLOT_HEIGHT = 14
_MOST_BARS = 200


def entry_lines(entry: Entry, width: int, ink: ThemeStyles) -> Sequence[Line]:
    if entry.chart:
        return _chart(entry.chart, width, ink)
    if entry.table:
        return list(_table(entry.table, width, ink))
    if entry.image:
        return [Text(f"▣ {one_line(entry.text, width - 2)}", ink.muted)]
    if entry.form == "markdown" and len(entry.text) < _LAID_OUT_CHARS:
        return markdown_lines(escape_controls(entry.text), width, ink) or [""]
    if entry.kind == "note":
        return plain_lines(escape_controls(entry.text[:_LAID_OUT_CHARS]), width)
    # After a carriage return a progress bar writes over its line.
    lines = entry.text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    text = escape_controls("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))
    text = _SHOWN_ERASE.sub("", text).expandtabs()
    if _SHOWN_COLOUR.search(text):
        return list(_coloured(text, width))
    return [
        piece
        for line in text.split("\n")
        for piece in ([line] if cell_len(line) <= width else chop_cells(line, width))
    ]


def _coloured(text: str, width: int) -> Iterator[Text]:
    for line in Text.from_ansi(_SHOWN_COLOUR.sub("\x1b\\1", text)).split(allow_blank=True):
        yield from line.divide(range(width, len(line), width))


def _table(table: Table, width: int, ink: ThemeStyles) -> Iterator[Text]:
    rows = [[escape_controls(cell) for cell in row] for row in (table.columns, *table.rows)]
    columns = list(zip(*rows, strict=False))
    sizes = [max(1, min(48, *[max(map(cell_len, column))])) for column in columns]
    while sum(sizes) + 2 * (len(sizes) - 1) > width and (len(sizes) > 1 or sizes[0] > 12):
        if max(sizes) > 12:
            sizes[sizes.index(max(sizes))] -= 1
        else:
            sizes.pop()
    numeric = [all(_NUMBER.fullmatch(cell) for cell in column[1:] if cell) for column in columns]
    for number, row in enumerate(rows):
        cells = zip(row, sizes, numeric, strict=False)
        line = Text("  ").join(fitted(Text(c.rjust(s) if right else c), s) for c, s, right in cells)
        yield line if number else Text.assemble(line, style=ink.strong)
        if not number:
            yield Text("  ".join("─" * size for size in sizes), ink.faint)
    hidden = len(columns) - len(sizes)
    if notes := list(
        filter(None, [table.note, f"{hidden} more columns need more room" * bool(hidden)])
    ):
        yield Text(one_line(", ".join(notes), width), ink.muted)


def _chart(chart: Chart, width: int, ink: ThemeStyles) -> list[Text]:
    colours = [ink.user, ink.reply, ink.lens, ink.code, ink.error]
    styles = {name: colours[n % len(colours)] for n, name in enumerate(chart.series)}
    heading = Text(one_line(chart.title, width), ink.strong)
    for name in filter(None, chart.series):
        heading += Text(
            f"{'  ' * bool(heading)}■ {one_line(name, 20)}", styles[name] + Style(bold=False)
        )
    lines = [heading] if heading else []
    if all(y is None for ys in chart.series.values() for y in ys):
        return [*lines, Text("nothing to chart", ink.muted)]
    return [*lines, *(_bars if chart.kind == "bar" else _plot)(chart, width, styles, ink)]


def _label(x: float | str) -> str:
    return (
        one_line(x, 24)
        if isinstance(x, str)
        else f"{x:,.0f}"
        if x.is_integer() and abs(x) < 1e15
        else f"{x:.4g}"
    )


def _bars(chart: Chart, width: int, styles: dict[str, Style], ink: ThemeStyles) -> Iterator[Text]:
    """Sideways, so that every label and every value can be read."""
    labels = [x if isinstance(x, str) else f"{x:g}" for x in chart.x[:_MOST_BARS]]
    values = [y for ys in chart.series.values() for y in ys if y is not None]
    label_width = min(width // 3, max(cell_len(one_line(label, 40)) for label in labels))
    room = max(1, min(80, width - label_width - 2 - max(len(_label(y)) for y in values)))
    most = max(map(abs, values)) or 1
    for place, label in enumerate(labels):
        for number, (name, ys) in enumerate(chart.series.items()):
            if place < len(ys) and (y := ys[place]) is not None:
                named = fitted(Text("" if number else one_line(label, 40), ink.muted), label_width)
                bar = ("▆" if y > 0 else "░") * max(bool(y), round(room * (abs(y) / most)))
                yield Text.assemble(named, " ", (bar, styles[name]), f" {_label(y)}")
    if len(chart.x) > _MOST_BARS:
        yield Text(f"{_MOST_BARS} of {len(chart.x):,} bars", ink.muted)


def _plot(chart: Chart, width: int, styles: dict[str, Style], ink: ThemeStyles) -> Iterator[Text]:
    from fieldterm.screens.widgets.plots import new_plot, rgb

    plot = new_plot(min(width, 120), _PLOT_HEIGHT, ink)
    xs = [float(n) if isinstance(x, str) else x for n, x in enumerate(chart.x)]
    for name, ys in chart.series.items():
        if points := [(x, y) for x, y in zip(xs, ys, strict=False) if y is not None]:
            draw = plot.plot if chart.kind == "line" else plot.scatter
            colour = styles[name].color
            draw(
                *zip(*points, strict=True),
                marker="hd",
                color=rgb(colour.name if colour else "default"),
            )
    if isinstance(chart.x[0], str):
        named = range(0, len(xs), max(1, len(xs) * 14 // min(width, 120) + 1))
        plot.xticks([xs[n] for n in named], [_label(chart.x[n]) for n in named])
    try:
        yield from Text.from_ansi(plot.build()).split()
    except (ArithmeticError, ValueError, IndexError):  # Values too extreme, or no room at all.
        yield Text("this cannot be plotted here", ink.muted)
