"""Choosing a title for a chat whose source gives none."""

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import one_line

MAX_TITLE_CHARS = 80
# How good a title a block would make.
_NO_TITLE, _REPLY_TITLE, _COMMAND_TITLE, _REQUEST_TITLE = range(4)


class TitleFinder:
    """Is given a chat's blocks in order, and keeps the best title so far in `title`."""

    def __init__(self) -> None:
        self.title = ""
        self._rank = _NO_TITLE

    def add(self, block: Block) -> None:
        if self._rank < _REQUEST_TITLE and _title_rank(block) > self._rank:
            self._rank = _title_rank(block)
            self.title = one_line(block.text, MAX_TITLE_CHARS)


def _title_rank(block: Block) -> int:
    if block.kind not in ("user", "reply") or not block.body.strip():
        return _NO_TITLE
    if block.kind == "reply":
        return _REPLY_TITLE
    first_word = block.body[:200].strip().partition(" ")[0]
    is_path = "/" in first_word[1:]
    if first_word.startswith(("/", "!")) and not is_path:
        return _COMMAND_TITLE
    return _REQUEST_TITLE
