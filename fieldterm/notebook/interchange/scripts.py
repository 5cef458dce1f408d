"""Reads and writes Python scripts whose cells begin with `# %%`, as many editors know them."""

import json
import re
from contextlib import suppress

import msgspec

from fieldterm.notebook.interchange.cells import Cell, comment_out, lines_inside_strings, parse

_MARKER = re.compile(r"# ?%%(?:\s+(?P<title>.*))?$")
_PARENTS = re.compile(r"(?:^|\s)parents=(\[(?:\"(?:[^\"\\]|\\.)*\"|[,\s])*\])$")
_MARKDOWN = re.compile(r"\s*\[(?:markdown|md)\]$")
_MAGIC = re.compile(r"[%!?]|[\w.]+\?+\s*$")


def read_script(text: str, name: str) -> list[Cell]:
    """Split a script into cells. Whatever is above the first marker is a cell called `name`."""
    protected = lines_inside_strings(text)
    sections: list[tuple[Cell, list[str]]] = [(Cell("", name=name), [])]
    for number, line in enumerate(text.split("\n"), 1):
        marker = _MARKER.match(line)
        if marker and number not in protected:
            sections.append((_cell_with_title(marker["title"] or ""), []))
        else:
            sections[-1][1].append(line)
    for cell, lines in sections:
        if cell.is_markdown:
            lines = [line.removeprefix("#").removeprefix(" ") for line in lines]
        cell.source = "\n".join(lines).strip("\n")
    preamble, *cells = (cell for cell, _ in sections)
    return [preamble, *cells] if preamble.source.strip() else cells


def _cell_with_title(title: str) -> Cell:
    title = title.strip()
    cell = Cell("")
    if parents := _PARENTS.search(title):
        with suppress(msgspec.DecodeError):  # It is then only a part of the title.
            cell.parents = msgspec.json.decode(parents[1], type=list[str])
            title = title[: parents.start()]
    cell.name, markers = _MARKDOWN.subn("", title)
    cell.is_markdown = markers > 0
    return cell


def write_script(cells: list[Cell]) -> str:
    """A cell's parents are written only if they are not simply the cell above."""
    sections = []
    above: list[str] = []
    for cell in cells:
        marker = f"# %% {cell.name}"
        if cell.is_markdown:
            marker += " [markdown]"
        if cell.parents != above:
            marker += f" parents={json.dumps(cell.parents, ensure_ascii=False)}"
        sections.append(f"{marker}\n{_body(cell)}\n")
        above = [cell.name]
    return "\n".join(sections)


def _body(cell: Cell) -> str:
    body = cell.source.strip("\n")
    if cell.is_markdown:
        body = "\n".join(f"# {line}" if line else "#" for line in body.split("\n"))
    elif parse(body) is None:
        body = comment_out(body, _MAGIC)
    return comment_out(body, _MARKER)  # A marker inside a box would split it in two.
