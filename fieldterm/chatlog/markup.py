"""Splitting the `<<you>>` markup that Field's transcripts and all lenses are written in."""

import json
import re
from dataclasses import dataclass

from fieldterm.text import clean_text

ROLES = ("you", "ai", "progress", "progress-open", "summary", "queued")
IMAGE_REFERENCE = re.compile(r"!\[([^\]\n]{0,2000}+)\]\(ai4img:([^\s)]{1,200}+)\)")
"""Its alt text and the name of its blob."""
_MARKER = re.compile(f"<<({'|'.join(ROLES)})>>")
_HEADER = re.compile(r"<<(source|at):([^\n]*)>>(?:\n|\Z)\s*")
_MODEL_KEYS = {"provider", "requestedModel", "responseModel"}


@dataclass(frozen=True, slots=True)
class MarkedBlock:
    role: str
    text: str
    sources: tuple[str, ...] = ()
    """The addresses and ranges that it cites."""
    model: str = ""


def split_markup(markup: str) -> list[MarkedBlock]:
    """Cut at every marker, wherever it stands. Empty pieces take no index."""
    markup = markup.replace("\r\n", "\n")
    default_model, markup = _peel_model(markup, "run-model")
    pieces = _MARKER.split(markup)
    blocks = [
        _marked_block(role, piece.strip(), default_model)
        for role, piece in zip(pieces[1::2], pieces[2::2], strict=True)
        if piece.strip()
    ]
    if not blocks and markup.strip():
        return [MarkedBlock("ai", markup.strip(), model=default_model)]
    return blocks


def _marked_block(role: str, text: str, default_model: str) -> MarkedBlock:
    model, text = _peel_model(text, "model") if role == "ai" else ("", text)
    text, sources, at = text.lstrip(), [], 0
    while header := _HEADER.match(text, at):
        if header[1] == "source":
            sources += [item.strip() for item in header[2].split(",") if item.strip()]
        at = header.end()
    if role == "ai" and not sources:
        model = model or default_model
    return MarkedBlock(role, text[at:], tuple(sources), model)


def _peel_model(text: str, header: str) -> tuple[str, str]:
    """The model that the first line names and the rest; a malformed line stays text."""
    opening = f"<<{header}:"
    if not text.startswith(opening):
        return "", text
    line, _, rest = text.partition("\n")
    try:
        fields = json.loads(line[len(opening) : -2]) if line.endswith(">>") else None
    except (ValueError, RecursionError):
        return "", text
    if not isinstance(fields, dict) or not {"provider", "requestedModel"} <= set(fields):
        return "", text
    if set(fields) - _MODEL_KEYS or not all(isinstance(v, str | None) for v in fields.values()):
        return "", text
    model = fields.get("responseModel") or fields["requestedModel"] or ""
    return clean_text(model), rest
