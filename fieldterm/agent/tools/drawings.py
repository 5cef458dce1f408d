"""The tool with which the agent learns what can be drawn, and tries a drawing before it replies."""

from dataclasses import replace

from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult, tool
from fieldterm.diagrams.drawer import Drawer
from fieldterm.diagrams.languages import language_names, languages, syntax_guide
from fieldterm.diagrams.model import Source
from fieldterm.errors import FieldtermError

_REPLY_WIDTH = 76
"""What an 80-column terminal leaves for a reply."""


async def check_drawing(context: ToolContext, language: str, source: str) -> ToolResult:
    """See a diagram or a formula as it would be drawn in your reply, or why it would not be."""
    if language not in languages():
        raise FieldtermError(f"'{language}' is not drawn. Only {language_names()} are.")
    drawer = Drawer()
    try:
        drawing = await drawer.draw(Source(language, source, _REPLY_WIDTH))
    finally:
        await drawer.close()
    if drawing.problem:
        raise FieldtermError(f"It would be shown as its source: {drawing.problem}.")
    return ToolResult({"drawing": "\n".join(drawing.lines)})


def drawing_tool() -> Tool:
    made = tool(check_drawing, "drawings", exposure="on_demand")
    return replace(made, description=f"{made.description}\n\n{syntax_guide()}")
