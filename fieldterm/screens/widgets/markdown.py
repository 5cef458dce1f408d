"""Formats plain text, Markdown and code as wrapped lines.

The text is untrusted, so its HTML, links and terminal escapes are shown and never acted on.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from rich.cells import cell_len, chop_cells
from rich.style import Style
from rich.text import Text

from fieldterm.chatlog.text import escape_controls
from fieldterm.diagrams.languages import languages
from fieldterm.diagrams.model import Drawing, Source
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import CONSOLE, fit_width
from fieldterm.screens.widgets.maths_syntax import maths_plugin

Token = dict[str, Any]
"""A node of mistune's syntax tree."""
Draw = Callable[[Source], Drawing | None]
"""Returns the drawing of a diagram or a formula without waiting, or None if it has none yet."""

_INLINE_STYLES = {
    "strong": Style(bold=True),
    "emphasis": Style(italic=True),
    "strikethrough": Style(strike=True),
    "link": Style(underline=True),
}
_MAX_HIGHLIGHTED_CHARS = 8000
_MAX_WORD_WRAPPED_CHARS = 4000
_MAX_NESTING = 8
_MIN_COLUMN_WIDTH = 6


def plain_lines(text: str, width: int) -> list[Text]:
    """Wrap text, keeping its own line breaks and spacing."""
    lines = []
    for line in text.expandtabs(4).split("\n"):
        if cell_len(line) <= width:
            lines.append(Text(line))
        elif len(line) > _MAX_WORD_WRAPPED_CHARS:  # This is data, and wrapping by words is slow.
            lines += [Text(piece) for piece in chop_cells(line, width)]
        else:
            lines += _wrap(Text(line), width)
    return lines


def never_drawn(source: Source) -> None:
    return None


def markdown_lines(
    text: str, width: int, theme: ThemeStyles, draw: Draw = never_drawn
) -> list[Text]:
    try:
        tokens, state = _parser().parse(text)
        _mark_open_fence(tokens, text)
        lines = _render_blocks(tokens, width, theme, draw, depth=0)
    except RecursionError:
        return plain_lines(text, width)
    for link in state.env.get("ref_links", {}).values():
        definition = escape_controls(f"[{link['label']}]: {link['url']}")
        lines += _wrap(Text(definition, theme.muted), width)
    return lines


def code_lines(code: str, language: str, width: int, theme: ThemeStyles) -> list[Text]:
    code = code.expandtabs(4).rstrip("\n")
    if len(code) < _MAX_HIGHLIGHTED_CHARS:
        text = highlight_syntax(code, language, theme)
    else:
        text = Text(code)
    return [piece for line in text.split(allow_blank=True) for piece in _wrap(line, width)]


@cache
def _parser() -> Any:
    import mistune

    return mistune.create_markdown(renderer="ast", plugins=["table", "strikethrough", maths_plugin])


def _mark_open_fence(tokens: list[Token], text: str) -> None:
    """A reply that is still arriving may end inside a diagram, which is not drawn until whole."""
    while tokens:
        last = tokens[-1]
        if "marker" in last:
            last["is_open"] = not text.rstrip().endswith(last["marker"])
        tokens = last.get("children", [])


def highlight_syntax(code: str, language: str, theme: ThemeStyles) -> Text:
    from pygments import token
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_by_name(language or "text", stripnl=False, ensurenl=False)
    except ClassNotFound:
        return Text(code)
    styles: dict[Any, Style] = {
        token.Comment: theme.muted,
        token.Keyword: theme.code,
        token.String: theme.reply,
        token.Number: theme.warning,
        token.Name.Function: theme.user,
        token.Name.Class: theme.lens,
        token.Name.Builtin: theme.user,
        token.Name.Tag: theme.user,
        token.Generic.Inserted: theme.reply,
        token.Generic.Deleted: theme.error,
    }
    text = Text()
    for token_type, piece in lexer.get_tokens(code):
        matching = (style for parent_type, style in styles.items() if token_type in parent_type)
        text.append(piece, next(matching, None))
    return text


def _wrap(text: Text, width: int) -> list[Text]:
    if "\n" not in text.plain and "\t" not in text.plain and text.cell_len <= width:
        return [text]
    return list(text.wrap(CONSOLE, max(width, 2), overflow="fold", tab_size=4))


def _add_prefix(lines: list[Text], first_prefix: Text, later_prefix: Text) -> list[Text]:
    return [
        Text.assemble(first_prefix if number == 0 else later_prefix, line)
        for number, line in enumerate(lines or [Text()])
    ]


def _render_blocks(
    tokens: list[Token], width: int, theme: ThemeStyles, draw: Draw, depth: int, tight: bool = False
) -> list[Text]:
    """Render block-level tokens, with a blank line between them unless `tight` is set."""
    lines: list[Text] = []
    for token in tokens:
        if token["type"] == "blank_line":
            continue
        if lines and not tight:
            lines.append(Text())
        lines += _render_block(token, width, theme, draw, depth)
    return lines


