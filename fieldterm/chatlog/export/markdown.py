"""An excerpt as Markdown. What a viewer would run or fetch, or take for ours, is put in a fence."""

import re
from collections.abc import Iterator
from typing import Any

import mistune

from fieldterm.chatlog.dialogue import Dialogue, TodoList, dialogue_gist, dialogue_text
from fieldterm.chatlog.export.excerpt import Excerpt
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.dialogue import with_dialogues
from fieldterm.chatlog.text import display_text, escape_controls, one_line
from fieldterm.chatlog.views import block_label, image_label

_PROSE = ("user", "reply", "summary", "queued", "thinking")
_PARSE = mistune.create_markdown(renderer="ast")
_END = "end-of-block"
_LIKE_OUR_HEADING = re.compile(r"^ {0,3}#+ .*\.b\d+|^ {0,3}\[[^\]\n]+\]:", re.MULTILINE)
_PUNCTUATION = re.compile(r"[\\`*\[\]<>&#]")


def render_markdown(excerpt: Excerpt) -> str:
    info = excerpt.info
    parts = [f"# {_plain(info.title or info.name)}", _plain(f"{info.name} · {info.source}")]
    for number, (origin, nodes) in enumerate(excerpt.runs()):
        if number:
            where = f"after {_plain(origin.address)}" if origin else "from the start"
            parts.append(f"## Another branch, {where}")
        for block, dialogue in with_dialogues(nodes):
            parts += _block(block, dialogue, excerpt.sources.get(block.address, ()))
    return "\n\n".join(parts) + "\n"


def _block(block: Block, dialogue: Dialogue | None, sources: tuple[str, ...]) -> Iterator[str]:
    yield f"### {_plain(block_label(block, dialogue))} · {_plain(block.address)}"
    if isinstance(dialogue, TodoList):
        yield from _checklist(dialogue)
    elif dialogue:
        if text := escape_controls(dialogue_text(dialogue)):
            yield text if _is_harmless(text) else _fenced(text)
    elif text := display_text(block).strip("\n"):
        yield text if block.kind in _PROSE and _is_harmless(text) else _fenced(text)
    yield from (f"({_plain(image_label(image))})" for image in block.images)
    if sources:
        yield f"Sources: {_plain(', '.join(sources))}"


def _checklist(todos: TodoList) -> Iterator[str]:
    """A task list, in which Markdown has only two states. Mere progress is one line."""
    if todos.is_new:
        forms = {
            "pending": "- [ ] {}",
            "active": "- [ ] {} (in progress)",
            "done": "- [x] {}",
            "cancelled": "- [ ] {} (cancelled)",
        }
        yield "\n".join(forms[item.status].format(_plain(item.text)) for item in todos.items)
    elif gist := dialogue_gist(todos):
        yield f"In progress: {_plain(gist)}"


def _plain(words: str) -> str:
    escaped = _PUNCTUATION.sub(r"\\\g<0>", one_line(words, 2000).replace("[REDACTED]", "\0"))
    return re.sub("\0(?=[(\\[:])", r"\\[REDACTED\\]", escaped).replace("\0", "[REDACTED]")


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def _is_harmless(text: str) -> bool:
    """No HTML, picture or odd link, and nothing left open that would swallow what follows."""
    if _LIKE_OUR_HEADING.search(text) or len(text) > 100_000:
        return False
    try:
        tokens: Any = _PARSE(f"{text}\n\n{_END}")
    except RecursionError:
        return False
    if tokens[-1].get("children") != [{"type": "text", "raw": _END}]:
        return False
    while tokens:
        token = tokens.pop()
        address = token.get("attrs", {}).get("url", "").lower()
        is_odd_link = ":" in address and not address.startswith(("http:", "https:", "mailto:"))
        if token["type"] in ("block_html", "inline_html", "image") or is_odd_link:
            return False
        tokens += token.get("children", ())
    return True
