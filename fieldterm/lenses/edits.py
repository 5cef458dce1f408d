"""Saving a person's edit to a lens that something else may have changed since they opened it."""

from collections.abc import Sequence

from fieldterm.chatlog.chat import Chat
from fieldterm.errors import FieldtermError, NotFoundError
from fieldterm.lenses.checks import CheckReport
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock, Splice, parse_lens, splice, splice_all


class EditConflictError(FieldtermError):
    """What was being edited has changed. The edit is kept as the lens's unsaved text."""


def saved_markup(library: Library, chat: Chat, name: str) -> str:
    """Empty if there is no such lens."""
    try:
        return library.read(chat, name).markup
    except NotFoundError:
        return ""


def unsaved_markup(library: Library, chat: Chat, name: str) -> str | None:
    """Text that was refused earlier, with the blocks of any later edit of the lens's file."""
    unsaved = library.unsaved(chat, name)
    if unsaved is not None and library.has_changed_since_unsaved(chat, name):
        return _merged(unsaved, [], library.read(chat, name).blocks)
    return unsaved


def save_block(
    library: Library, chat: Chat, name: str, opened: LensBlock, text: str
) -> CheckReport:
    """Give the block that was opened this text, wherever it now stands. No text removes it."""
    edited = LensBlock(opened.role, text.strip(), opened.sources) if text.strip() else None
    with library.locked():
        markup = saved_markup(library, chat, name)
        blocks = parse_lens(markup)
        if opened in blocks:
            return library.replace_block(chat, name, blocks.index(opened), edited)
        if edited:
            kept = unsaved_markup(library, chat, name) or markup
            others = parse_lens(kept)
            if edited not in others:
                places = {block.sources: place + 1 for place, block in enumerate(others)}
                at = places.get(edited.sources, len(others))
                library.keep_unsaved(chat, name, splice(kept, at, at, [edited]))
    raise EditConflictError("Not saved: this block was changed or removed meanwhile.")


def save_markup(library: Library, chat: Chat, name: str, opened: str, markup: str) -> CheckReport:
    """Save the whole lens, unless it is no longer the markup that was `opened`."""
    with library.locked():
        # Kept before anything else can go wrong. A save that succeeds removes it.
        library.keep_unsaved(chat, name, markup)
        before, now = parse_lens(opened), parse_lens(saved_markup(library, chat, name))
        if now == before:
            return library.save(chat, name, markup)
        library.keep_unsaved(chat, name, _merged(markup, before, now))
    raise EditConflictError("The lens changed while you were editing it.")


def _merged(markup: str, before: Sequence[LensBlock], now: Sequence[LensBlock]) -> str:
    """The markup with the changes from `before` to `now`. A block that both changed comes twice."""
    own = parse_lens(markup)
    removed, known = set(before) - set(now), {*before, *own}
    splices = [Splice(at, at + 1, []) for at, block in enumerate(own) if block in removed]
    places = {block.sources: place + 1 for place, block in enumerate(own)}
    at = 0
    for block in now:
        at = places.get(block.sources, at)
        if block not in known:
            splices.append(Splice(at, at, [block]))
    return splice_all(markup, splices)
