"""Markdown and code as wrapped lines. HTML, links and escapes in it are shown, never obeyed."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from rich.cells import cell_len, chop_cells
from rich.style import Style
from rich.text import Text

from fieldterm.chatlog.text import escape_controls
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import CONSOLE, fitted

Token = dict[str, Any]
_INLINE_STYLES = {
    "strong": Style(bold=True),
    "emphasis": Style(italic=True),
    "strikethrough": Style(strike=True),
    "link": Style(underline=True),
}
_HIGHLIGHTED_CHARS = 8000
_DEEPEST = 8


@cache
def _parser() -> Any:
    import mistune

    return mistune.create_markdown(renderer="ast", plugins=["table", "strikethrough"])


def plain_lines(text: str, width: int) -> list[Text]:
    """Text that keeps its own line breaks and spacing."""
    lines = []
    for line in text.expandtabs(4).split("\n"):
        if cell_len(line) <= width:
            lines.append(Text(line))
        elif len(line) > 4000:  # Data, not prose; wrapping by words would be slow.
            lines += map(Text, chop_cells(line, width))
        else:
            lines += _wrapped(Text(line), width)
    return lines


def markdown_lines(text: str, width: int, ink: ThemeStyles) -> list[Text]:
    try:
        tokens, state = _parser().parse(text)
        lines = _blocks(tokens, width, ink, 0)
    except RecursionError:
        return plain_lines(text, width)
    for link in state.env.get("ref_links", {}).values():
        lines += _wrapped(
            Text(escape_controls(f"[{link['label']}]: {link['url']}"), ink.muted), width
        )
    return lines


def code_lines(code: str, language: str, width: int, ink: ThemeStyles) -> list[Text]:
    code = code.expandtabs(4).rstrip("\n")
    text = _highlighted(code, language, ink) if len(code) < _HIGHLIGHTED_CHARS else Text(code)
    return [piece for line in text.split(allow_blank=True) for piece in _wrapped(line, width)]


def _highlighted(code: str, language: str, ink: ThemeStyles) -> Text:
    from pygments import token
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_by_name(language or "text", stripnl=False, ensurenl=False)
    except ClassNotFound:
        return Text(code)
    styles: list[tuple[Any, Style]] = [
        (token.Comment, ink.muted), (token.Keyword, ink.code), (token.String, ink.reply),
        (token.Number, ink.warning), (token.Name.Function, ink.user), (token.Name.Class, ink.lens),
        (token.Name.Builtin, ink.user), (token.Name.Tag, ink.user),
        (token.Generic.Inserted, ink.reply), (token.Generic.Deleted, ink.error),
    ]  # fmt: skip
    text = Text()
    for kind, piece in lexer.get_tokens(code):
        text.append(piece, next((style for family, style in styles if kind in family), None))
    return text


def _wrapped(text: Text, width: int) -> list[Text]:
    if "\n" not in text.plain and "\t" not in text.plain and text.cell_len <= width:
        return [text]
    return list(text.wrap(CONSOLE, max(width, 2), overflow="fold", tab_size=4))


def _prefixed(lines: list[Text], first: Text, rest: Text) -> list[Text]:
    return [Text.assemble(rest if n else first, line) for n, line in enumerate(lines or [Text()])]


def _blocks(
    tokens: list[Token], width: int, ink: ThemeStyles, depth: int, tight: bool = False
) -> list[Text]:
    lines: list[Text] = []
    for token in tokens:
        if token["type"] != "blank_line":
            lines += [Text()] if lines and not tight else []
            lines += _block(token, width, ink, depth)
    return lines


def _block(token: Token, width: int, ink: ThemeStyles, depth: int) -> list[Text]:
    kind, attributes = token["type"], token.get("attrs") or {}
    rule = Text("│ ", ink.faint)
    if kind == "block_code":
        language = (attributes.get("info") or "").partition(" ")[0]
        return _prefixed(code_lines(token["raw"], language, width - 2, ink), rule, rule)
    if kind == "block_quote" and depth < _DEEPEST:
        return _prefixed(_blocks(token["children"], width - 2, ink, depth + 1), rule, rule)
    if kind == "list" and depth < _DEEPEST:
        lines = []
        for number, item in enumerate(token["children"], attributes.get("start", 1)):
            bullet = f"{number}. " if attributes.get("ordered") else "• "
            inner = _blocks(item["children"], width - len(bullet), ink, depth + 1, tight=True)
            lines += _prefixed(inner, Text(bullet, ink.muted), Text(" " * len(bullet)))
        return lines
    if kind == "table":
        return list(_table(token, width, ink))
    if kind == "thematic_break":
        return [Text("─" * min(width, 24), ink.faint)]
    text = _inline(token, ink)
    text.rstrip()
    if kind == "heading":
        text.stylize(Style(bold=True, underline=attributes.get("level") == 1))
    return _wrapped(text, width)


def _inline(token: Token, ink: ThemeStyles) -> Text:
    kind = token["type"]
    if kind in ("softbreak", "linebreak"):
        return Text("\n")
    if "raw" in token:
        return Text(escape_controls(token["raw"]), ink.code if kind == "codespan" else "")
    text = Text.assemble(*(_inline(child, ink) for child in token.get("children", ())))
    url = escape_controls((token.get("attrs") or {}).get("url", ""))
    if kind == "image":
        own = url.startswith(("ai4img:", "data:"))  # Drawn after the text.
        return Text() if own else Text(f"[image: {text.plain} {url}]", ink.muted)
    text.stylize(_INLINE_STYLES.get(kind, Style.null()))
    return Text.assemble(text, (f" ({url})", ink.muted)) if url and url != text.plain else text


def _table(token: Token, width: int, ink: ThemeStyles) -> Iterator[Text]:
    head, *bodies = token["children"]
    rows = [head, *(row for body in bodies for row in body["children"])]
    cells = [[_inline(cell, ink) for cell in row["children"]] for row in rows]
    count = len(cells[0])
    widths = [max(1, *(row[n].cell_len for row in cells if n < len(row))) for n in range(count)]
    room = width - 2 * (count - 1)
    if room < 6 * count:  # Too narrow for columns: one cell a line, under its heading.
        for row in cells[1:] or cells:
            for name, cell in zip(cells[0], row, strict=False):
                yield from _wrapped(Text.assemble((f"{name.plain}: ", ink.muted), cell), width)
        return
    widths = [min(size, room) for size in widths]
    while sum(widths) > room:
        widths[widths.index(max(widths))] -= 1
    for number, row in enumerate(cells):
        columns = [_wrapped(cell, size) for cell, size in zip(row, widths, strict=False)]
        for y in range(max(map(len, columns), default=0)):
            line = Text("  ").join(
                fitted(column[y] if y < len(column) else Text(), size)
                for column, size in zip(columns, widths, strict=False)
            )
            yield line if number else Text.assemble(line, style=ink.strong)
        if not number:
            yield Text("  ".join("─" * size for size in widths), ink.faint)
