"""Turns lines of Python into comments, and back."""

import re

_COMMENT_MARK = re.compile(r"^(\s*)# ?")


def toggle_comments(lines: list[str]) -> list[str]:
    """Uncomment the lines if all are comments, and otherwise comment them. Blank ones stay."""
    code = [line for line in lines if line.strip()]
    if not code:
        return lines
    if all(_COMMENT_MARK.match(line) for line in code):
        return [_COMMENT_MARK.sub(r"\1", line) for line in lines]
    indent = min(len(line) - len(line.lstrip()) for line in code)
    return [f"{line[:indent]}# {line[indent:]}" if line.strip() else line for line in lines]
