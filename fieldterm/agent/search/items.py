"""Cuts Python into definitions, and Markdown into passages that fit the embedding model."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from fieldterm.agent.search.model import Kind
from fieldterm.chatlog.terms import terms_of

MAX_PASSAGE_CHARS = 900
"""About as much English as the embedding model reads."""
MAX_BODY_CHARS = 4000
_MAX_PURPOSE_CHARS = 300
_HEADING = re.compile(r"(#{1,6}) +(.+)")
_FENCE = re.compile(r" *(`{3,}|~{3,})(.*)")
_CODE_OR_TAG = re.compile(r"(`[^`]*`)|</?[A-Za-z][^<>]*>")
LINK = re.compile(r"\[([^\[\]]+)\]\(([^()\s]+)\)")
_DEFINITION = re.compile(r" *(?:async +)?(def|class) +(\w+)")

_Line = tuple[int, str]


@dataclass
class Item:
    """The unit that is ranked. It has three texts: its purpose, its method and its words."""

    path: str
    line: int
    kind: Kind
    title: str
    """A signature, a name, or the headings above a passage."""
    body: str
    summary: str = ""
    """A docstring, or the start of a passage."""
    name: str = ""
    """The name of a definition, after those of its classes."""

    @property
    def purpose(self) -> str:
        subject = self.name.replace("_", " ") or self.title
        return f"{subject}\n{self.summary[:_MAX_PURPOSE_CHARS]}"

    @property
    def method(self) -> str:
        return f"{self.title}\n{self.body}"

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(terms_of(f"{self.path}\n{self.name}\n{self.method}"))

    @cached_property
    def name_words(self) -> frozenset[str]:
        return frozenset(terms_of(self.name))


def python_items(path: str, code: str) -> list[Item]:
    """Return the file as a whole, and then its definitions. The code is parsed, never run."""
    lines = code.split("\n")
    whole = Item(path, 1, "module", path, code[:MAX_BODY_CHARS])
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
        whole.summary = ast.get_docstring(tree) or ""
        return [whole, *_definitions(path, tree.body, lines, "")]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return [whole, *_definitions_by_pattern(path, lines)]


def _definitions(path: str, nodes: list[ast.stmt], lines: list[str], owner: str) -> Iterator[Item]:
    for node in nodes:
        body = "\n".join(lines[node.lineno - 1 : node.end_lineno])[:MAX_BODY_CHARS]
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            name = owner + node.name
            keyword = "def" if isinstance(node, ast.FunctionDef) else "async def"
            returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
            signature = f"{keyword} {name}({ast.unparse(node.args)}){returns}"
            kind: Kind = "method" if owner else "function"
            docstring = ast.get_docstring(node) or ""
            yield Item(path, node.lineno, kind, signature, body, docstring, name)
        elif isinstance(node, ast.ClassDef):
            name = owner + node.name
            bases = ", ".join(map(ast.unparse, node.bases))
            signature = f"class {name}({bases})" if bases else f"class {name}"
            docstring = ast.get_docstring(node) or ""
            yield Item(path, node.lineno, "class", signature, body, docstring, name)
            yield from _definitions(path, node.body, lines, f"{name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign) and not owner:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for part in ast.walk(target):
                    if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                        yield Item(path, node.lineno, "variable", part.id, body, name=part.id)
        elif isinstance(node, ast.If | ast.Try | ast.With):
            inner = [*node.body, *getattr(node, "orelse", ())]
            yield from _definitions(path, inner, lines, owner)


def _definitions_by_pattern(path: str, lines: list[str]) -> Iterator[Item]:
    """A box may be half written, or use magics such as `%time`, and should still be found."""
    for index, line in enumerate(lines):
        if found := _DEFINITION.match(line):
            kind: Kind = "function" if found[1] == "def" else "class"
            body = "\n".join(lines[index : index + 20])[:MAX_BODY_CHARS]
            signature = line.strip().removesuffix(":")[:MAX_BODY_CHARS]
            yield Item(path, index + 1, kind, signature, body, name=found[2])


def markdown_items(path: str, text: str) -> list[Item]:
    items = []
    for headings, paragraphs in _sections(text, PurePosixPath(path).stem):
        title = " › ".join(headings)
        for piece in _pieces(paragraphs):
            body = "\n".join(line for _, line in piece).strip()[:MAX_BODY_CHARS]
            items.append(Item(path, piece[0][0], "section", title, body, body.split("\n\n")[0]))
    return items


def _sections(text: str, page_name: str) -> Iterator[tuple[list[str], list[list[_Line]]]]:
    """Yield the headings above each section, and its paragraphs. A code block is one of those."""
    headings = {1: page_name}
    paragraphs: list[list[_Line]] = [[]]
    open_fence = ""
    for number, line in enumerate(text.split("\n"), 1):
        fence = _FENCE.fullmatch(line)
        if open_fence:
            if fence and fence[1].startswith(open_fence) and not fence[2].strip():
                open_fence = ""
            paragraphs[-1].append((number, line))
        elif fence:
            open_fence = fence[1]
            paragraphs[-1].append((number, line))
        elif heading := _HEADING.fullmatch(line):
            yield list(headings.values()), paragraphs
            level = len(heading[1])
            headings = {above: title for above, title in headings.items() if above < level}
            headings[level] = _plain(heading[2]).strip()[:_MAX_PURPOSE_CHARS]
            paragraphs = [[]]
        elif (plain := _plain(line)).strip():
            paragraphs[-1].append((number, plain))
        else:
            paragraphs.append([])
    yield list(headings.values()), paragraphs


def _plain(line: str) -> str:
    """Remove HTML tags and the targets of links."""
    return LINK.sub(r"\1", _CODE_OR_TAG.sub(lambda found: found[1] or "", line))


def _pieces(paragraphs: list[list[_Line]]) -> Iterator[list[_Line]]:
    """Join paragraphs while they fit. One that is too long by itself is cut between its lines."""
    piece: list[_Line] = []
    size = 0
    for paragraph in filter(None, paragraphs):
        ended = [*paragraph[:-1], (paragraph[-1][0], paragraph[-1][1] + "\n")]
        parts = [ended] if _size(ended) <= MAX_PASSAGE_CHARS else [[line] for line in ended]
        for part in parts:
            if piece and size + _size(part) > MAX_PASSAGE_CHARS:
                yield piece
                piece, size = [], 0
            piece += part
            size += _size(part)
    if piece:
        yield piece


def _size(lines: list[_Line]) -> int:
    return sum(len(text) + 1 for _, text in lines)
