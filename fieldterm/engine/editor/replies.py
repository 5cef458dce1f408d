"""Puts code into a model's prompt, and takes code out of its reply."""

import glob
import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from markdown_it import MarkdownIt

from fieldterm.chatlog.redaction.values import MARK, REDACTED
from fieldterm.errors import FieldtermError
from fieldterm.notebook.kernel.magic_syntax import parse_box

REDACTION_MARK = re.compile(f"{re.escape(REDACTED)}|{MARK.pattern}")
_PYTHON_LANGUAGES = ("python", "python3", "py", "ipython")


class CodeBlock(NamedTuple):
    code: str
    language: str
    start: int
    """The index of its opening fence among the reply's lines."""
    stop: int
    is_closed: bool


def fenced(code: str, language: str = "python") -> str:
    """Wrap code in a fence that is longer than any run of backticks in it."""
    longest = max(map(len, re.findall("`+", code)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{code.removesuffix(chr(10))}\n{fence}"


def python_blocks(reply: str) -> list[CodeBlock]:
    """Return the blocks that are marked as Python or, if there are none, the unmarked ones."""
    blocks = []
    for token in MarkdownIt("commonmark").parse(f"{reply}\n"):
        if token.type == "fence" and token.map:
            start, stop = token.map
            is_closed = token.content.count("\n") == stop - start - 2
            language = token.info.strip().lower().partition(" ")[0]
            blocks.append(CodeBlock(token.content, language, start, stop, is_closed))
    marked = [block for block in blocks if block.language in _PYTHON_LANGUAGES]
    return marked or [block for block in blocks if not block.language]


def split_reply(reply: str, old_code: str) -> tuple[str, str]:
    """Return a box's new code and the remarks. With no code in the reply, the old code stays."""
    blocks = python_blocks(reply)
    if not blocks:
        return old_code, reply.strip()
    if not blocks[-1].is_closed:
        raise FieldtermError("The reply ended in the middle of its code, so nothing is proposed.")
    # A shorter block is a quotation, or an example of use.
    block = max(reversed(blocks), key=lambda block: len(block.code))
    lines = reply.split("\n")
    remarks = "\n".join([*lines[: block.start], *lines[block.stop :]]).strip()
    code = block.code if old_code.endswith("\n") else block.code.removesuffix("\n")
    return _restore_secrets(code, old_code), re.sub(r"\n{3,}", "\n\n", remarks)


def syntax_error(code: str) -> str:
    """Say why a box's code does not parse, or return ""."""
    try:
        parse_box(code, "<proposal>")
    except SyntaxError as error:
        return f"Line {error.lineno or 1} does not parse: {error.msg}"
    except (ValueError, RecursionError, MemoryError):
        return "The code does not parse."
    return ""


def _restore_secrets(code: str, old_code: str) -> str:
    """Put back the lines in which the model was shown a mark in place of a secret."""
    old_lines = set(old_code.split("\n"))
    lines = []
    for line in code.split("\n"):
        if not REDACTION_MARK.search(line) or line in old_lines:
            lines.append(line)
            continue
        text = line.lstrip()
        pattern = "*".join(map(glob.escape, REDACTION_MARK.split(text)))
        originals = {old.lstrip() for old in old_lines if fnmatchcase(old.lstrip(), pattern)}
        if len(originals) != 1:
            raise FieldtermError(
                "The new code would erase a secret that was hidden from the model, so nothing is"
                " proposed. Move the secret to another box, and ask again."
            )
        lines.append(line.removesuffix(text) + originals.pop())
    return "\n".join(lines)
