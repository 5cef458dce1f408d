"""Excerpts side by side in one page, lenses before their chat. It runs and fetches nothing."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

import mistune

from fieldterm.chatlog.dialogue import Dialogue, Plan, Question, TodoList, dialogue_gist
from fieldterm.chatlog.export.excerpt import Excerpt
from fieldterm.chatlog.image_types import image_type
from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.sources.dialogue import with_dialogues
from fieldterm.chatlog.sources.work import work_of
from fieldterm.chatlog.text import display_text, escape_controls, one_line
from fieldterm.chatlog.views import block_label, image_label, local_time
from fieldterm.chatlog.work_text import Line, work_lines
from fieldterm.files import read_text

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'"
)
_EXPANDED_KINDS = ("user", "queued", "reply", "summary", "failure")
_MAX_MARKDOWN_CHARS = 100_000


@dataclass
class Column:
    """One column of the page: the chat, or the lenses at one level above it."""

    excerpts: list[Excerpt]
    cited: dict[str, list[str]]
    """For each citation in this column, the addresses in the next column that it covers."""


class _Renderer(mistune.HTMLRenderer):
    """Renders Markdown with no images, and with links only to the web and to mail."""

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
    selectors = ",\n".join(f"main:has(#{name}:target) .{name}" for name in page.anchors.values())
    style = read_text(Path(__file__).with_name("page.css"))
    if selectors:  # Following a citation's link highlights the blocks that it covers.
        style += f"{selectors} {{ background: var(--band); border-color: var(--lens); }}"
    info = columns[-1].excerpts[0].info
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{_escaped_line(info.title or info.name)}</title>
<style>
{style}
</style></head><body><main>
{body}
</main></body></html>
"""


class _Page:
    """Renders the columns, with a link from each citation to the blocks that it covers."""

    def __init__(self, columns: list[Column], image_bytes: Callable[[Image], bytes | None]) -> None:
        self._columns = columns
        self._image_bytes = image_bytes
        self.anchors: dict[tuple[int, str], str] = {}
        """The HTML id of each citation that resolves, by its column and its text."""
        self._anchors_starting_at: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._anchors_covering: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        for level, column in enumerate(columns):
            for citation, addresses in column.cited.items():
                self.anchors[level, citation] = name = f"cite-{len(self.anchors) + 1}"
                self._anchors_starting_at[level + 1, addresses[0]].append(name)
                for address in addresses:
                    self._anchors_covering[level + 1, address].append(name)

    def column(self, level: int) -> Iterator[str]:
        is_last = level == len(self._columns) - 1
        yield f'<section class="{"chat" if is_last else "lens"}">'
        for excerpt in self._columns[level].excerpts:
            info = excerpt.info
            about = " · ".join(filter(None, [info.name, info.source, local_time(info.updated)]))
            title = _escaped_line(info.title or info.name)
            yield f"<header><h1>{title}</h1><p>{_escaped_line(about)}</p></header>"
            for number, (origin, nodes) in enumerate(excerpt.branch_sections()):
                if number:
                    where = f"after {_escaped_line(origin.address)}" if origin else "from the start"
                    yield f'<h2 class="branch">Another branch, {where}</h2>'
                for block, dialogue in with_dialogues(nodes):
                    yield self._block(level, block, dialogue, excerpt)
        yield "</section>"

    def _block(self, level: int, block: Block, dialogue: Dialogue | None, excerpt: Excerpt) -> str:
        key = level, block.address
        classes = [block.kind, *self._anchors_covering.get(key, ())]
        if dialogue:
            classes.insert(1, "todo" if isinstance(dialogue, TodoList) else "dialogue")
        elif block.failed:
            classes.insert(1, "failed")
        anchors = "".join(
            f'<span id="{name}"></span>' for name in self._anchors_starting_at.get(key, ())
        )
        label = block_label(block, dialogue)
        if block.kind == "user":
            label = label.replace("user", "you", 1)
        label = _escaped_line(label)
        address = f'<span class="address">{_escaped_line(block.address)}</span>'
        body = _dialogue(dialogue) if dialogue else _text(block)
        body += "".join(map(self._image, block.images))
        is_progress = isinstance(dialogue, TodoList) and not dialogue.is_new
        if block.kind in _EXPANDED_KINDS or (dialogue and not is_progress):
            body = f'<div class="label"><b>{label}</b>{address}</div>{body}'
        else:
            gist = _escaped_line(dialogue_gist(dialogue) if dialogue else _gist(block))
            summary = f'<summary class="label"><b>{label}</b><i>{gist}</i>{address}</summary>'
            body = f"<details>{summary}{body}</details>"
        links = " ".join(
            self._link(level, citation) for citation in excerpt.sources.get(block.address, ())
        )
        if links:
            links = f'<p class="sources">{links}</p>'
        return f'<article class="{" ".join(classes)}">{anchors}{body}{links}</article>'

    def _link(self, level: int, citation: str) -> str:
        if name := self.anchors.get((level, citation)):
            return f'<a href="#{name}">{_escaped_line(citation)}</a>'
        return f'<s title="This is not in the chat">{_escaped_line(citation)}</s>'

    def _image(self, image: Image) -> str:
        """Embed an image whose bytes are of a known type. An SVG could hold scripts, so is not."""
        data = self._image_bytes(image) or b""
        label = _escaped_line(image_label(image))
        if media_type := image_type(data):
            encoded = base64.b64encode(data).decode()
            return f'<img alt="{label}" src="data:{media_type};base64,{encoded}">'
        return f'<p class="missing">({label})</p>'


