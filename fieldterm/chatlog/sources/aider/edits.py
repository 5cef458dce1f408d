"""Finding a file's edits in a reply, in each of Aider's edit formats."""

import re
from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.work.search_replace import replacements_in
from fieldterm.chatlog.tool_text import add_result, call_block

_FENCE = re.compile(r"(`{3,})[^`]*|<(source|code|pre|codeblock|sourcecode)>")
_NAME_LINES = 3


class ReplyEdits:
    """The edits that one reply proposes."""

    def __init__(self, reply: str) -> None:
        self._lines = reply.split("\n")
        self._replacements = [*self._search_blocks(), *self._diff_hunks()]

    def applied_to(self, path: str, is_new: bool) -> Block:
        """Make the call for a file that Aider says it edited."""
        pairs = [(old, new) for name, old, new in self._replacements if _names(name, path)]
        if not pairs and len({name for name, _, _ in self._replacements}) == 1:
            pairs = [(old, new) for _, old, new in self._replacements]  # Aider mends a wrong name.
        if not pairs and (content := self._whole_file(path)) is not None:
            result = "Created new file" if is_new else "Applied"
            return _call("aider_write", {"path": path, "content": content}, result)
        return _replacing_call(path, pairs)

    def applied_despite(self, complaint: str) -> list[Block]:
        """Make the calls for the blocks that Aider's complaint about the others does not quote."""
        failed = {tuple(block.old.split()) for block in replacements_in(complaint.split("\n"))}
        pairs_by_path: dict[str, list[tuple[str, str]]] = {}
        for path, old, new in self._replacements:
            if path and tuple(old.split()) not in failed:
                pairs_by_path.setdefault(path, []).append((old, new))
        return [_replacing_call(path, pairs) for path, pairs in pairs_by_path.items()]

    def _search_blocks(self) -> Iterator[tuple[str, str, str]]:
        """A block's file is named just above it, or else is that of the block before."""
        path = ""
        for block in replacements_in(self._lines):
            above = self._lines[max(0, block.line - _NAME_LINES) : block.line]
            name = next((line for line in reversed(above) if not _FENCE.fullmatch(line)), "")
            name = _bare_name(name)
            if name and not name.endswith((" REPLACE", ".")) and re.search(r"[./]|^\S+$", name):
                path = name
            yield path, block.old, block.new

    def _diff_hunks(self) -> Iterator[tuple[str, str, str]]:
        """Aider's unified diffs have no line numbers, so each hunk is a replacement."""
        hunks: list[tuple[str, list[str]]] = []
        path = ""
        for previous, line in zip(["", *self._lines], self._lines, strict=False):
            if line.startswith("+++ ") and previous.startswith("--- "):
                if path:
                    hunks[-1][1].pop()  # The line before was this file's heading too.
                path = line[4:].strip()
                hunks.append((path, []))
            elif line.startswith("```"):
                path = ""
            elif path and line.startswith("@@"):
                hunks.append((path, []))
            elif path:
                hunks[-1][1].append(line)
        for path, lines in hunks:
            old = "".join(f"{line[1:]}\n" for line in lines if not line.startswith("+"))
            new = "".join(f"{line[1:]}\n" for line in lines if not line.startswith("-"))
            if old != new:
                yield path, old, new

    def _whole_file(self, path: str) -> str | None:
        for index, line in enumerate(self._lines[1:], 1):
            fence = _FENCE.fullmatch(line)
            if fence and _names(_bare_name(self._lines[index - 1]), path):
                closing = fence[1] or f"</{fence[2]}>"
                rest = self._lines[index + 1 :]
                content = rest[: rest.index(closing)] if closing in rest else rest
                return "".join(f"{line}\n" for line in content)
        return None


def failed_edit(path: str, reason: str) -> Block:
    block = _call("aider_edit", {"path": path}, reason)
    assert block.tool
    block.tool.failed, block.tool.changed = True, ()
    return block


def _replacing_call(path: str, pairs: list[tuple[str, str]]) -> Block:
    edits = [{"old": old, "new": new} for old, new in pairs]
    arguments = edits[0] if len(edits) == 1 else {"edits": edits}
    return _call("aider_edit", {"path": path, **arguments}, "Applied")


def _call(name: str, arguments: dict[str, Any], result: str) -> Block:
    block = call_block(name, "editing", arguments)
    assert block.tool
    block.tool.changed = (arguments["path"],)
    add_result(block, result)
    return block


def _bare_name(line: str) -> str:
    return line.strip().strip("#*`: ")


def _names(name: str, path: str) -> bool:
    """Whether a name in a reply means this path. Either may lack the other's leading folders."""
    name, path = ("/" + each.replace("\\", "/") for each in (name, path))
    return name.endswith(path) or path.endswith(name)
