"""Diagrams and formulas in Markdown, and in the reader."""

import pytest

from fieldterm.chatlog.indexing import catch_up
from fieldterm.diagrams.worker import draw
from fieldterm.screens.widgets.markdown import markdown_lines
from tests.claude_logs import ClaudeLog
from tests.screens.driver import matches_snapshot
from tests.screens.widgets.test_markdown import THEME

REPLY = r"""The height is \(h_0 + a \cos \omega t\), and a chart costs $5 or $10.

```mermaid
graph LR
  Moon -->|pulls| Sea --> Gauge{Over 4 m?} --> Warning
```

$$
\bar{h} = \frac{1}{n} \sum_{i=1}^{n} h_i
$$

```mermaid
graph TD
  A[Ebb --> B
```"""


def shown(text, draw=draw):
    return "\n".join(line.plain.rstrip() for line in markdown_lines(text, 60, THEME, draw))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("```math\nx^2\n```", "  x²"),
        ("```Math\nx^2\n```\n", "  x²"),
        ("So:\n$$x^2$$\nthen", "So:\n\n  x²\n\nthen"),
        ("\\[\nx\n=\ny_1\n\\]", "  x = y₁"),
        ("- a\n  $$\n  x^2\n  $$", "• a\n    x²"),
        ("> \\[ x^2 \\]", "│   x²"),
        (r"If $x_1 * y_1$ is \( \alpha \), **$n$** wins", "If x₁*y₁ is α, n wins"),
        ("|a|\n|-|\n|$x^2$|", "a\n──\nx²"),
        (r"Keep $\tide_a b_c$", r"Keep $\tide_a b_c$"),
        ("```math\nx^2", "│ x^2"),
        ("```math\n\\tide\n```", "│ \\tide\n│ Not drawn: the command \\tide is not known."),
        (r"\(see **this**\) and `$x^2$`", "(see this) and $x^2$"),
        (r"\[1\]", "[1]"),
    ],
)
def test_formulas_are_drawn_in_each_notation(text, expected):
    assert shown(text) == expected


@pytest.mark.parametrize(
    "text",
    ["$5 or $10", "$5-$10", "$HOME/$USER", "$a$b", "${a}${b}", "$(a)$(b)", "5$ or 6$", "$1,$$"],
)
def test_prices_and_shell_variables_are_not_formulas(text):
    asked = []
    assert shown(text, asked.append) == text and asked == []


def test_a_drawing_cannot_carry_an_escape():
    text = shown('```mermaid\ngraph TD\nA["[red]a#27;[2J &#27;b"]\n```')
    assert "[red]" in text and "\x1b" not in text


def test_the_reader_draws_and_copies_the_source(snap_compare, archive, home):
    log = ClaudeLog()
    log.turn("How does the warning work?", REPLY)
    log.write(home)
    catch_up(archive)

    async def scene(app):
        await app.app.navigator.open_chat(log.name)
        await app.until(lambda: "never closed" in app.text and "h₀ + a cos" in app.text)
        await app.press("G", "y")
        assert "Moon ├" in app.text and "$5 or $10" in app.text
        assert "Moon -->|pulls| Sea" in app.app.clipboard
        await app.until(lambda: "Copied" in app.messages)
        app.app.clear_notifications()

    assert matches_snapshot(snap_compare, archive, scene, (80, 30))
