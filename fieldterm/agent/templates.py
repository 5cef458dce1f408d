"""The instructions, in parts: the stable ones lead the request, so that providers can cache it."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from string import Template
from typing import NamedTuple

from fieldterm.agent.host import HookError, Host
from fieldterm.agent.lessons import LESSONS_FILE, read_lessons, strip_comments
from fieldterm.agent.notes import Notes
from fieldterm.agent.provenance import read_marks
from fieldterm.agent.tools.guides import STANDING_GUIDE, guide_files
from fieldterm.agent.truncation import safe_cut
from fieldterm.chatlog.redaction import Redactor
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import read_text

_PROMPTS = Path(__file__).with_name("prompts")
_LONGEST_PART = 40_000


class Part(NamedTuple):
    name: str
    text: str
    stable: bool
    from_archive: bool = False
    optional: bool = False
    """Without consent to send archive text it is left out, and nobody is asked."""


@cache
def _phrases() -> dict[str, str]:
    _, *pieces = re.split(r"^## (\w+)\n", read_text(_PROMPTS / "phrases.md"), flags=re.MULTILINE)
    return {name: text.strip() for name, text in zip(pieces[::2], pieces[1::2], strict=True)}


def instructions(file: str) -> str:
    return read_text(_PROMPTS / file)


def prompt(name: str, /, **values: object) -> str:
    """A section of prompts/phrases.md."""
    return Template(_phrases()[name]).substitute(values)


async def gather_parts(
    host: Host, chat: str, notes: Notes, notes_from_archive: bool, report: Callable[[str], None]
) -> list[Part]:
    """`report` hears of each part that had to be left out or cut."""
    parts = [Part(name, instructions(name), True) for name in ("agent.md", "programs.md")]
    guides = guide_files(host.folder)
    if status := guides.pop(STANDING_GUIDE, None):
        try:
            parts.append(Part(STANDING_GUIDE, prompt("standing", text=read_text(status)), True))
        except (FieldtermError, OSError) as error:
            report(f"{STANDING_GUIDE} was left out: {describe(error)}")
    if lessons := guides.pop(LESSONS_FILE, None):
        try:
            text = strip_comments(read_lessons(lessons))
            parts.append(Part(LESSONS_FILE, text and prompt("lessons", text=text), True))
        except (FieldtermError, OSError) as error:
            report(f"{LESSONS_FILE} was left out: {describe(error)}")
    parts.append(Part("boxes", host.surroundings(chat), False))
    if guides:
        from_archive = not read_marks(host.folder).guides.isdisjoint(guides)
        listed = prompt("guides", text=", ".join(guides))
        parts.append(Part("guides", listed, False, from_archive, optional=True))
    for name, text in notes.as_text().items():
        parts.append(Part(name, text and prompt(name, text=text), False, notes_from_archive))
    for hook in host.hooks("context"):
        try:
            if said := await hook.call():
                text = f"# {hook.name}\n{said}"
                parts.append(Part(hook.name, text, False, hook.from_archive, hook.optional))
        except HookError as error:
            report(f"The context of {hook.name} was skipped: {error}")
    sent = []
    for part in (part for part in parts if part.text):
        text = host.secrets.hide(part.text)
        if len(text) > _LONGEST_PART:
            report(f"Only the first {_LONGEST_PART:,} characters of {part.name} are sent.")
            text = text[: safe_cut(Redactor(), text, _LONGEST_PART)]
        sent.append(part._replace(text=text.strip()))
    return sent


def joined(parts: list[Part], stable: bool) -> str:
    return "\n\n".join(part.text for part in parts if part.stable == stable)
