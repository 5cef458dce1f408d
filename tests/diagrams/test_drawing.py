"""The table of languages, the two renderers, and the process that bounds them."""

import asyncio

import pytest
from rich.cells import cell_len

from fieldterm.agent.context import instruction_parts
from fieldterm.agent.tools.definition import ToolContext
from fieldterm.agent.tools.drawings import drawing_tool
from fieldterm.diagrams import drawer as drawer_module
from fieldterm.diagrams.drawer import Drawer
from fieldterm.diagrams.languages import languages, parse_languages
from fieldterm.diagrams.model import Source
from fieldterm.diagrams.worker import draw
from fieldterm.errors import FieldtermError

ROW = '[[languages]]\nname = "{}"\nrenderer = "a:b"\nadvice = "{}"\nexample = "x"\n'


@pytest.mark.parametrize("name", languages())
def test_each_example_draws_at_80_columns_and_is_offered(name):
    example = languages()[name].example
    drawing = draw(Source(name, example, 76))
    assert drawing.problem == "" and len(drawing.lines) > 2
    assert f"`{name}`" in instruction_parts(False, None, print)[0].text
    assert example in drawing_tool().description


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (ROW.format("Dot", "a"), "not a lower-case word"),
        (ROW.format("dot", "a") * 2, "listed twice"),
        (ROW.format("dot", " "), "blank advice"),
        ('[[languages]]\nname = "dot"', "missing required field"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    with pytest.raises(FieldtermError, match=message):
        parse_languages(table)


@pytest.mark.parametrize(
    "source",
    [
        "sequenceDiagram\nMoon->>Sea: pull",
        "stateDiagram-v2\n[*] --> Moon\nMoon --> Sea",
        "classDiagram\nMoon <|-- Sea",
        "erDiagram\nMoon ||--o{ Sea : pulls",
        "gantt\ndateFormat YYYY-MM-DD\nMoon :2024-01-01, 3d\nSea :2024-01-04, 2d",
        'pie\n"Moon" : 2\n"Sea" : 1',
        "mindmap\n  Moon\n    Sea",
        "timeline\n2020 : Moon\n2021 : Sea",
        'gitGraph\ncommit id: "Moon"\ncommit id: "Sea"',
        '\ufeffgraph TD\r\nA["Moon (full"] --> B[Sea] %% a [ comment\r\n',
    ],
)
def test_each_advised_type_of_diagram_is_drawn(source):
    drawing = draw(Source("mermaid", source, 76))
    assert "Moon" in "".join(drawing.lines) and "Sea" in "".join(drawing.lines), drawing.problem


def test_a_chain_that_is_too_wide_is_turned_upright():
    chain = "graph LR\n" + " --> ".join(f"N{n}[Measurement{n}]" for n in range(8))
    assert len(draw(Source("mermaid", chain, 200)).lines) == 3
    lines = draw(Source("mermaid", chain, 40)).lines
    assert max(map(cell_len, lines)) <= 40
    assert sum("Measurement" in line for line in lines) == 8


@pytest.mark.parametrize(
    ("language", "source", "problem"),
    [
        ("mermaid", "", "nothing in it"),
        ("mermaid", "tides\nA --> B", "Unknown diagram type 'tides'"),
        ("mermaid", "graph TD\nA[open --> B", "the [ on line 2 is never closed"),
        ("mermaid", "graph TD\nA -->|yes|\n", "leads nowhere"),
        ("mermaid", "sequenceDiagram\nA->>B: hi\nwhat now", "'what now'"),
        ("math", r"\frac{a", "could not be read"),
        ("math", r"\tide{x}", r"\tide is not known"),
        ("math", "+".join("x" * 30), "needs 117 columns, and has 76"),
        ("math", r"x \\" * 200, "over 300 lines"),
    ],
)
def test_what_cannot_be_drawn_says_why(language, source, problem):
    drawing = draw(Source(language, source, 76))
    assert drawing.lines == [] and problem in drawing.problem


def test_a_formula_is_laid_out_on_several_lines():
    drawing = draw(Source("math", r"\boxed{y = \frac{a+b}{2}}", 76))
    assert drawing.lines == ["   a+b", "y=╶───╴", "    2"]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (r"a^2 + b^2 \le c^2", "a² + b² ≤ c²"),
        (r"O(n \log n)", "O(n log n)"),
        (r"\frac{a+b}{2c}", "(a+b)/(2c)"),
        (r"\frac12 x", "(1/2)x"),
        (r"\frac{1}{\frac{a}{b}}", "1/(a/b)"),
        (r"\sqrt{x+1} = -y", "√(x+1) = -y"),
        (r"\sum_{i=1}^n x_i", "∑ᵢ₌₁ⁿxᵢ"),
        (r"x_b \in \mathbb{R}^{n \times d}", "x_b ∈ ℝ^(n×d)"),
        (r"P_{xy}", "P_(xy)"),
        (r"\sqrt{x}y", "√x y"),
        (r"\operatorname{tr} A", "tr A"),
    ],
)
def test_an_inline_formula_keeps_its_meaning_on_one_line(formula, expected):
    assert draw(Source("math", formula, 0, is_inline=True)).lines == [expected]


async def test_a_hostile_source_is_cut_short_and_the_next_is_drawn(monkeypatch):
    hurried = "from fieldterm.diagrams import worker as w; w.MAX_CPU_SECONDS = 0.3; w.main()"
    python = drawer_module.module_command("")[0]
    monkeypatch.setattr(drawer_module, "module_command", lambda name: [python, "-c", hurried])
    everyone = " & ".join(f"N{n}" for n in range(22))
    hostile = Source("mermaid", f"graph TD\n{everyone} --> {everyone}", 76)
    drawer = Drawer()
    try:
        assert "took over" in (await drawer.draw(hostile)).problem
        assert "8,000 characters" in (await drawer.draw(Source("math", "x" * 8001, 76))).problem
        assert (await drawer.draw(Source("math", "x^2", 76))).lines == ["x²"]
        abandoned = asyncio.create_task(drawer.draw(Source("math", "y^2", 76)))
        await asyncio.sleep(0)
        abandoned.cancel()
        assert (await drawer.draw(Source("math", "z^2 \ud800", 76))).lines == ["z²?"]
    finally:
        await drawer.close()


async def test_the_agent_can_try_a_drawing(tmp_path):
    context, run = ToolContext(folder=tmp_path, caller="test"), drawing_tool().run
    assert (await run(context, language="math", source="x_1")).data == {"drawing": "x₁"}
    with pytest.raises(FieldtermError, match="Only `mermaid` and `math`"):
        await run(context, language="dot", source="a -> b")
