"""Gathers what a model is told besides the history: instructions, guides, notes and hooks' text."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fieldterm.agent.hooks import HookError, Hooks
from fieldterm.agent.lessons import LESSONS_FILE, read_lessons, strip_comments
from fieldterm.agent.notes import Notes
from fieldterm.agent.provenance import read_marks
from fieldterm.agent.templates import is_prompt_file, prompt, prompt_file, replacement_problems
from fieldterm.agent.tools.guides import AGENTS_FILE, guide_files
from fieldterm.agent.tools.instructions import unneeded_prompts, without_tools_off
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.agent.truncation import safe_cut
from fieldterm.chatlog.redaction import KnownSecrets, Redactor
from fieldterm.diagrams.languages import language_names
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import read_text

MAX_PART_CHARS = 40_000
Warn = Callable[[str], None]


class ContextPart(NamedTuple):
    name: str
    text: str
    stable: bool
    """A stable part leads the request, so providers can cache it. The rest go with the message."""
    from_archive: bool = False
    optional: bool = False
    """Without consent to send archive text, it is left out and nobody is asked."""


def instruction_parts(
    with_programs: bool, system_prompt: str | None, warn: Warn
) -> list[ContextPart]:
    for problem in replacement_problems():
        warn(problem)
    names = ["agent.md", "boxes.md", *(["programs.md"] if with_programs else [])]
    texts = {name: prompt_file(name).replace("$drawn", language_names()) for name in names}
    if system_prompt is not None:
        texts["agent.md"] = system_prompt
    return [ContextPart(name, text, stable=True) for name, text in texts.items()]


def document_parts(document: Path, environment: str, warn: Warn) -> list[ContextPart]:
    """Return the document's AGENTS.md and lessons, its description, and its list of guides."""
    parts = []
    guides = guide_files(document)
    for name, read in ((AGENTS_FILE, _agents_prompt), (LESSONS_FILE, _lessons_prompt)):
        if path := guides.pop(name, None):
            try:
                parts.append(ContextPart(name, read(path), stable=True))
            except (FieldtermError, OSError) as error:
                warn(f"{name} was left out: {describe(error)}")
    parts.append(ContextPart("boxes", environment, stable=False))
    if guides:
        text = prompt("guides", text=", ".join(guides))
        is_marked = not read_marks(document).guides.isdisjoint(guides)
        parts.append(
            ContextPart("guides", text, stable=False, from_archive=is_marked, optional=True)
        )
    return parts


def _agents_prompt(path: Path) -> str:
    return prompt("agents_file", text=read_text(path))


def _lessons_prompt(path: Path) -> str:
    lessons = strip_comments(read_lessons(path))
    return prompt("lessons", text=lessons) if lessons else ""


def note_parts(notes: Notes, from_archive: bool) -> list[ContextPart]:
    return [
        ContextPart(name, prompt(name, text=text), stable=False, from_archive=from_archive)
        for name, text in notes.as_text().items()
        if text
    ]


async def hook_parts(hooks: Hooks, warn: Warn) -> list[ContextPart]:
    parts = []
    for hook in hooks("context"):
        try:
            text = await hook.call()
        except HookError as error:
            warn(f"The context of {hook.name} was skipped: {error}")
            continue
        if text:
            part = ContextPart(
                hook.name,
                f"# {hook.name}\n{text}",
                stable=False,
                from_archive=hook.from_archive,
                optional=hook.optional,
            )
            parts.append(part)
    return parts


def fit_instructions(parts: list[ContextPart], tools: ToolSet) -> list[ContextPart]:
    not_needed = unneeded_prompts(tools)
    fitted = []
    for part in parts:
        if not is_prompt_file(part.name):
            fitted.append(part)
        elif part.name not in not_needed:
            fitted.append(part._replace(text=without_tools_off(part.text, tools)))
    return fitted


def clean_parts(parts: list[ContextPart], secrets: KnownSecrets, warn: Warn) -> list[ContextPart]:
    """Drop the empty parts, hide known secrets, and cut any part that is too long."""
    cleaned = []
    for part in parts:
        if not part.text:
            continue
        text = secrets.hide(part.text)
        if len(text) > MAX_PART_CHARS:
            warn(f"Only the first {MAX_PART_CHARS:,} characters of {part.name} are sent.")
            text = text[: safe_cut(Redactor(), text, MAX_PART_CHARS)]
        cleaned.append(part._replace(text=text.strip()))
    return cleaned


def join_parts(parts: list[ContextPart], stable: bool) -> str:
    return "\n\n".join(part.text for part in parts if part.stable == stable)
