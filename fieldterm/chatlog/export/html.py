"""Excerpts side by side in one page, lenses before their chat. It runs and fetches nothing."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import mistune

from fieldterm.chatlog.export.excerpt import Excerpt
from fieldterm.chatlog.image_types import image_type
from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.text import one_line, shown_text, visible
from fieldterm.chatlog.views import block_label, image_label, local_time
from fieldterm.files import read_text

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'"
_OPEN_KINDS = ("user", "queued", "reply", "summary", "failure")
_LONGEST_MARKDOWN = 100_000


@dataclass
class Column:
    excerpts: list[Excerpt]
    cited: dict[str, list[str]]
    """The addresses in the next column that each of this one's citations stands for."""


class _Renderer(mistune.HTMLRenderer):
    def link(self, text: str, url: str, title: str | None = None) -> str:
        if not url.lower().startswith(("http://", "https://", "mailto:")):
            return f"{text} ({escape(url)})"
        return f'<a href="{escape(url)}" rel="noreferrer noopener">{text}</a>'

    def image(self, text: str, url: str, title: str | None = None) -> str:
        return f"(image: {text or escape(url[:200])})"


_MARKDOWN: Any = mistune.create_markdown(
    renderer=_Renderer(escape=True), plugins=["table", "strikethrough"]
)


def as_html(columns: list[Column], image_bytes: Callable[[Image], bytes | None]) -> str:
    page = _Page(columns, image_bytes)
    body = "\n".join(line for level in range(len(columns)) for line in page.column(level))
    lit = ",\n".join(f"main:has(#{name}:target) .{name}" for name in page.anchors.values())
    style = read_text(Path(__file__).with_name("page.css"))
    style += f"{lit} {{ background: var(--band); border-color: var(--lens); }}" * bool(lit)
    info = columns[-1].excerpts[0].info
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{_words(info.title or info.name)}</title>
<style>
{style}
</style></head><body><main>
{body}
</main></body></html>
"""


class _Page:
    def __init__(self, columns: list[Column], image_bytes: Callable[[Image], bytes | None]) -> None:
        self._columns, self._image_bytes = columns, image_bytes
        self.anchors: dict[tuple[int, str], str] = {}
        """A name for each citation that resolves, by its column and its text."""
        self._begun: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._within: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        for level, column in enumerate(columns):
            for item, addresses in column.cited.items():
                self.anchors[level, item] = name = f"cite-{len(self.anchors) + 1}"
                self._begun[level + 1, addresses[0]].append(name)
                for address in addresses:
                    self._within[level + 1, address].append(name)

    def column(self, level: int) -> Iterator[str]:
        yield f'<section class="{"lens" if level + 1 < len(self._columns) else "chat"}">'
        for excerpt in self._columns[level].excerpts:
            info = excerpt.info
            about = " · ".join(filter(None, [info.name, info.source, local_time(info.updated)]))
            title = _words(info.title or info.name)
            yield f"<header><h1>{title}</h1><p>{_words(about)}</p></header>"
            for number, (origin, nodes) in enumerate(excerpt.runs()):
                if number:
                    where = f"after {_words(origin.address)}" if origin else "from the start"
                    yield f'<h2 class="branch">Another branch, {where}</h2>'
                for block in (block for node in nodes for block in node.blocks):
                    yield self._block(level, block, excerpt)
        yield "</section>"

    def _block(self, level: int, block: Block, excerpt: Excerpt) -> str:
        place = level, block.address
        classes = " ".join([block.kind, *["failed"] * block.failed, *self._within.get(place, ())])
        anchors = "".join(f'<span id="{name}"></span>' for name in self._begun.get(place, ()))
        label = _words(block_label(block).replace("user", "you", block.kind == "user"))
        address = f'<span class="address">{_words(block.address)}</span>'
        body = _text(block) + "".join(map(self._picture, block.images))
        if block.kind in _OPEN_KINDS:
            body = f'<div class="label"><b>{label}</b>{address}</div>{body}'
        else:
            gist = _words(block.tool.gist if block.tool else shown_text(block)[:200])
            summary = f'<summary class="label"><b>{label}</b><i>{gist}</i>{address}</summary>'
            body = f"<details>{summary}{body}</details>"
        links = " ".join(self._link(level, item) for item in excerpt.sources.get(block.address, ()))
        links = links and f'<p class="sources">{links}</p>'
        return f'<article class="{classes}">{anchors}{body}{links}</article>'

    def _link(self, level: int, item: str) -> str:
        if name := self.anchors.get((level, item)):
            return f'<a href="#{name}">{_words(item)}</a>'
        return f'<s title="This is not in the chat">{_words(item)}</s>'

    def _picture(self, image: Image) -> str:
        """Known by its first bytes. An SVG is a document, which could hold anything."""
        data, label = self._image_bytes(image) or b"", _words(image_label(image))
        if media_type := image_type(data):
            encoded = base64.b64encode(data).decode()
            return f'<img alt="{label}" src="data:{media_type};base64,{encoded}">'
        return f'<p class="missing">({label})</p>'


def _words(text: str) -> str:
    return escape(one_line(text, 300))


def _text(block: Block) -> str:
    text = visible(shown_text(block))
    if block.kind in ("reply", "summary", "thinking") and len(text) < _LONGEST_MARKDOWN:
        try:
            return f'<div class="prose">{_MARKDOWN(text)}</div>'
        except RecursionError:
            pass
    tag = "div" if block.kind in _OPEN_KINDS else "pre"
    return f'<{tag} class="typed">{escape(text)}</{tag}>'
