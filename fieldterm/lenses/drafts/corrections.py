"""The `corrections` draft: what the person keeps having to tell agents, as lines for an AGENTS.md.

The first line of each block is the instruction, and the second says where it was given.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sentence_kinds import without_pleasantry
from fieldterm.chatlog.sentences import capitalised, sentences_in, with_full_stop
from fieldterm.chatlog.terms import terms_of
from fieldterm.chatlog.turns import COMMAND, GO_ON, split_turns
from fieldterm.lenses.drafts.format import cite_each, spell_count
from fieldterm.lenses.drafts.instructions import COMMON_INSTRUCTIONS
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.markup import LensBlock
from fieldterm.lenses.series import chats_in

# Later text is usually pasted: a log, a diff or somebody's review.
_OWN_WORDS_CHARS = 400
_MAX_SENTENCE_CHARS = 200
_MAX_QUOTATIONS = 3
_MAX_CITATIONS = 12
_MAX_OF_A_KIND = 10
_MIN_SHARED_TERMS = 0.6
_MAX_COMPARISONS = 50
_MIN_RULE_WORDS = 4
_MIN_REPEATS_OF_ANY_REQUEST = 3
_RULE = re.compile(
    r"^(?:(?:no|but|and|also|please|remember)\W+)*(?:always|never)\b"
    r"|\bfrom now on\b|\bin (?:the )?future,|\b(?:we|you|should) (?:always|never) (?:use|want|run)"
    r"|\bi(?: always| generally| usually)? prefer\b|\bi (?:already )?told you\b",
    re.IGNORECASE,
)
_DIRECTIVE = re.compile(
    r"^(?:(?:no|but|and|also|please|again)\W+)*"
    r"(?:don't|do not|stop|avoid|use|keep|make sure|remember|only)\b|\binstead of\b",
    re.IGNORECASE,
)
_FILLER = frozenset(terms_of("ok okay yes yeah please let again just now also too still go ahead"))


class _Remark(NamedTuple):
    """A sentence that the person typed."""

    text: str
    block: Block
    chat: str
    is_follow_up: bool


def draft_corrections(chat: Chat) -> list[LensBlock]:
    """The chat need not be redacted: only the person's messages are read, and redacted here."""
    remarks = list(_remarks(chat))
    found: list[tuple[str, list[_Remark]]] = []
    explained: set[str] = set()
    for instruction in COMMON_INSTRUCTIONS:
        matching = [
            remark
            for remark in remarks
            if instruction.pattern.search(remark.text.replace("’", "'"))
        ]
        if _is_repeated([remark for remark in matching if remark.is_follow_up]):
            found.append((instruction.text, matching))
            explained.update(remark.text for remark in matching)

    groups = _group_similar([remark for remark in remarks if remark.text not in explained])
    groups.sort(key=_count_chats, reverse=True)
    repeated = [group for group in groups if _is_repeated_instruction(group)]
    found += [(_own_wording(group), group) for group in repeated[:_MAX_OF_A_KIND]]
    found.sort(key=lambda entry: _count_chats(entry[1]), reverse=True)
    rules = [group for group in groups if _is_rule(group[0]) and not _is_repeated(group)]
    found += [(_own_wording(group), group) for group in rules[-_MAX_OF_A_KIND:]]
    return [_block(instruction, group) for instruction, group in found]


def _remarks(chat: Chat) -> Iterator[_Remark]:
    redactor = Redactor()
    for member in chats_in(chat):
        for turn in split_turns(member.branch()):
            request = turn.request
            if request is None or turn.arrival in ("plan", "answer") or COMMAND.match(turn.text):
                continue
            text = redactor.block(request).text
            sentences = sentences_in(text[:_OWN_WORDS_CHARS])
            if len(text) > _OWN_WORDS_CHARS:
                sentences = sentences[:-1]
            for sentence in sentences:
                if len(sentence.text) <= _MAX_SENTENCE_CHARS and not GO_ON.fullmatch(sentence.text):
                    yield _Remark(sentence.text, request, member.info.id, turn.arrival != "opening")


def _group_similar(remarks: Sequence[_Remark]) -> list[list[_Remark]]:
    """Put each remark with an earlier one that has mostly the same terms."""
    groups: dict[frozenset[str], list[_Remark]] = {}
    keys_by_term: defaultdict[str, list[frozenset[str]]] = defaultdict(list)
    for remark in remarks:
        terms = frozenset(terms_of(remark.text)) - _FILLER
        if len(terms) < 2:
            continue
        # Only the latest groups with each term are compared, so that the time is linear.
        candidates = (
            key for term in sorted(terms) for key in keys_by_term[term][-_MAX_COMPARISONS:]
        )
        similar = (key for key in candidates if _are_similar(key, terms))
        key = terms if terms in groups else next(similar, terms)
        if key not in groups:
            for term in key:
                keys_by_term[term].append(key)
        groups.setdefault(key, []).append(remark)
    return list(groups.values())


def _are_similar(first: frozenset[str], second: frozenset[str]) -> bool:
    return len(first & second) >= _MIN_SHARED_TERMS * len(first | second)


def _count_chats(remarks: Sequence[_Remark]) -> int:
    return len({remark.chat for remark in remarks})


def _is_repeated(remarks: Sequence[_Remark]) -> bool:
    return len({remark.block.address for remark in remarks}) > 1


def _is_repeated_instruction(group: Sequence[_Remark]) -> bool:
    """Words that forbid or prescribe count if they came twice, and others if in several chats."""
    statements = [remark for remark in group if not remark.text.endswith("?")]
    if any(_DIRECTIVE.search(remark.text) or _is_rule(remark) for remark in statements):
        return _is_repeated(group)
    follow_ups = [remark for remark in group if remark.is_follow_up]
    return _count_chats(follow_ups) >= _MIN_REPEATS_OF_ANY_REQUEST


def _is_rule(remark: _Remark) -> bool:
    """Whether the person meant it for good, so that once is enough."""
    text = remark.text
    is_statement = not text.endswith("?") and len(text.split()) >= _MIN_RULE_WORDS
    return is_statement and bool(_RULE.search(text))


def _own_wording(group: Sequence[_Remark]) -> str:
    """The latest remark that is no question, since a later instruction replaces an earlier one."""
    latest = max(reversed(group), key=lambda remark: not remark.text.endswith("?"))
    text = without_pleasantry(latest.text) or latest.text
    if rule := _RULE.search(text):  # What comes before it was about the matter in hand.
        opening, comma, _ = text[: rule.start()].rpartition(", ")
        if opening.lower().startswith(("let's", "ok", "yes", "yeah", "no")):
            text = text.removeprefix(opening + comma)
    return with_full_stop(capitalised(text))


def _block(instruction: str, remarks: Sequence[_Remark]) -> LensBlock:
    chats = _count_chats(remarks)
    where = f"Said in {spell_count(chats, 'chat')}"
    quotable = [
        remark
        for remark in sorted(remarks, key=lambda remark: len(remark.text))
        if not Evidence([remark.block]).ungrounded(f"“{remark.text}”")
    ]
    quoted = list({remark.text.lower(): remark for remark in quotable}.values())[:_MAX_QUOTATIONS]
    if _is_repeated(remarks) and quoted:
        where += ": " + "; ".join(f"“{remark.text}”" for remark in quoted)
    cited = [remark.block for remark in (*quoted, *reversed(remarks))]
    return LensBlock("summary", f"**{instruction}**\n{where}", cite_each(cited)[:_MAX_CITATIONS])
