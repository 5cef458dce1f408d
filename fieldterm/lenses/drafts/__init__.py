"""Lenses drafted with no model, from the sentences and structure of a chat's current branch."""

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.errors import FieldtermError
from fieldterm.lenses.checks import CheckReport
from fieldterm.lenses.drafts.changes import draft_changes
from fieldterm.lenses.drafts.redaction import redacted_branch, with_omissions
from fieldterm.lenses.drafts.storyline import draft_storyline
from fieldterm.lenses.drafts.trouble import draft_trouble
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock, write_lens

DRAFTED = "offline-draft"
# Each kind's drafter, its brief, and why it may come up empty.
_KINDS = {
    "storyline": (draft_storyline, "What was asked and what came of it.", "nothing was said"),
    "trouble": (draft_trouble, "Failures and how they ended.", "nothing failed"),
    "changes": (draft_changes, "The files that were touched.", "no file was changed"),
}
KINDS = tuple(_KINDS)


class NothingToDraftError(FieldtermError):
    """The chat has nothing of the kind that was asked for."""


def draft_lens(chat: Chat, kind: str = KINDS[0]) -> str:
    if kind not in _KINDS:
        raise FieldtermError(f"'{kind}' is not a kind of draft; choose {', '.join(KINDS)}")
    nothing = _KINDS[kind][2]
    if blocks := _drafted(chat, kind):
        return write_lens(blocks)
    raise NothingToDraftError(
        f"no {kind} to draft: {nothing} on the current branch of {chat.info.name}"
    )


def draft_over(chat: Chat, blocks: list[Block], brief: str) -> list[LensBlock]:
    """Over some of its blocks, by the kind that has this brief, or else as a storyline."""
    kind = next((kind for kind, (_, its, _) in _KINDS.items() if its == brief), KINDS[0])
    return _drafted(chat.subset(blocks), kind)


def _drafted(chat: Chat, kind: str) -> list[LensBlock]:
    drafter = _KINDS[kind][0]
    return list(map(with_omissions, drafter(redacted_branch(chat))))


def save_draft(library: Library, chat: Chat, name: str, kind: str = KINDS[0]) -> CheckReport:
    """Draft and save. A lens of that name becomes a previous version."""
    markup = draft_lens(chat, kind)
    return library.save(chat, name, markup, brief=_KINDS[kind][1], model=DRAFTED, from_scratch=True)
