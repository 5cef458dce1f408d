"""The diff that a person sees before approving an edit to a box."""

from collections.abc import Callable
from functools import partial

from fieldterm.agent.tools.definition import JsonObject, Preview
from fieldterm.chatlog.sources.own.diffs import diff_between
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document

_Edit = Callable[[str, JsonObject], str | None]
"""Takes a box's code and a call's arguments. Returns the new code, or None for no box."""


def edit_previews(document: Document) -> dict[str, Callable[[JsonObject], Preview]]:
    """Return a preview for each tool that changes code, by the tool's name."""
    return {
        "new_box": _preview_new,
        "set_box": partial(_preview, document, lambda code, arguments: arguments["code"]),
        "patch_box": partial(_preview, document, _patched),
        "delete_box": partial(_preview, document, lambda code, arguments: None),
    }


def _preview_new(arguments: JsonObject) -> Preview:
    diff = diff_between(arguments["name"], None, arguments.get("code", ""), is_box=True)
    return Preview("", [diff])


def _patched(code: str, arguments: JsonObject) -> str:
    if code.count(arguments["old"]) != 1:
        raise FieldtermError("The text to replace does not occur exactly once.")
    return code.replace(arguments["old"], arguments["new"])


def _preview(document: Document, edit: _Edit, arguments: JsonObject) -> Preview:
    try:
        box = document.find(arguments["box"])
        code = document.code(box)
        return Preview("", [diff_between(box.name, code, edit(code, arguments), is_box=True)])
    except FieldtermError:  # The tool reports this itself, once it has read the disk again.
        return Preview("\n".join(f"{name}: {value}" for name, value in arguments.items()))
