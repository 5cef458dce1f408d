"""The dialogs that choose, write and change lenses.

Each function that writes returns the name of the saved lens, or None if nothing was saved. If it
also saved a lens over that lens, the name is a path such as `storyline#overview`.
"""

import re

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.views import address_range
from fieldterm.errors import FieldtermError
from fieldterm.lenses import drafts, edits
from fieldterm.lenses.checks import CheckReport
from fieldterm.lenses.jobs import draft_overview, is_model_written
from fieldterm.lenses.markup import LensBlock, write_lens
from fieldterm.lenses.names import checked_name
from fieldterm.lenses.requests import LensRequest
from fieldterm.lenses.story.levels import OVERVIEW
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.chat.block_editor import PLACEHOLDER, BlockEditor
from fieldterm.screens.dialogs import Choice, Picker, Prompt
from fieldterm.screens.external_programs import edit_in_editor
from fieldterm.screens.saved_state.model import BlockDraft

_DEFAULT_LENS_NAME = "notes"
_DRAFT_KINDS = [
    Choice("storyline", "storyline", "what was asked, and what came of it"),
    Choice("trouble", "trouble", "failures, and how they ended"),
    Choice("changes", "changes", "the files that were touched"),
    Choice("handover", "handover", "what the next agent needs to know"),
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


def require_own_archive(app: BaseApp) -> None:
    """Refuse to write a lens in the team's archive, before the user has typed anything for it."""
    if app.services.shown_team:
        raise FieldtermError(
            "The team's lenses can only be read. Write a lens in your own archive,"
            " and `fieldterm team push` sends it."
        )


async def lens_names(app: BaseApp, chat: Chat) -> list[str]:
    """Return the names of the lenses written over a chat."""
    entries = await app.run_in_thread(app.services.library.lenses, chat.info)
    return [entry.name for entry in entries]


async def choose_lens(app: BaseApp, chat: Chat) -> str | None:
    """Return the name of a lens over the chat, asking the user if there are several."""
    names = await lens_names(app, chat)
    if not names and app.services.shown_team:
        app.show_message("Nobody has pushed a lens over this.")
        return None
    if not names:
        draft_key = app.key_label("lens.draft", "d")
        write_key = app.key_label("lens.write", "w")
        app.show_message(
            f"This has no lens yet. Press {draft_key} to draft one, or {write_key} to write one."
        )
        return None
    if len(names) == 1:
        return names[0]
    return await app.push_screen_wait(Picker("Zoom out to", [Choice(name, name) for name in names]))


async def draft_offline(app: BaseApp, chat: Chat) -> str | None:
    """Draft a lens from the chat's own sentences, without a model."""
    library = app.services.library
    kind = await app.push_screen_wait(Picker(f"Draft a lens over {chat.info.name}", _DRAFT_KINDS))
    if kind is None:
        return None
    is_storyline = kind == "storyline"
    name = OVERVIEW if is_storyline and chat.info.source == "lens" else kind
    if name in await lens_names(app, chat):
        prompt = Prompt(f"There is a lens '{name}'. Keep the name to replace it", value=name)
        typed = await app.push_screen_wait(prompt)
        if typed is None:
            return None
        name = typed

    report = await app.run_in_thread(drafts.save_draft, library, chat, name, kind)
    if not report.ok:
        raise FieldtermError("\n".join(report.problems))
    if is_storyline and await app.run_in_thread(draft_overview, library, chat, name):
        return f"{name}#{OVERVIEW}"
    return name


async def draft_with_model(app: BaseApp, chat: Chat) -> str | None:
    """Ask for a brief, and have a model write a lens from it."""
    _warm_up(app)
    picker = Picker("Have a model write a lens", _BRIEFS, accepts_text=True)
    brief = await app.push_screen_wait(picker)
    if brief == "":
        prompt = Prompt("What should the lens be about?", "the decisions and why")
        brief = await app.push_screen_wait(prompt)
    if not brief:
        return None
    name = _unused_name(_name_for_brief(brief), await lens_names(app, chat))
    return await _run_job(app, LensRequest("draft", chat.info.id, name, brief), use_model=True)


async def refine(app: BaseApp, chat: Chat, name: str) -> str | None:
    """Ask how a lens should change, and have a model change it."""
    _warm_up(app)
    prompt = Prompt(f"How should '{name}' change?", "shorter, and name the files")
    change = await app.push_screen_wait(prompt)
    if not change:
        return None
    return await _run_job(app, LensRequest("refine", chat.info.id, name, change), use_model=True)


async def update(app: BaseApp, chat: Chat, name: str) -> str | None:
    """Extend a lens to cover what is new in its chat."""
    lens = await app.run_in_thread(app.services.library.read, chat, name)
    use_model = is_model_written(lens) and bool(app.services.settings.model)
    if await _run_job(app, LensRequest("update", chat.info.id, name), use_model):
        return name
    return None


async def add_block(app: BaseApp, chat: Chat, cited: list[Block], draft: BlockDraft) -> str | None:
    """Let the user write a lens block that cites the blocks `cited`."""

    def save(draft: BlockDraft) -> CheckReport:
        if not draft.text.strip():
            raise FieldtermError("Write something first.")
        block = LensBlock("summary", draft.text, (address_range(cited),))
        return app.services.library.add_block(chat, draft.lens, block)

    if not draft.lens:
        names = await lens_names(app, chat)
        draft.lens = names[0] if names else _DEFAULT_LENS_NAME
    title = f"New lens block over {format_count(len(cited), 'block')}"
    report = await app.push_screen_wait(BlockEditor(title, draft, save, can_choose_lens=True))
    if report is None:
        return None
    draft.text = ""
    _announce_saved(app, draft.lens, report)
    return draft.lens


async def change_block(app: BaseApp, chat: Chat, name: str, block: LensBlock) -> str | None:
    """Let the user change or remove one block of a lens."""
    library = app.services.library

    def save(draft: BlockDraft) -> CheckReport:
        try:
            return edits.save_block(library, chat, name, block, draft.text)
        except edits.EditConflictError as error:
            if not draft.text.strip():
                raise
            edit_key = app.key_label("lens.edit", "e")
            hint = f"Your text is kept. Close this, and press {edit_key} to edit the lens with it."
            raise FieldtermError(f"{error}\n{hint}") from None

    saved_lens = await app.run_in_thread(library.read, chat, name)
    if block not in saved_lens.blocks:
        app.show_message(
            f"That block has changed on disk. This is '{name}' as it is now.", "warning"
        )
        return name  # The screen then reloads the lens.
    title = "Change the block (empty text removes it)"
    editor = BlockEditor(title, BlockDraft(name, block.text), save, can_choose_lens=False)
    report = await app.push_screen_wait(editor)
    if report is None:
        return None
    _announce_saved(app, name, report)
    return name


async def edit_markup(
    app: BaseApp, chat: Chat, name: str | None, selection: list[Block]
) -> str | None:
    """Edit a whole lens in $EDITOR. A new lens starts with a block that cites `selection`."""
    library = app.services.library
    name = name or await _choose_lens_to_edit(app, chat)
    if not name:
        return None
    saved = await app.run_in_thread(edits.saved_markup, library, chat, checked_name(name))
    sources = (address_range(selection),) if selection else ()
    template = write_lens([LensBlock("summary", PLACEHOLDER, sources)])
    while True:
        original = saved or template
        unsaved = await app.run_in_thread(edits.unsaved_markup, library, chat, name)
        edited = edit_in_editor(app, unsaved or original, f"{name}.md")
        if edited == original:
            return None
        try:
            report = await app.run_in_thread(edits.save_markup, library, chat, name, saved, edited)
        except edits.EditConflictError as error:
            problems = [f"{error} Your text now has those changes too; check it and save again."]
            saved = await app.run_in_thread(edits.saved_markup, library, chat, name)
        else:
            if report.ok:
                _announce_saved(app, name, report)
                return name
            problems = report.problems
        if not await _ask_to_edit_again(app, problems):
            return None


async def _choose_lens_to_edit(app: BaseApp, chat: Chat) -> str | None:
    if names := await lens_names(app, chat):
        choices = [*(Choice(name, name) for name in names), Choice("", "A new lens")]
        chosen = await app.push_screen_wait(Picker("Edit which lens?", choices))
        if chosen != "":
            return chosen
    return await app.push_screen_wait(Prompt("Name the lens", value=_DEFAULT_LENS_NAME))


async def _ask_to_edit_again(app: BaseApp, problems: list[str]) -> bool:
    choices = [
        Choice(True, "Edit it again"),
        Choice(False, "Leave it for now", "your text and the saved lens are both kept"),
    ]
    picker = Picker(f"Not saved: {format_count(len(problems), 'problem')}", choices, problems)
    return bool(await app.push_screen_wait(picker))


def _warm_up(app: BaseApp) -> None:
    if app.services.settings.model:
        app.start_worker(app, app.services.engine.warm_up)


async def _run_job(app: BaseApp, request: LensRequest, use_model: bool) -> str | None:
    from fieldterm.screens.agent.jobs import run_lens_job

    result = await run_lens_job(app, request, use_model)
    return result.top.removeprefix(f"{request.chat}#") if result else None


def _name_for_brief(brief: str) -> str:
    """Return the label of a preset brief, or else a name made of the brief's first long words."""
    for preset in _BRIEFS:
        if preset.value == brief:
            return preset.label
    words = re.findall("[a-z0-9]{4,20}", brief.lower())
    return "-".join(words[:2]) or "brief"


def _unused_name(name: str, taken: list[str]) -> str:
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name}-{number}"
    return candidate


def _announce_saved(app: BaseApp, name: str, report: CheckReport) -> None:
    if report.ungrounded:
        details = one_line(", ".join(detail.text for detail in report.ungrounded), 200)
        app.show_message(f"Saved '{name}'. Not in the cited text: {details}", "warning")
    else:
        app.show_message(f"Saved '{name}'.")
