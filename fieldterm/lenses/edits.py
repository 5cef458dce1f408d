"""Saving a person's edit of a lens that something else may have changed since they opened it."""

from collections.abc import Sequence

from fieldterm.chatlog.chat import Chat
from fieldterm.errors import FieldtermError, NotFoundError
from fieldterm.lenses.checks import CheckReport
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock, Splice, parse_lens, splice, splice_all


class EditConflictError(FieldtermError):
    """The lens changed while it was being edited. The edit is kept as its unsaved text."""


def saved_markup(library: Library, chat: Chat, name: str) -> str:
    """Return the lens's markup, or an empty string if there is no such lens."""
    try:
        return library.read(chat, name).markup
    except NotFoundError:
        return ""


def unsaved_markup(library: Library, chat: Chat, name: str) -> str | None:
    """Return text that could not be saved earlier, with any blocks added to the lens since."""
    unsaved = library.unsaved(chat, name)
    if unsaved is not None and library.has_changed_since_unsaved(chat, name):
        return _merge(unsaved, original=[], current=library.read(chat, name).blocks)
    return unsaved


def save_block(
    library: Library, chat: Chat, name: str, opened: LensBlock, text: str
) -> CheckReport:
    """Replace the text of the block `opened`, wherever it now is. Empty text removes the block."""
    edited = LensBlock(opened.role, text.strip(), opened.sources) if text.strip() else None
    with library.locked():
        markup = saved_markup(library, chat, name)
        blocks = parse_lens(markup)
        if opened in blocks:
            return library.replace_block(chat, name, blocks.index(opened), edited)
        if edited:
            unsaved = unsaved_markup(library, chat, name) or markup
            unsaved_blocks = parse_lens(unsaved)
            if edited not in unsaved_blocks:
                index = _indexes_after(unsaved_blocks).get(edited.sources, len(unsaved_blocks))
                library.keep_unsaved(chat, name, splice(unsaved, index, index, [edited]))
    raise EditConflictError("Not saved: this block was changed or removed meanwhile.")


def save_markup(library: Library, chat: Chat, name: str, opened: str, markup: str) -> CheckReport:
    """Save the whole lens, unless it has changed since its markup was `opened`."""
    with library.locked():
        # Keep the text before anything can go wrong. A successful save removes this copy.
        library.keep_unsaved(chat, name, markup)
        original = parse_lens(opened)
        current = parse_lens(saved_markup(library, chat, name))
        if current == original:
            return library.save(chat, name, markup)
        library.keep_unsaved(chat, name, _merge(markup, original, current))
    raise EditConflictError("The lens changed while you were editing it.")


def _merge(markup: str, original: Sequence[LensBlock], current: Sequence[LensBlock]) -> str:
    """Apply the changes between `original` and `current` to the person's markup.

    A block that both sides changed appears twice, so that neither version is lost.
    """
    edited = parse_lens(markup)
    removed = set(original) - set(current)
    known = {*original, *edited}
    splices = [
        Splice(index, index + 1, []) for index, block in enumerate(edited) if block in removed
    ]
    indexes_after = _indexes_after(edited)
    index = 0
    for block in current:
        index = indexes_after.get(block.sources, index)
        if block not in known:
            splices.append(Splice(index, index, [block]))
    return splice_all(markup, splices)


def _indexes_after(blocks: Sequence[LensBlock]) -> dict[tuple[str, ...], int]:
    """Map each block's sources to the index just after that block."""
    return {block.sources: index + 1 for index, block in enumerate(blocks)}
