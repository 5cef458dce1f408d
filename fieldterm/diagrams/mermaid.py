"""Draws a Mermaid diagram with box-drawing characters."""

import re
from functools import partial

import termaid
from termaid.utils import fit_to_width, max_line_width

from fieldterm.diagrams.model import DrawingError

_FLOWCHART = re.compile(r"^\s*(?:flowchart|graph)\b", re.MULTILINE)
_SIDEWAYS = re.compile(r"^(\s*(?:flowchart|graph|direction)[ \t]+)(?:LR|RL)\b", re.MULTILINE)
_QUOTE_OR_COMMENT = re.compile(r'"[^"]*"|%%.*')
_DANGLING_ARROW = re.compile(r"(?:-->|==>|\.->)\s*(?:\|[^|]*\|)?[\s;]*\Z")
_SPACING = {"gap": 3, "padding_x": 2}


def draw_diagram(source: str, width: int) -> list[str]:
    """A diagram that is too wide from left to right is tried from top to bottom."""
    _check_syntax(source)
    drawing = _fit(source, width)
    if max_line_width(drawing) > width and _SIDEWAYS.search(source):
        drawing = _fit(_SIDEWAYS.sub(r"\1TB", source), width)
    return drawing.split("\n")


def _fit(source: str, width: int) -> str:
    render = partial(termaid.render, source, gap=_SPACING["gap"], padding_x=_SPACING["padding_x"])
    measure = partial(termaid._layout_width, source)
    return str(fit_to_width(render, render(), width, measure=measure, **_SPACING))


def _check_syntax(source: str) -> None:
    """termaid leaves out what it cannot read, and half a diagram would mislead."""
    if problem := termaid.type_problem(source):
        raise DrawingError(problem.replace("termaid", "fieldterm").partition(". ")[0])
    if warnings := termaid._warnings(source):
        raise DrawingError(warnings[0])
    if not _FLOWCHART.search(source):
        return
    bare = _QUOTE_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), source)
    for opener, closer in ("[]", "{}", "()"):
        if bare.count(opener) > bare.count(closer):
            for number, line in enumerate(bare.split("\n"), 1):
                if line.count(opener) > line.count(closer):
                    raise DrawingError(f"the {opener} on line {number} is never closed")
    if _DANGLING_ARROW.search(bare):
        raise DrawingError("the last arrow leads nowhere")