def _escaped_line(text: str) -> str:
    return escape(one_line(text, 300))


def _gist(block: Block) -> str:
    return block.tool.gist if block.tool else display_text(block)[:200]


def _text(block: Block) -> str:
    if work := work_of(block):
        return _work(work_lines(block, work))
    text = display_text(block)
    if block.kind in ("reply", "summary", "thinking"):
        return _rendered_markdown(text)
    return _verbatim(text, "div" if block.kind in _EXPANDED_KINDS else "pre")


def _work(lines: Iterable[Line]) -> str:
    """Render diffs and commands, with an element for each run of lines of one kind."""
    spans = []
    for kind, run in groupby(lines, lambda line: line.kind):
        text = escape(escape_controls("\n".join(line.text for line in run)))
        spans.append(f'<span class="line-{kind}">{text}\n</span>')
    return f'<pre class="work">{"".join(spans)}</pre>'


def _rendered_markdown(markdown: str) -> str:
    if len(markdown) < _MAX_MARKDOWN_CHARS:
        with suppress(RecursionError):
            return f'<div class="prose">{_MARKDOWN(escape_controls(markdown))}</div>'
    return _verbatim(markdown)


def _verbatim(text: str, tag: str = "div") -> str:
    return f'<{tag} class="typed">{escape(escape_controls(text))}</{tag}>'


def _dialogue(dialogue: Dialogue) -> str:
    if isinstance(dialogue, TodoList):
        items = (
            f'<li class="{item.status}">{_verbatim(item.text, "span")}</li>'
            for item in dialogue.items
        )
        return f'<ul class="marked">{"".join(items)}</ul>'
    if isinstance(dialogue, Plan):
        body = _rendered_markdown(dialogue.markdown)
    else:
        body = "".join(map(_question, dialogue.questions))
    return body + (_verbatim(dialogue.reason, "blockquote") if dialogue.reason else "")


def _question(question: Question) -> str:
    options = "".join(
        f'<li class="{"chosen" if option.is_chosen else "pending"}">'
        f"{_verbatim(option.label, 'span')}{_verbatim(option.description, 'small')}</li>"
        for option in question.options
    )
    answer = _verbatim(question.answer, "blockquote") if question.answer else ""
    return f'{_verbatim(question.text)}<ul class="marked">{options}</ul>{answer}'
