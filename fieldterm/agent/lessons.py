"""Reads the document's lessons file. Its comments are for people and `eval distil`, not models."""

import re
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text

LESSONS_FILE = "LESSONS.md"
VERSION = 1
_VERSION = re.compile(r"<!-- fieldterm lessons, version (\d+)")
_COMMENT = re.compile(r" *<!--.*?-->", re.DOTALL)


def read_lessons(path: Path) -> str:
    text = read_text(path)
    match = _VERSION.search(text)
    if match and int(match[1]) > VERSION:
        raise FieldtermError(f"{path} has version {match[1]}; this fieldterm reads {VERSION}")
    return text


def strip_comments(text: str) -> str:
    return _COMMENT.sub("", text).strip()
