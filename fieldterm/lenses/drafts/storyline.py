"""The `storyline` draft: what the person wanted, what came of each request, and what is open."""

from collections.abc import Sequence
from itertools import groupby

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.card.ending import find_ending
from fieldterm.chatlog.card.open_items import find_open_items
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import calls_in
from fieldterm.chatlog.sentence_kinds import is_narration
from fieldterm.chatlog.sentences import sentences_in, shorten, with_full_stop
from fieldterm.chatlog.turns import Turn
from fieldterm.lenses.drafts.exchanges import Exchange, exchanges_of
from fieldterm.lenses.drafts.extracts import summarize_replies, summarize_request
from fieldterm.lenses.drafts.format import (
    as_code,
    cite_each,
    cite_range,
    grounded_blocks,
    list_some,
    total_length,
)
from fieldterm.lenses.drafts.selection import select
from fieldterm.lenses.drafts.statements import Statement, count_words, join_statements, lay_out
from fieldterm.lenses.drafts.turns import is_in_lens, is_prose, steps_of, turns_of
from fieldterm.lenses.markup import LensBlock

COMPRESSION = 8.2
"""How many times shorter than a long chat its storyline is."""
LONG_CHAT = 4_000
"""The characters from which a chat is long."""
_MAX_WORDS = 600
_MIN_WORDS_PER_TURN = 8
"""A chat with very many turns gets more than `_MAX_WORDS`."""
_SHORT_CHAT_WORDS = 150
_MAX_MEMBER_CHARS = 200
_MAX_OPEN_ITEMS = 4


def draft_storyline(chat: Chat) -> list[LensBlock]:
    if len(chat.nodes) > 1 and all(node_id.startswith("lens:") for node_id in chat.nodes):
        members = groupby(chat.branch(), lambda block: node_of(block.address))
        return [block for _, member in members for block in _summarize_member(list(member))]

    turns = turns_of(chat)
    exchanges = exchanges_of(turns, chat.info.folder)
    if not exchanges:
        return []
    exchanges[0].weight += 0.6
    exchanges[-1].weight += 0.2
    closing = _left_open(chat, turns)

    size = sum(len(turn.text) + sum(step.size for step in steps_of(turn)) for turn in turns)
    max_words: float = max(_MAX_WORDS, _MIN_WORDS_PER_TURN * len(turns))
    if size < LONG_CHAT:
        max_words = _SHORT_CHAT_WORDS
    max_words -= sum(count_words(block.text) for block in closing)
    while True:
        selection = select(exchanges, max_words)
        blocks = []
        for exchange in exchanges:
            if exchange in selection.chosen:
                blocks += _tell(exchange, selection.chosen[exchange])
        blocks += closing
        excess = total_length(blocks) * COMPRESSION / max(size, 1)
        if size < LONG_CHAT or excess <= 1 or selection.words > max_words:
            return blocks
        max_words = min(selection.words - 1, selection.words / excess)


def _tell(exchange: Exchange, chosen: Sequence[Statement]) -> list[LensBlock]:
    """Write a block for the request, and one for what came of it."""
    steps = steps_of(exchange.turn)
    request = exchange.turn.request
    outcome = _outcome(exchange, chosen)
    if steps and not outcome and (request is None or is_prose(steps[-1])):
        outcome = [_describe(steps)]
    answer = grounded_blocks("ai", outcome, steps, cite_range(steps)) if steps else []
    if request is None:
        return answer

    asked = [statement for statement in exchange.asked if statement in chosen]
    parts = join_statements(asked) if len(asked) > 1 else [said.text for said in asked]
    if exchange.label and parts and not (is_in_lens(request) or exchange.context):
        parts[0] = f"**{exchange.label}:** {parts[0]}"
    # Work that nothing is said about is still found by zooming into its request.
    own = [request] if answer else [request, *steps]
    sources = (*cite_each(exchange.context), *cite_range(own))
    return grounded_blocks("you", parts, [*exchange.context, *own], sources) + answer


def _outcome(exchange: Exchange, chosen: Sequence[Statement]) -> list[str]:
    """Return what was reported, then what was only suggested, and then the log's records."""
    answered = [statement for statement in exchange.answered if statement in chosen]
    parts = lay_out([statement for statement in answered if not statement.is_suggestion])
    if suggested := lay_out([statement for statement in answered if statement.is_suggestion]):
        # One part, so that no suggestion can be left without its label.
        parts.append(f"\n\n**Suggested:** {' '.join(suggested)}")
    return parts + [f"\n\n{record}" for record in exchange.records]


def _describe(steps: Sequence[Block]) -> str:
    """Say what a turn holds if it has no statement."""
    if any(block.images for block in steps):
        return "(a picture)"
    if not is_prose(steps[-1]):
        return f"(used {list_some(as_code(call.name) for call in calls_in(steps)) or 'no tool'})"
    sentences = [sentence.text for sentence in sentences_in(steps[-1].text)]
    if not sentences:
        return "(code or a table)"
    if sentences[-1].endswith("?"):
        return f"**Asked:** {shorten(sentences[-1], _MAX_MEMBER_CHARS)}"
    is_brief = len(sentences) == 1 and not (is_narration(sentences[0]) or sentences[0][-1] == ":")
    return shorten(sentences[0], _MAX_MEMBER_CHARS) if is_brief else ""


def _left_open(chat: Chat, turns: Sequence[Turn]) -> list[LensBlock]:
    if any(map(is_in_lens, turns[-1].work)):
        return []
    is_coding_chat = bool(chat.info.folder)
    ending = find_ending(turns, is_coding_chat=is_coding_chat)
    if ending is None:
        return []
    items = find_open_items(turns, ending)
    parts = []
    for kind, group in groupby(items, lambda item: item.kind):
        texts = [item.text for item in group]
        if kind == "request":  # The request is shown just above.
            parts.append(ending.text.partition(" Before it:")[0])
        elif kind == "todo":
            parts.append(f"Not done: {list_some(texts, separator='; ')}.")
        elif kind != "question":
            parts += map(with_full_stop, texts[:_MAX_OPEN_ITEMS])
        elif is_coding_chat:  # A web chat's closing question is nearly always a courtesy.
            parts.append(f"The agent asked: {' '.join(texts)}")
    addresses = {ending.block.address, *(item.address for item in items)}
    cited = [block for block in chat.branch() if block.address in addresses]
    blocks = grounded_blocks("summary", parts, cited, cite_each(cited))
    return [LensBlock("summary", f"**Left open:** {block.text}", block.sources) for block in blocks]


def _summarize_member(cited: Sequence[Block]) -> list[LensBlock]:
    """Say how one chat in a series of lenses began, and how it ended."""
    first = cited[0]
    parts = [with_full_stop(text) for text in summarize_request(first.text, _MAX_MEMBER_CHARS)]
    replies = [block for block in cited[1:] if block.kind == "reply"]
    for last in (replies or list(filter(is_prose, cited[1:])))[-1:]:
        if ending := " ".join(summarize_replies([last.text], _MAX_MEMBER_CHARS)):
            parts.append(f"In the end: {ending}" if len(cited) > 2 else f"→ {ending}")
    return grounded_blocks("summary", parts, cited, cite_range(cited))
