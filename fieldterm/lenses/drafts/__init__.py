"""Lenses drafted with no model, by quoting the best sentences of a chat's current branch."""

from collections.abc import Callable
from typing import NamedTuple

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.errors import FieldtermError
from fieldterm.lenses.checks import CheckReport
from fieldterm.lenses.drafts.changes import draft_changes
from fieldterm.lenses.drafts.corrections import draft_corrections
from fieldterm.lenses.drafts.handover import draft_handover
from fieldterm.lenses.drafts.redaction import redacted_branch, with_ellipses
from fieldterm.lenses.drafts.storyline import draft_storyline
from fieldterm.lenses.drafts.trouble import draft_trouble
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock, write_lens

DRAFTED = "offline-draft"
"""The author's name that is recorded for an offline draft."""
HANDOVER = "handover"
CORRECTIONS = "corrections"


class _DraftKind(NamedTuple):
    draft: Callable[[Chat], list[LensBlock]]
    brief: str
    reason_if_empty: str
    is_of_whole_chat: bool = False
    """Whether it sums up the chat, so that an update drafts it anew. It does its own redaction."""


_KINDS = {
    "storyline": _DraftKind(
        draft_storyline, "What was asked and what came of it.", "nothing was said"
    ),
    "trouble": _DraftKind(draft_trouble, "Failures and how they ended.", "nothing failed"),
    "changes": _DraftKind(draft_changes, "The files that were touched.", "no file was changed"),
    HANDOVER: _DraftKind(
        draft_handover, "What the next agent needs to know.", "nothing was said", True
    ),
    CORRECTIONS: _DraftKind(
        draft_corrections,
        "What the person keeps having to say.",
        "no instruction was repeated",
        True,
    ),
}
KINDS = tuple(_KINDS)


class NothingToDraftError(FieldtermError):
    """The chat has nothing of the kind that was asked for."""


def draft_lens(chat: Chat, kind: str = KINDS[0]) -> str:
    """Return the markup of a draft of the whole chat."""
    return write_lens(draft_blocks(chat, kind))


def draft_blocks(chat: Chat, kind: str) -> list[LensBlock]:
    """Draft over the whole chat, or raise an error that says why there is nothing to draft."""
    if kind not in _KINDS:
        raise FieldtermError(f"'{kind}' is not a kind of draft; choose {', '.join(KINDS)}")
    if blocks := _blocks_of_kind(chat, kind):
        return blocks
    reason = _KINDS[kind].reason_if_empty
    raise NothingToDraftError(
        f"no {kind} to draft: {reason} on the current branch of {chat.info.name}"
    )


def draft_over(chat: Chat, blocks: list[Block], brief: str) -> list[LensBlock]:
    """Draft over some blocks only. The brief selects the kind, which is a storyline by default."""
    kind = next((kind for kind in KINDS if _KINDS[kind].brief == brief), KINDS[0])
    return _blocks_of_kind(chat.subset(blocks), kind)


def redraft(chat: Chat, brief: str) -> list[LensBlock] | None:
    """Draft the whole chat again, or return None if the brief is of a kind that is extended."""
    for kind, details in _KINDS.items():
        if details.is_of_whole_chat and details.brief == brief:
            return _blocks_of_kind(chat, kind)
    return None


def _blocks_of_kind(chat: Chat, kind: str) -> list[LensBlock]:
    details = _KINDS[kind]
    blocks = details.draft(chat if details.is_of_whole_chat else redacted_branch(chat))
    return [with_ellipses(block) for block in blocks]


def save_draft(library: Library, chat: Chat, name: str, kind: str = KINDS[0]) -> CheckReport:
    """Draft a lens and save it. An existing lens of that name becomes a previous version."""
    markup = draft_lens(chat, kind)
    return library.save(
        chat, name, markup, brief=_KINDS[kind].brief, model=DRAFTED, from_scratch=True
    )
