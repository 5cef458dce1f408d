"""The `storyline` draft: what the person wanted, what came of each request, and what is open."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.card.ending import find_ending
from fieldterm.chatlog.card.open_items import find_open_items
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import calls_in
from fieldterm.chatlog.sentence_kinds import is_narration
from fieldterm.chatlog.sentences import sentences_in, with_full_stop
from fieldterm.chatlog.turns import Turn
from fieldterm.lenses.drafts.exchanges import Exchange, exchanges_of, with_subject
from fieldterm.lenses.drafts.extracts import summarize_replies, summarize_request
from fieldterm.lenses.drafts.format import (
    as_code,
    cite_each,
    cite_range,
    grounded_blocks,
    list_some,
    spell_count,
    total_length,
)
from fieldterm.lenses.drafts.selection import Selection, select
from fieldterm.lenses.drafts.statements import Statement, count_words, join_statements, lay_out
from fieldterm.lenses.drafts.turns import is_in_lens, is_prose, steps_of, turns_of
from fieldterm.lenses.markup import LensBlock

COMPRESSION = 8.2
"""How many times shorter than a long chat its storyline is."""
LONG_CHAT = 4_000
"""The characters from which a chat is long."""
_LONG_LENS = 8_000
"""A lens is dense already, so an eighth of a shorter one would say almost nothing."""
_MAX_WORDS = 600
_MIN_WORDS_PER_TURN = 8
"""A chat with very many turns gets more than `_MAX_WORDS`."""
_SHORT_CHAT_WORDS = 150
_BRIEF_REPLY_WORDS = 20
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
    closing = _left_open(chat, turns, exchanges[-1])

    size = sum(len(turn.text) + sum(step.size for step in steps_of(turn)) for turn in turns)
    is_lens = any(map(is_in_lens, turns[0].work))
    is_long = size >= (_LONG_LENS if is_lens else LONG_CHAT)
    max_words = max(_MAX_WORDS, _MIN_WORDS_PER_TURN * len(turns)) if is_long else _SHORT_CHAT_WORDS
    # Labels and notes are not counted while choosing, so the allowance shrinks until all fits.
    allowance: float = max_words
    while True:
        selection = select(exchanges, allowance)
        blocks = _tell_all(exchanges, selection) + closing
        excess = sum(count_words(block.text) for block in blocks) / max_words
        if is_long:
            excess = max(excess, total_length(blocks) * COMPRESSION / size)
        if excess <= 1 or selection.words > allowance:
            return blocks
        allowance = min(selection.words - 1, selection.words / excess)


def _tell_all(exchanges: Sequence[Exchange], selection: Selection) -> list[LensBlock]:
    """Tell the chosen exchanges. The block before a gap counts the others, and cites them."""
    blocks: list[LensBlock] = []
    for is_chosen, members in groupby(exchanges, lambda exchange: exchange in selection.chosen):
        group = list(members)
        if is_chosen:
            for exchange in group:
                blocks += _tell(exchange, selection.chosen[exchange])
        elif blocks:
            turns = [exchange.turn for exchange in group]
            skipped = [
                block for turn in turns for block in (turn.request, *steps_of(turn)) if block
            ]
            last = blocks.pop()
            text = f"{last.text}\n\n*({spell_count(len(turns), 'turn')} omitted)*"
            blocks.append(LensBlock(last.role, text, last.sources + cite_range(skipped)))
    return blocks


def _tell(exchange: Exchange, chosen: Sequence[Statement]) -> list[LensBlock]:
    """Write a block for the request, and one for what came of it."""
    steps = steps_of(exchange.turn)
    request = exchange.turn.request
    answer = _tell_outcome(exchange, chosen) if steps else []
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


def _tell_outcome(exchange: Exchange, chosen: Sequence[Statement]) -> list[LensBlock]:
    """Write a block for what was reported or recorded, and one for what was only suggested."""
    steps = steps_of(exchange.turn)
    answered = [statement for statement in exchange.answered if statement in chosen]
    reported = lay_out([statement for statement in answered if not statement.is_suggestion])
    told = " ".join(reported)
    if any(name.strip("`") not in told for name in exchange.changed):
        reported.append(f"\n\n**Changed:** {list_some(exchange.changed)}.")
    reported += [f"\n\n{record}" for record in exchange.records]
    suggested = lay_out([statement for statement in answered if statement.is_suggestion])
    if not (reported or suggested) and (exchange.turn.request is None or is_prose(steps[-1])):
        reported = [_describe(steps)]
    sources = cite_range(steps)
    return [
        *grounded_blocks("ai", reported, steps, sources),
        *_labelled("Suggested", grounded_blocks("ai", suggested, steps, sources)),
    ]


def _labelled(label: str, blocks: list[LensBlock]) -> list[LensBlock]:
    labelled = []
    for block in blocks:
        separator = "\n\n" if block.text.startswith("- ") else " "
        labelled.append(replace(block, text=f"**{label}:**{separator}{block.text}"))
    return labelled


def _describe(steps: Sequence[Block]) -> str:
    """Say what a turn holds if it has no statement."""
    if any(block.images for block in steps):
        return "(a picture)"
    if not is_prose(steps[-1]):
        return f"(used {list_some(as_code(call.name) for call in calls_in(steps)) or 'no tool'})"
    sentences = [sentence.text for sentence in sentences_in(steps[-1].text)]
    if not sentences:
        return "(code or a table)"
    whole = " ".join(sentences)
    if count_words(whole) <= _BRIEF_REPLY_WORDS and not (is_narration(whole) or ":" in whole):
        return whole
    return ""


def _left_open(chat: Chat, turns: Sequence[Turn], last: Exchange) -> list[LensBlock]:
    if any(map(is_in_lens, turns[-1].work)):
        return []
    is_coding_chat = bool(chat.info.folder)
    ending = find_ending(turns, is_coding_chat=is_coding_chat)
    if ending is None:
        return []
    items = find_open_items(turns, ending)
    addresses = {ending.block.address, *(item.address for item in items)}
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
            parts.append(with_subject(" ".join(texts), last))
            addresses.update(step.address for step in steps_of(last.turn) if is_prose(step))
    cited = [block for block in chat.branch() if block.address in addresses]
    return _labelled("Left open", grounded_blocks("summary", parts, cited, cite_each(cited)))


def _summarize_member(cited: Sequence[Block]) -> list[LensBlock]:
    """Say how one chat in a series of lenses began, and how it ended."""
    first = cited[0]
    parts = [with_full_stop(text) for text in summarize_request(first.text, _MAX_MEMBER_CHARS)]
    replies = [block for block in cited[1:] if block.kind == "reply"]
    for last in (replies or list(filter(is_prose, cited[1:])))[-1:]:
        if ending := " ".join(summarize_replies([last.text], _MAX_MEMBER_CHARS)):
            parts.append(f"In the end: {ending}" if len(cited) > 2 else f"→ {ending}")
    return grounded_blocks("summary", parts, cited, cite_range(cited))
