"""Diagrams and formulas, through the process that draws them."""

import asyncio
from contextlib import contextmanager

from rich.cells import cell_len

from fieldterm.diagrams.drawer import Drawer
from fieldterm.diagrams.languages import languages
from fieldterm.diagrams.model import Source
from tests.fuzz.mutation import spoil_text

SOURCES = (
    *((language.name, language.example) for language in languages().values()),
    ("mermaid", "sequenceDiagram\n  A->>B: Tide?\n  loop Daily\n  B-->>A: Low\n  end"),
    ("mermaid", 'pie\n  "Ebb" : 3\n  "Flood" : 4'),
    ("math", r"\sum_{i=1}^n \begin{pmatrix} a & b \\ c & d \end{pmatrix}"),
)
WORDS = ("-->", "subgraph a\n", "end\n", "%%", "#27;", "&#27;", r"\frac", r"\left(", "^", "&")


@contextmanager
def diagrams(folder):
    drawer = Drawer()

    def attempt(random):
        language, text = random.choice(SOURCES)
        is_inline = language == "math" and random.random() < 0.5
        source = Source(language, spoil_text(random, text, WORDS), 80, is_inline)
        drawing = runner.run(drawer.draw(source))
        assert bool(drawing.lines) != bool(drawing.problem)
        assert "the process" not in drawing.problem
        assert is_inline or all(cell_len(line) <= source.width for line in drawing.lines)

    with asyncio.Runner() as runner:
        try:
            yield attempt
        finally:
            runner.run(drawer.close())
