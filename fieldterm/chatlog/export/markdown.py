"""An excerpt as Markdown.

Chat text goes in a code fence if a viewer would run or fetch something in it, or if it could pass
for one of the export's own headings.
"""

import re
from collections.abc import Iterator
from typing import Any

import mistune

from fieldterm.chatlog.dialogue import Dialogue, TodoList, dialogue_gist, dialogue_text
from fieldterm.chatlog.export.excerpt import Excerpt, Quotation
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.redaction import REDACTED
from fieldterm.chatlog.sources.dialogue import with_dialogues
from fieldterm.chatlog.sources.work import work_of
from fieldterm.chatlog.text import display_text, escape_controls, one_line
from fieldterm.chatlog.views import block_label, image_label, local_time
from fieldterm.chatlog.work_text import work_lines

_PROSE_KINDS = ("user", "reply", "summary", "queued", "thinking")
_SPEAKERS = {"user": "The user", "queued": "The user", "reply": "The model", "tool": "A tool call"}
_parse_markdown = mistune.create_markdown(renderer="ast")
_END_MARKER = "end-of-block"
_LIKE_OUR_HEADING = re.compile(r"^ {0,3}#+ .*\.b\d+|^ {0,3}\[[^\]\n]+\]:", re.MULTILINE)
_PUNCTUATION = re.compile(r"[\\`*\[\]<>&#]")


def render_markdown(excerpt: Excerpt) -> str:
    info = excerpt.info
    parts = [
        f"# {_escaped_line(info.title or info.name)}",
        _escaped_line(f"{info.name} · {info.source}"),
    ]
    footnotes: list[str] = []
    for number, (origin, nodes) in enumerate(excerpt.branch_sections()):
        if number:
            where = f"after {_escaped_line(origin.address)}" if origin else "from the start"
            parts.append(f"## Another branch, {where}")
        for block, dialogue in with_dialogues(nodes):
            parts += _block(block, dialogue)
            marks = []
            for source in excerpt.sources.get(block.address, ()):
                marks.append(f"[^{len(footnotes) + 1}]")
                quotation = excerpt.quotations.get((block.address, source))
                footnotes.append(f"{marks[-1]}: {_footnote(source, quotation)}")
            if marks:
                parts.append(f"Sources: {' '.join(marks)}")
    return "\n\n".join([*parts, *footnotes]) + "\n"


def _footnote(source: str, quotation: Quotation | None) -> str:
    if quotation is None:
        return f"Not in the chat ({_escaped_line(source)})"
    speaker = _SPEAKERS.get(quotation.kind, quotation.kind.capitalize())
    if quotation.time:
        speaker += f", {local_time(quotation.time)}"
    place = source
    if quotation.cited_blocks > 1:
        place += f", {quotation.cited_blocks} blocks"
    return f"{speaker}: “{_escaped_line(quotation.text)}” ({_escaped_line(place)})"


def _block(block: Block, dialogue: Dialogue | None) -> Iterator[str]:
    yield f"### {_escaped_line(block_label(block, dialogue))} · {_escaped_line(block.address)}"
    if isinstance(dialogue, TodoList):
        yield from _checklist(dialogue)
    elif dialogue:
        if text := escape_controls(dialogue_text(dialogue)):
            yield text if _is_harmless(text) else _fenced(text)
    elif work := work_of(block):
        text = escape_controls("\n".join(line.text for line in work_lines(block, work)))
        yield _fenced(text, "diff" if work.edits else "console")
    elif text := display_text(block).strip("\n"):
        yield text if block.kind in _PROSE_KINDS and _is_harmless(text) else _fenced(text)
    yield from (f"({_escaped_line(image_label(image))})" for image in block.images)


def _checklist(todos: TodoList) -> Iterator[str]:
    """Yield a to-do list as a Markdown task list, or as one line if it only reports progress."""
    if todos.is_new:
        forms = {
            "pending": "- [ ] {}",
            "active": "- [ ] {} (in progress)",
            "done": "- [x] {}",
            "cancelled": "- [ ] {} (cancelled)",
        }
        yield "\n".join(forms[item.status].format(_escaped_line(item.text)) for item in todos.items)
    elif gist := dialogue_gist(todos):
        yield f"In progress: {_escaped_line(gist)}"


def _escaped_line(text: str) -> str:
    """Escape a line's punctuation, leaving `[REDACTED]` readable where it cannot start a link."""
    line = one_line(text, 2000).replace(REDACTED, "\0")  # `one_line` leaves no NUL of its own.
    line = _PUNCTUATION.sub(r"\\\g<0>", line)
    line = re.sub("\0(?=[(\\[:])", r"\\[REDACTED\\]", line)
    return line.replace("\0", REDACTED)


def _fenced(text: str, language: str = "text") -> str:
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _is_harmless(text: str) -> bool:
    """Whether Markdown has no HTML, image or unsafe link, and leaves no block open at its end."""
    if _LIKE_OUR_HEADING.search(text) or len(text) > 100_000:
        return False
    try:
        tokens: Any = _parse_markdown(f"{text}\n\n{_END_MARKER}")
    except RecursionError:
        return False
    if tokens[-1].get("children") != [{"type": "text", "raw": _END_MARKER}]:
        return False
    while tokens:
        token = tokens.pop()
        url = token.get("attrs", {}).get("url", "").lower()
        is_unsafe_link = ":" in url and not url.startswith(("http:", "https:", "mailto:"))
        if token["type"] in ("block_html", "inline_html", "image") or is_unsafe_link:
            return False
        tokens += token.get("children", ())
    return True
