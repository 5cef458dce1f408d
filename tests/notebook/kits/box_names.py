"""Runs a kit's boxes in the test's own process, to test their logic without a kernel."""

from types import SimpleNamespace
from unittest.mock import MagicMock

from fieldterm.notebook.kits.kit import SHIPPED_FOLDER


def run_boxes(kit, *files):
    """Return the names that the boxes define. Tools stay plain functions, and hooks are dropped."""
    names = {
        "ai_tool": lambda **options: lambda function: function,
        "agent_extension": MagicMock(),
        "display": MagicMock(),
        "tool_pictures": MagicMock(),
        "asset": lambda name: SHIPPED_FOLDER / kit / "files" / name,
    }
    for file in files:
        path = SHIPPED_FOLDER / kit / "boxes" / f"{file}.py"
        exec(compile(path.read_text(), path, "exec"), names)
    return SimpleNamespace(**names)
