"""Reads the texts that are sent to models from the files in `prompts/`.

The settings can replace a file, or a section of one. A faulty replacement is passed over.
"""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from string import Template

from fieldterm.agent.prompt_replacements import replaced_prompts, replacement_text
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import read_text

_FOLDER = Path(__file__).with_name("prompts")


def prompt_file(name: str) -> str:
    return _replaced(name.removesuffix(".md"), read_text(_FOLDER / name))


def is_prompt_file(name: str) -> bool:
    return name in _file_names()


@cache
def _file_names() -> frozenset[str]:
    return frozenset(path.name for path in _FOLDER.iterdir())


def prompt(name: str, /, **values: object) -> str:
    """Return the section `## name` of phrases.md, with its `$variables` filled in."""
    return prompt_from("phrases.md", name, **values)


def prompt_from(file: str, name: str, /, **values: object) -> str:
    ours = _phrases(file)[name]
    text = _replaced(f"{file.removesuffix('.md')}.{name}", ours)
    if text == ours:
        return Template(ours).substitute(values)
    return Template(text.strip()).safe_substitute(values)  # A person's `$5` is no variable.


def replacement_problems() -> list[str]:
    """Say why any of the settings' prompts are not used."""
    problems = []
    for name in replaced_prompts():
        try:
            _replacement(name, _our_text(name))
        except (FieldtermError, OSError) as error:
            problems.append(f"The setting prompts.{name} is not used: {describe(error)}")
    return problems


def _replaced(name: str, ours: str) -> str:
    if name in replaced_prompts():
        with suppress(FieldtermError, OSError):
            return _replacement(name, ours)
    return ours


def _replacement(name: str, ours: str) -> str:
    text = replacement_text(replaced_prompts().get(name, ours))
    fields = re.findall(r"\{(\w+)\}", ours)
    if fields and "." not in name:  # Whoever asked for this file will call `format` on it.
        try:
            text.format_map(dict.fromkeys(fields, ""))
        except (LookupError, ValueError, AttributeError, TypeError):
            known = ", ".join(f"{{{field}}}" for field in fields)
            raise FieldtermError(f"it may use {known}, and must double any other brace") from None
    return text


def _our_text(name: str) -> str:
    stem, _, section = name.partition(".")
    file = f"{stem}.md"
    if not is_prompt_file(file):
        known = ", ".join(sorted(each.removesuffix(".md") for each in _file_names()))
        raise FieldtermError(f"the prompts are {known}")
    sections = _phrases(file)
    if section in sections:
        return sections[section]
    if sections:
        raise FieldtermError(f"name one of its sections: {', '.join(sections)}")
    if section:
        raise FieldtermError(f"{stem} has no sections")
    return read_text(_FOLDER / file)


@cache
def _phrases(file: str) -> dict[str, str]:
    _, *pieces = re.split(r"^## ([a-z]\w*)\n", read_text(_FOLDER / file), flags=re.MULTILINE)
    names, texts = pieces[::2], pieces[1::2]
    return {name: text.strip() for name, text in zip(names, texts, strict=True)}
