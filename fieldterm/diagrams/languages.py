"""The table of the languages that can be drawn, and what the agent is told about them."""

import re
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text


class Language(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    renderer: str
    advice: str
    example: str


class _Table(Struct, forbid_unknown_fields=True):
    languages: list[Language]


@cache
def languages() -> dict[str, Language]:
    return parse_languages(read_text(Path(__file__).with_name("languages.toml")))


def parse_languages(text: str) -> dict[str, Language]:
    try:
        table = msgspec.toml.decode(text, type=_Table)
    except msgspec.DecodeError as error:
        raise FieldtermError(f"The table of drawn languages is invalid: {error}") from None
    by_name: dict[str, Language] = {}
    for language in table.languages:
        if not re.fullmatch(r"[a-z][a-z0-9-]*", language.name):
            raise FieldtermError(f"The language name '{language.name}' is not a lower-case word.")
        if language.name in by_name:
            raise FieldtermError(f"The language '{language.name}' is listed twice.")
        for field, value in msgspec.structs.asdict(language).items():
            if not value.strip():
                raise FieldtermError(f"The language '{language.name}' has a blank {field}.")
        by_name[language.name] = language
    return by_name


def language_names() -> str:
    return " and ".join(f"`{name}`" for name in languages())


def syntax_guide() -> str:
    """Return the advice for each language, with its example."""
    return "\n\n".join(
        f"{language.name}: {language.advice}\n```{language.name}\n{language.example}\n```"
        for language in languages().values()
    )