def _render_block(
    token: Token, width: int, theme: ThemeStyles, draw: Draw, depth: int
) -> list[Text]:
    kind = token["type"]
    attributes = token.get("attrs") or {}
    border = Text("│ ", theme.faint)
    if kind == "block_code":
        language = (attributes.get("info") or "").partition(" ")[0]
        drawing = None
        if language.lower() in languages() and not token.get("is_open"):
            drawing = draw(Source(language.lower(), token["raw"], width))
        if drawing and drawing.lines:
            return _drawing_lines(drawing, language, width, theme)
        lines = code_lines(token["raw"], language, width - 2, theme)
        if drawing:
            note = escape_controls(f"Not drawn: {drawing.problem}.")
            lines += _wrap(Text(note, theme.muted), width - 2)
        return _add_prefix(lines, border, border)
    if kind == "block_quote" and depth < _MAX_NESTING:
        quoted = _render_blocks(token["children"], width - 2, theme, draw, depth + 1)
        return _add_prefix(quoted, border, border)
    if kind == "list" and depth < _MAX_NESTING:
        lines = []
        for number, item in enumerate(token["children"], attributes.get("start", 1)):
            bullet = f"{number}. " if attributes.get("ordered") else "• "
            item_width = width - len(bullet)
            item_lines = _render_blocks(
                item["children"], item_width, theme, draw, depth + 1, tight=True
            )
            lines += _add_prefix(item_lines, Text(bullet, theme.muted), Text(" " * len(bullet)))
        return lines
    if kind == "table":
        return list(_render_table(token, width, theme, draw))
    if kind == "thematic_break":
        return [Text("─" * min(width, 24), theme.faint)]
    text = _render_inline(token, theme, draw)
    text.rstrip()
    if kind == "heading":
        text.stylize(Style(bold=True, underline=attributes.get("level") == 1))
    return _wrap(text, width)


def _drawing_lines(drawing: Drawing, language: str, width: int, theme: ThemeStyles) -> list[Text]:
    """Indent a drawing if there is room, and mute a diagram's lines so that its words stand out."""
    indent = "  " if max(map(cell_len, drawing.lines)) + 2 <= width else ""
    lines = [Text(indent + escape_controls(line)) for line in drawing.lines]
    if language != "math":
        for line in lines:
            line.highlight_regex("[─-╿]+", theme.muted)
    return lines


def _render_inline(token: Token, theme: ThemeStyles, draw: Draw) -> Text:
    kind = token["type"]
    if kind == "inline_maths":
        drawing = draw(Source("math", token["formula"], width=0, is_inline=True))
        if drawing and drawing.lines:
            return Text(escape_controls(drawing.lines[0]))
    if kind in ("softbreak", "linebreak"):
        return Text("\n")
    if "raw" in token:
        return Text(escape_controls(token["raw"]), theme.code if kind == "codespan" else "")
    text = Text.assemble(
        *(_render_inline(child, theme, draw) for child in token.get("children", ()))
    )
    url = escape_controls((token.get("attrs") or {}).get("url", ""))
    if kind == "image":
        if url.startswith(("ai4img:", "data:")):
            return Text()  # The block carries this picture, which is drawn after the text.
        return Text(f"[image: {text.plain} {url}]", theme.muted)
    text.stylize(_INLINE_STYLES.get(kind, Style.null()))
    if url and url != text.plain:
        return Text.assemble(text, (f" ({url})", theme.muted))
    return text


def _render_table(token: Token, width: int, theme: ThemeStyles, draw: Draw) -> Iterator[Text]:
    head, *bodies = token["children"]
    header = [_render_inline(cell, theme, draw) for cell in head["children"]]
    rows = [
        [_render_inline(cell, theme, draw) for cell in row["children"]]
        for body in bodies
        for row in body["children"]
    ]
    available = width - 2 * (len(header) - 1)
    if available < _MIN_COLUMN_WIDTH * len(header):
        # There is no room for columns, so each cell gets its own line, after its heading.
        for row in rows or [header]:
            for heading, cell in zip(header, row, strict=False):
                yield from _wrap(Text.assemble((f"{heading.plain}: ", theme.muted), cell), width)
        return

    widths = _column_widths([header, *rows], available)
    for line in _table_row_lines(header, widths):
        yield Text.assemble(line, style=theme.strong)
    yield Text("  ".join("─" * column_width for column_width in widths), theme.faint)
    for row in rows:
        yield from _table_row_lines(row, widths)


def _column_widths(rows: list[list[Text]], available: int) -> list[int]:
    """Fit each column to its content, then narrow the widest ones until the total fits."""
    widths = []
    for column in range(len(rows[0])):
        widest = max(row[column].cell_len for row in rows if column < len(row))
        widths.append(max(1, min(widest, available)))
    while sum(widths) > available:
        widths[widths.index(max(widths))] -= 1
    return widths


def _table_row_lines(row: list[Text], widths: list[int]) -> Iterator[Text]:
    wrapped_cells = [_wrap(cell, width) for cell, width in zip(row, widths, strict=False)]
    for y in range(max(map(len, wrapped_cells), default=0)):
        yield Text("  ").join(
            fit_width(cell[y] if y < len(cell) else Text(), width)
            for cell, width in zip(wrapped_cells, widths, strict=False)
        )
