"""Keeping what only the second copy of a result says: where an edit fell, and what it replaced."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.claude_code.records import Record
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text
from fieldterm.chatlog.sources.work.details import (
    FileDiff,
    record_diffs,
    record_exit_status,
    record_sites,
)
from fieldterm.chatlog.sources.work.hunks import MARKS, find_sites, lines_of
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.chatlog.work.model import Hunk


class _Result(Struct, rename="camel", gc=False):
    original_file: str | None = None
    structured_patch: Raw = Raw(b"[]")
    user_modified: bool | None = None
    return_code_interpretation: str | None = None


_RESULT = msgspec.json.Decoder(_Result)


def add_details(block: Block, record: Record) -> None:
    tool = block.tool
    if tool is None or tool.failed or tool.name not in ("Edit", "MultiEdit", "Write", "Bash"):
        return
    if tool.name == "Bash" and b'"returnCodeInterpretation"' not in bytes(record.tool_use_result):
        return  # Few results have it, and looking is quicker than decoding.
    try:
        result = _RESULT.decode(record.tool_use_result)
        if tool.name != "Bash":
            _add_edit_details(block, result)
        elif result.return_code_interpretation:
            record_exit_status(tool, 1)  # It is no failure for `grep` to find nothing.
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return  # The call's own text still says most of what it did.


def _add_edit_details(block: Block, result: _Result) -> None:
    assert block.tool
    arguments, _ = split_tool_text(block)
    original = result.original_file or ""
    old, new = as_text(arguments.get("old_string")), as_text(arguments.get("new_string"))
    # A deletion can also take the line ending that follows it, which only the patch shows.
    if new and not result.user_modified:
        sites = list(find_sites(original, old, replace_all=arguments.get("replace_all") is True))
        if sites:
            record_sites(block.tool, sites)
            return
    patch = as_list(msgspec.json.decode(result.structured_patch))
    if patch and (old or "old_string" not in arguments):
        texts = [original, old, new, as_text(arguments.get("content"))]
        for edit in as_list(arguments.get("edits")):
            texts += map(as_text, as_dict(edit).values())
        tabbed_lines = _tabbed_lines(texts)
        hunks = [_hunk(item, tabbed_lines) for item in patch]
        record_diffs(block.tool, [FileDiff(tuple(hunk for hunk in hunks if hunk.lines))])


def _tabbed_lines(texts: list[str]) -> dict[str, str]:
    """Return each line that starts with tabs, by its form in a patch, where a tab is two spaces."""
    lines = {}
    for text in texts:
        for line in lines_of(text) if "\t" in text else ():
            if line.startswith("\t"):
                rest = line.lstrip("\t")
                lines["  " * (len(line) - len(rest)) + rest] = line
    return lines


def _hunk(item: Any, tabbed_lines: dict[str, str]) -> Hunk:
    fields = as_dict(item)
    lines = [line for line in map(as_text, as_list(fields.get("lines"))) if line.startswith(MARKS)]
    restored = tuple(line[0] + tabbed_lines.get(line[1:], line[1:]) for line in lines)
    return Hunk(restored, as_count(fields.get("oldStart")), as_count(fields.get("newStart")))
