"""The ways to write a lens from a screen. Each returns the lens's name once it is saved."""

import re
from typing import TYPE_CHECKING

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.views import address_range
from fieldterm.errors import FieldtermError
from fieldterm.lenses import drafts, edits
from fieldterm.lenses.checks import CheckReport
from fieldterm.lenses.jobs import OVERVIEW, draft_overview, is_model_written
from fieldterm.lenses.markup import LensBlock, write_lens
from fieldterm.lenses.names import checked_name
from fieldterm.lenses.requests import LensRequest
from fieldterm.screens import external_programs
from fieldterm.screens.dialogs import Choice, Picker, Prompt
from fieldterm.screens.lenses.block_editor import BlockDraft, BlockEditor

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

_KINDS = [
    Choice("storyline", "storyline", "what was asked, and what came of it"),
    Choice("trouble", "trouble", "failures, and how they ended"),
    Choice("changes", "changes", "the files that were touched"),
]
_BRIEFS = [
    Choice("", "A brief of your own…"),
    Choice("The decisions that were made, and why.", "decisions", "what was chosen, and why"),
    Choice("What went wrong, and how it was put right.", "lessons", "what went wrong"),
    Choice(
        "Where things stand: what is done, and what is left.",
        "handover",
        "what is done, what is left",
    ),
]
_PLACEHOLDER = "What happened here?"


async def lens_names(app: "FieldtermApp", chat: Chat) -> list[str]:
    return [entry.name for entry in await app.in_thread(app.library.lenses, chat.info)]


async def choose_lens(app: "FieldtermApp", chat: Chat) -> str | None:
    names = await lens_names(app, chat)
    if not names:
        draft, write = app.key_for("lens.draft", "d"), app.key_for("lens.write", "w")
        app.tell(f"No lens over this yet. {draft} drafts one; {write} writes a block by hand.")
    if len(names) < 2:
        return next(iter(names), None)
    return await app.push_screen_wait(Picker("Zoom out to", [Choice(n, n) for n in names]))


async def draft(app: "FieldtermApp", chat: Chat) -> str | None:
    """Returns what follows the chat's `#` in the name of the top lens."""
    kind = await app.push_screen_wait(Picker(f"Draft a lens over {chat.info.name}", _KINDS))
    if kind is None:
        return None
    is_story = kind == "storyline"
    name = OVERVIEW if is_story and chat.info.source == "lens" else kind
    if name in await lens_names(app, chat):
        prompt = Prompt(f"There is a lens '{name}'. Keep the name to replace it", value=name)
        if (typed := await app.push_screen_wait(prompt)) is None:
            return None
        name = typed
    report = await app.in_thread(drafts.save_draft, app.library, chat, name, kind)
    if not report.ok:
        raise FieldtermError("\n".join(report.problems))
    if is_story and await app.in_thread(draft_overview, app.library, chat, name):
        return f"{name}#{OVERVIEW}"
    return name


async def draft_from_brief(app: "FieldtermApp", chat: Chat) -> str | None:
    """Returns what follows the chat's `#` in the name of the top lens."""
    brief = await app.push_screen_wait(
        Picker("Have a model write a lens", _BRIEFS, takes_text=True)
    )
    if brief == "":
        brief = await app.push_screen_wait(Prompt("What should it tell?", "the decisions and why"))
    if not brief:
        return None
    words = re.findall("[a-z0-9]{4,20}", brief.lower())
    name = next((c.label for c in _BRIEFS if c.value == brief), "-".join(words[:2]) or "brief")
    taken = await lens_names(app, chat)
    name = next(
        n for n in (name, *(f"{name}-{k}" for k in range(2, len(taken) + 3))) if n not in taken
    )
    return await _ordered(app, LensRequest("draft", chat.info.id, name, brief), True)


async def refine(app: "FieldtermApp", chat: Chat, name: str) -> str | None:
    prompt = Prompt(f"How should '{name}' change?", "shorter, and name the files")
    change = await app.push_screen_wait(prompt)
    return change and await _ordered(app, LensRequest("refine", chat.info.id, name, change), True)


