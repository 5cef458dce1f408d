"""Splitting the `<<you>>` markup that Field's transcripts and all lenses are written in."""

import json
import re
from dataclasses import dataclass

from fieldterm.text import clean_text

ROLES = ("you", "ai", "progress", "progress-open", "summary", "queued")
IMAGE_REFERENCE = re.compile(r"!\[([^\]\n]{0,2000}+)\]\(ai4img:([^\s)]{1,200}+)\)")
"""Matches a Markdown image, and captures its alt text and the name of its blob."""
_MARKER = re.compile(f"<<({'|'.join(ROLES)})>>")
_HEADER = re.compile(r"<<(source|at):([^\n]*)>>(?:\n|\Z)\s*")
_MODEL_KEYS = {"provider", "requestedModel", "responseModel"}


@dataclass(frozen=True, slots=True)
class MarkedBlock:
    """The text after one marker, with what its header lines say."""

    role: str
    text: str
    sources: tuple[str, ...] = ()
    """The addresses and ranges that it cites."""
    model: str = ""


def split_markup(markup: str) -> list[MarkedBlock]:
    """Split at every marker, even in mid-line. Empty pieces are dropped, and so get no index."""
    markup = markup.replace("\r\n", "\n")
    default_model, markup = _split_model_header(markup, "run-model")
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
    model = ""
    if role == "ai":
        model, text = _split_model_header(text, "model")
    text = text.lstrip()
    sources = []
    position = 0
    while header := _HEADER.match(text, position):
        if header[1] == "source":
            sources += [item.strip() for item in header[2].split(",") if item.strip()]
        position = header.end()
    if role == "ai" and not sources:
        model = model or default_model
    return MarkedBlock(role, text[position:], tuple(sources), model)


def _split_model_header(text: str, header: str) -> tuple[str, str]:
    """Return the model that the first line names, and the rest. A malformed line stays text."""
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
