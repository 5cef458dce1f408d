"""What an editor shows inside a tool call: diffs, and text."""

import re
from pathlib import Path

from acp import schema

from fieldterm.blobs import read_blob
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.files import decode_bytes

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)


def code_block(text: str, language: str = "") -> str:
    """Return Markdown in which the text stays text, whatever it holds."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}\n"


def text_content(markdown: str) -> Content:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))


def hunk_contents(diff: Diff, root: Path) -> list[Content]:
    """Show each hunk with the lines around it. A box is not a file that an editor could open."""
    if diff.is_box:
        return [text_content(code_block(f"--- box {diff.path}\n{diff.text}", "diff"))]
    contents: list[Content] = []
    for hunk in diff.as_edit().hunks:
        old = "".join(f"{line[1:]}\n" for line in hunk.lines if line[:1] in " -")
        new = "".join(f"{line[1:]}\n" for line in hunk.lines if line[:1] in " +")
        before = None if diff.action == "create" else old
        contents.append(_diff(root / diff.path, before, new))
    return contents


def edit_contents(result: r.Result, document: Path) -> list[Content]:
    """Show each file whole, before and after, or else its hunks if a version was not kept."""
    root = Path(result.repo)
    contents: list[Content] = []
    shown = set()
    for edit in result.files:
        before, after = (_version(document, name) for name in (edit.before, edit.after))
        if before is not None and after is not None:
            old_text = before if edit.before else None
            contents.append(_diff(root / edit.path, old_text, after))
            shown.add(edit.path)
    for diff in result.diffs:
        if diff.is_box or diff.path not in shown:
            contents += hunk_contents(diff, root)
    return contents


def _diff(path: Path, old: str | None, new: str) -> Content:
    return schema.FileEditToolCallContent(path=str(path), old_text=old, new_text=new)


def _version(document: Path, name: str) -> str | None:
    data = read_blob(document, name) if name else b""
    return None if data is None else decode_bytes(data)[0]