async def update(app: "FieldtermApp", chat: Chat, name: str) -> str | None:
    lens = await app.in_thread(app.library.read, chat, name)
    order = LensRequest("update", chat.info.id, name)
    return await _ordered(app, order, is_model_written(lens) and bool(app.settings.model)) and name


async def _ordered(app: "FieldtermApp", order: LensRequest, by_model: bool) -> str | None:
    from fieldterm.screens.agent.jobs import write_lens

    written = await write_lens(app, order, by_model)
    return written.top.removeprefix(f"{order.chat}#") if written else None


async def add_block(
    app: "FieldtermApp", chat: Chat, blocks: list[Block], text: BlockDraft
) -> str | None:
    def save(written: BlockDraft) -> CheckReport:
        if not written.text.strip():
            raise FieldtermError("Write something first.")
        block = LensBlock("summary", written.text, (address_range(blocks),))
        return app.library.add_block(chat, written.lens, block)

    if not text.lens:
        text.lens = next(iter(await lens_names(app, chat)), "notes")
    title = f"New lens block over {format_count(len(blocks), 'block')}"
    if report := await app.push_screen_wait(BlockEditor(title, text, save, named=False)):
        text.text = ""
        _tell_saved(app, text.lens, report)
        return text.lens
    return None


async def change_block(app: "FieldtermApp", chat: Chat, name: str, block: LensBlock) -> str | None:
    def save(written: BlockDraft) -> CheckReport:
        try:
            return edits.save_block(app.library, chat, name, block, written.text)
        except edits.EditConflictError as error:
            if not written.text.strip():
                raise
            edit = app.key_for("lens.edit", "e")
            hint = f"Your text is kept: close this, and {edit} opens the lens with it."
            raise FieldtermError(f"{error}\n{hint}") from None

    if block not in (await app.in_thread(app.library.read, chat, name)).blocks:
        app.tell(f"That block has changed on disk. This is '{name}' as it is now.", "warning")
        return name
    text = BlockDraft(name, block.text)
    editor = BlockEditor("Change the block (empty removes it)", text, save, named=True)
    if report := await app.push_screen_wait(editor):
        _tell_saved(app, name, report)
        return name
    return None


async def edit_outside(
    app: "FieldtermApp", chat: Chat, name: str | None, selection: list[Block]
) -> str | None:
    """The whole lens in $EDITOR. A new one starts with a block over the selection."""
    library, names = app.library, await lens_names(app, chat)
    if name is None and names:
        choices = [*(Choice(name, name) for name in names), Choice("", "A new lens")]
        if (name := await app.push_screen_wait(Picker("Edit which lens?", choices))) is None:
            return None
    if not (name := name or await app.push_screen_wait(Prompt("Name the lens", value="notes"))):
        return None
    opened = await app.in_thread(edits.saved_markup, library, chat, checked_name(name))
    sources = (address_range(selection),) if selection else ()
    template = write_lens([LensBlock("summary", _PLACEHOLDER, sources)])
    while True:
        unsaved = await app.in_thread(edits.unsaved_markup, library, chat, name)
        untouched = opened or template
        if (markup := external_programs.edit(app, unsaved or untouched, f"{name}.md")) == untouched:
            return None
        try:
            report = await app.in_thread(edits.save_markup, library, chat, name, opened, markup)
        except edits.EditConflictError as error:
            problems = [f"{error} Your text now has those changes too; check it and save again."]
            opened = await app.in_thread(edits.saved_markup, library, chat, name)
        else:
            if report.ok:
                _tell_saved(app, name, report)
                return name
            problems = report.problems
        if not await _wants_to_mend(app, problems):
            return None


async def _wants_to_mend(app: "FieldtermApp", problems: list[str]) -> bool:
    choices = [
        Choice(True, "Edit it again"),
        Choice(False, "Leave it for now", "your text and the saved lens are both kept"),
    ]
    picker = Picker(f"Not saved: {format_count(len(problems), 'problem')}", choices, problems)
    return bool(await app.push_screen_wait(picker))


def _tell_saved(app: "FieldtermApp", name: str, report: CheckReport) -> None:
    if details := [found.text for found in report.ungrounded]:
        listed = one_line(", ".join(details), 200)
        app.tell(f"Saved '{name}'. Not in the cited text: {listed}", "warning")
    else:
        app.tell(f"Saved '{name}'.")
