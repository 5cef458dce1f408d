"""One skill, as its file describes it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldterm.agent.customization.front_matter import split_front_matter
from fieldterm.agent.project.checkout_files import TextFile
from fieldterm.agent.project.consent import has_consent
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError

SKILL_FILE = "SKILL.md"
MAX_DESCRIPTION_CHARS = 1024
COMMAND = re.compile(r"(?<![^\s(])!`(?P<command>[^`\n]+)`")
"""A shell command in a skill's body, which is replaced by its output."""
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
TOOL_RULE = re.compile(r"[^\s,()]+(?:\([^)]*\))?")
_GLOB = re.compile(r"(?:\{[^}]*\}|[^,])+")
_KNOWN_KEYS = frozenset([
    "name", "description", "when_to_use", "argument-hint", "paths", "context", "allowed-tools",
    "disallowed-tools", "disable-model-invocation", "user-invocable", "license", "compatibility",
    "metadata",
])  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Skill:
    name: str
    description: str
    body: str
    file: TextFile
    checkout: Path | None
    """The top of the checkout that brought it, or None if it is user-wide."""
    is_foreign: bool
    """It is in another program's folder."""
    argument_hint: str
    paths: tuple[str, ...]
    """If there are any, the model learns of it only once a matching file is touched."""
    allowed_tools: tuple[str, ...]
    disallowed_tools: tuple[str, ...]
    for_model: bool
    for_person: bool
    forks: bool
    notes: tuple[str, ...]
    """What was odd about the file, though not wrong."""

    @property
    def folder(self) -> Path:
        return self.file.path.parent

    @property
    def commands(self) -> list[str]:
        return COMMAND.findall(self.body)

    def lacks_consent(self) -> bool:
        """Whether it has commands or grants that the person has not trusted."""
        if self.checkout is None or not (self.commands or self.allowed_tools):
            return False
        return not has_consent(self.file)


def parse_skill(file: TextFile, checkout: Path | None, is_foreign: bool) -> Skill:
    """Raises FieldtermError, which names the file and the cause."""
    values, body = split_front_matter(file)
    keys = Keys(values, file.path)
    notes = [f"'{one_line(key, 40)}' is not used" for key in values if key not in _KNOWN_KEYS]

    name = file.path.parent.name if file.path.name == SKILL_FILE else file.path.stem
    given_name = keys.text("name")
    if NAME.fullmatch(given_name):
        name = given_name
    elif not NAME.fullmatch(name):
        raise FieldtermError(f"{file.path}: a skill's name is up to 64 letters, digits, - and _")
    elif given_name:
        notes.append("its `name` is not up to 64 letters, digits, - and _, so its path names it")

    first_line = body.strip().partition("\n")[0].lstrip("# ")
    description = f"{keys.text('description') or first_line} {keys.text('when_to_use')}".strip()
    if len(description) > MAX_DESCRIPTION_CHARS:
        notes.append(f"its description is cut to {MAX_DESCRIPTION_CHARS:,} characters")
    hint = values.get("argument-hint")
    return Skill(
        name=name,
        description=one_line(description, MAX_DESCRIPTION_CHARS),
        body=body.strip(),
        file=file,
        checkout=checkout,
        is_foreign=is_foreign,
        # YAML reads the usual `[file]` as a list.
        argument_hint=(
            f"[{', '.join(keys.items('argument-hint', _GLOB))}]"
            if isinstance(hint, list)
            else keys.text("argument-hint")
        ),
        paths=keys.items("paths", _GLOB),
        allowed_tools=keys.items("allowed-tools", TOOL_RULE),
        disallowed_tools=keys.items("disallowed-tools", TOOL_RULE),
        for_model=not keys.flag("disable-model-invocation", default=False),
        for_person=keys.flag("user-invocable", default=True),
        forks=keys.text("context") == "fork",
        notes=tuple(notes),
    )


@dataclass(frozen=True)
class Keys:
    values: dict[str, Any]
    path: Path

    def text(self, key: str) -> str:
        value = self.values.get(key, "")
        if not isinstance(value, str):
            raise FieldtermError(f"{self.path}: {key} must be text")
        return value.strip()

    def flag(self, key: str, default: bool) -> bool:
        value = self.text(key).lower()
        if value not in ("", "true", "false", "yes", "no"):
            raise FieldtermError(f"{self.path}: {key} must be true or false")
        return value in ("true", "yes") if value else default

    def items(self, key: str, item: re.Pattern[str]) -> tuple[str, ...]:
        """Read a YAML list, or one string in which `item` finds each."""
        value = self.values.get(key, [])
        if isinstance(value, str):
            value = item.findall(value)
        if not isinstance(value, list) or not all(isinstance(text, str) for text in value):
            raise FieldtermError(f"{self.path}: {key} must be text or a list of texts")
        return tuple(text.strip() for text in value if text.strip())
