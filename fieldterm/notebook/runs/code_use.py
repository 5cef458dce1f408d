"""Finds the names that boxes' code uses. It reads the code, and runs none of it."""

import ast
import builtins
import keyword
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fieldterm.errors import FieldtermError
from fieldterm.notebook.kernel.magic_syntax import parse_box

MAX_ROWS = 20
_MAX_CALLERS = 5
_CONTEXT_LINES = 24
_IDENTIFIER = re.compile(r"[^\W\d]\w+")
_COMMON_NAMES = {*keyword.kwlist, *dir(builtins), "self"}


class Source(NamedTuple):
    box: str
    code: str


class Use(NamedTuple):
    symbol: str
    """A dotted name, in which an imported alias is replaced by what it stands for."""
    written: str
    is_imported: bool
    box: str
    line: int
    text: str


def find_uses(sources: Sequence[Source]) -> list[Use]:
    """A box inherits its ancestors' imports, so an alias from any box counts where it has none."""
    trees = [(source, _parse(source.code)) for source in sources]
    shared = {alias: name for _, tree in trees for alias, name in _imports(tree)}
    uses = []
    for source, tree in trees:
        aliases = shared | dict(_imports(tree))
        lines = source.code.split("\n")
        for line, written in sorted(set(_dotted_names(tree))):
            head, dot, rest = written.partition(".")
            symbol = aliases.get(head, head) + dot + rest
            text = lines[line - 1].strip() if line <= len(lines) else ""
            uses.append(Use(symbol, written, head in aliases, source.box, line, text))
    return uses


def uses_of(sources: Sequence[Source], name: str) -> list[Use]:
    """Return the lines that use a name, or an attribute or a method of that name."""
    matches = {
        (use.box, use.line): use
        for use in find_uses(sources)
        if f".{name}." in f".{use.symbol}." or f".{name}." in f".{use.written}."
    }
    return list(matches.values())


def most_used(sources: Sequence[Source]) -> list[dict[str, object]]:
    """Rank the imported symbols. A line that several versions of a box share counts once."""
    lines = defaultdict[str, dict[tuple[str, str], Use]](dict)
    for use in find_uses(sources):
        if use.is_imported:
            lines[use.symbol][use.box, use.text] = use
    counts = Counter({symbol: len(uses) for symbol, uses in lines.items()})
    rows: list[dict[str, object]] = []
    for symbol, count in counts.most_common():
        callers = [f"{use.box}:{use.line}" for use in lines[symbol].values()]
        rows.append({"symbol": symbol, "uses": count, "callers": callers[:_MAX_CALLERS]})
    return rows


def definition_at(code: str, line: int) -> str:
    """Return the name by which the function or class around a line is called."""
    around = [
        node
        for node in ast.walk(_parse(code))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        and node.lineno <= line <= (node.end_lineno or node.lineno)
        and node.name != "__init__"
    ]
    if not around:
        raise FieldtermError(f"Line {line} is not in a function or a class, so nothing calls it.")
    return max(around, key=lambda node: node.lineno).name


def related(sources: Sequence[Source], snippet: str) -> list[dict[str, object]]:
    """Rank the boxes by the names that they share with a snippet. Each shows its closest part."""
    wanted = _identifiers(snippet)
    ranked = sorted(sources, key=lambda source: -len(wanted & _identifiers(source.code)))
    rows: list[dict[str, object]] = []
    for source in ranked:
        shared = wanted & _identifiers(source.code)
        if not shared:
            break
        lines = source.code.split("\n")
        scores = [len(wanted & _identifiers(line)) for line in lines]
        best = scores.index(max(scores))
        start = max(0, best - _CONTEXT_LINES)
        rows.append(
            {
                "box": source.box,
                "shared": sorted(shared),
                "line": best + 1,
                "first_line": start + 1,
                "code": "\n".join(lines[start : best + _CONTEXT_LINES + 1]),
            }
        )
    return rows


def _identifiers(text: str) -> set[str]:
    return set(_IDENTIFIER.findall(text)) - _COMMON_NAMES


def _parse(code: str) -> ast.Module:
    try:
        return parse_box(code, "box")
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def _imports(tree: ast.Module) -> Iterator[tuple[str, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (package, package)
        elif isinstance(node, ast.ImportFrom) and node.module:
            for alias in node.names:
                yield alias.asname or alias.name, f"{node.module}.{alias.name}"


def _dotted_names(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """Yield each whole name that is read. A method of an expression's value starts with a dot."""
    nodes = list(ast.walk(tree))
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if not isinstance(node, ast.Name | ast.Attribute) or node in inner:
            continue
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            continue
        parts = []
        part: ast.expr = node
        while isinstance(part, ast.Attribute):
            parts.append(part.attr)
            part = part.value
        parts.append(part.id if isinstance(part, ast.Name) else "")
        yield node.lineno, ".".join(reversed(parts))
