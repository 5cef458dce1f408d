"""Excerpts side by side in one page, lenses before their chat. It runs and fetches nothing."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import mistune

from fieldterm.chatlog.dialogue import Dialogue, Plan, Question, TodoList, dialogue_gist
from fieldterm.chatlog.export.excerpt import Excerpt
from fieldterm.chatlog.image_types import image_type
from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.sources.dialogue import with_dialogues
from fieldterm.chatlog.text import display_text, escape_controls, one_line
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


def render_html(columns: list[Column], image_bytes: Callable[[Image], bytes | None]) -> str:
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
                for block, dialogue in with_dialogues(nodes):
                    yield self._block(level, block, dialogue, excerpt)
        yield "</section>"

    def _block(self, level: int, block: Block, dialogue: Dialogue | None, excerpt: Excerpt) -> str:
        place = level, block.address
        classes = [block.kind, *self._within.get(place, ())]
        if dialogue:
            classes.insert(1, "todo" if isinstance(dialogue, TodoList) else "dialogue")
        elif block.failed:
            classes.insert(1, "failed")
        anchors = "".join(f'<span id="{name}"></span>' for name in self._begun.get(place, ()))
        label = _words(block_label(block, dialogue).replace("user", "you", block.kind == "user"))
        address = f'<span class="address">{_words(block.address)}</span>'
        body = _dialogue(dialogue) if dialogue else _text(block)
        body += "".join(map(self._picture, block.images))
        is_progress = isinstance(dialogue, TodoList) and not dialogue.is_new
        if block.kind in _OPEN_KINDS or (dialogue and not is_progress):
            body = f'<div class="label"><b>{label}</b>{address}</div>{body}'
        else:
            gist = _words(dialogue_gist(dialogue) if dialogue else _gist(block))
            summary = f'<summary class="label"><b>{label}</b><i>{gist}</i>{address}</summary>'
            body = f"<details>{summary}{body}</details>"
        links = " ".join(self._link(level, item) for item in excerpt.sources.get(block.address, ()))
        links = links and f'<p class="sources">{links}</p>'
        return f'<article class="{" ".join(classes)}">{anchors}{body}{links}</article>'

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


def _gist(block: Block) -> str:
    return block.tool.gist if block.tool else display_text(block)[:200]


def _text(block: Block) -> str:
    text = display_text(block)
    if block.kind in ("reply", "summary", "thinking"):
        return _prose(text)
    return _typed(text, "div" if block.kind in _OPEN_KINDS else "pre")


def _prose(markdown: str) -> str:
    if len(markdown) < _LONGEST_MARKDOWN:
        with suppress(RecursionError):
            return f'<div class="prose">{_MARKDOWN(escape_controls(markdown))}</div>'
    return _typed(markdown)


def _typed(text: str, tag: str = "div") -> str:
    return f'<{tag} class="typed">{escape(escape_controls(text))}</{tag}>'


def _dialogue(dialogue: Dialogue) -> str:
    if isinstance(dialogue, TodoList):
        items = (f'<li class="{i.status}">{_typed(i.text, "span")}</li>' for i in dialogue.items)
        return f'<ul class="marked">{"".join(items)}</ul>'
    if isinstance(dialogue, Plan):
        body = _prose(dialogue.markdown)
    else:
        body = "".join(map(_question, dialogue.questions))
    return body + (_typed(dialogue.reason, "blockquote") if dialogue.reason else "")


def _question(question: Question) -> str:
    options = "".join(
        f'<li class="{"chosen" if option.is_chosen else "pending"}">'
        f"{_typed(option.label, 'span')}{_typed(option.description, 'small')}</li>"
        for option in question.options
    )
    answer = _typed(question.answer, "blockquote") if question.answer else ""
    return f'{_typed(question.text)}<ul class="marked">{options}</ul>{answer}'
