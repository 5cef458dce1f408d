"""Making hunks from the ways in which tools describe a change."""

from fieldterm.chatlog.work.model import Hunk


def lines_of(text: str) -> list[str]:
    """Split text as git does, at line feeds only, and drop the line endings."""
    if not text:
        return []
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def whole_file_hunks(content: str) -> tuple[Hunk, ...]:
    lines = tuple(f"+{line}" for line in lines_of(content))
    return (Hunk(lines, 0, 1),) if lines else ()


def replacement_hunks(old: str, new: str) -> tuple[Hunk, ...]:
    """Return the shortest diff between two pieces of text, at an unknown place in their file."""
    from rapidfuzz.distance import LCSseq

    old_lines, new_lines = lines_of(old), lines_of(new)
    lines: list[str] = []
    old_at = new_at = 0
    for match in LCSseq.editops(old_lines, new_lines).as_matching_blocks():
        lines += [f"-{line}" for line in old_lines[old_at : match.a]]
        lines += [f"+{line}" for line in new_lines[new_at : match.b]]
        old_at, new_at = match.a + match.size, match.b + match.size
        lines += [f" {line}" for line in old_lines[match.a : old_at]]
    return (Hunk(tuple(lines)),) if old_lines != new_lines else ()
