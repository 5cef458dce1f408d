"""Reads the texts that are sent to models from the files in `prompts/`."""

import re
from functools import cache
from pathlib import Path
from string import Template

from fieldterm.files import read_text

_FOLDER = Path(__file__).with_name("prompts")


def prompt_file(name: str) -> str:
    return read_text(_FOLDER / name)


def is_prompt_file(name: str) -> bool:
    return name in _file_names()


@cache
def _file_names() -> frozenset[str]:
    return frozenset(path.name for path in _FOLDER.iterdir())


def prompt(name: str, /, **values: object) -> str:
    """Return the section `## name` of phrases.md, with its `$variables` filled in."""
    return prompt_from("phrases.md", name, **values)


def prompt_from(file: str, name: str, /, **values: object) -> str:
    return Template(_phrases(file)[name]).substitute(values)


@cache
def _phrases(file: str) -> dict[str, str]:
    _, *pieces = re.split(r"^## (\w+)\n", prompt_file(file), flags=re.MULTILINE)
    names, texts = pieces[::2], pieces[1::2]
    return {name: text.strip() for name, text in zip(names, texts, strict=True)}
