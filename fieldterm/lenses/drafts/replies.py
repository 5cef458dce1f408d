"""Reading a reply as statements: what it reports, what it only suggests, and what is filler.

The cues are English words. In other languages, a statement's value depends on its position.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest
from typing import Literal

from fieldterm.chatlog.sentence_kinds import is_narration, refers_back, without_pleasantry
from fieldterm.chatlog.sentences import Sentence, sentences_in, shorten
from fieldterm.lenses.drafts import cues
from fieldterm.lenses.drafts.statements import Statement, count_words, join_items

_MAX_SENTENCE_CHARS = 260
_MAX_TOPIC_CHARS = 90
_MIN_WORDS = 4
_MIN_FINDING_WORDS = 5
_SHORT_LIST_WORDS = 36
_DEPTHS = 3
_SUGGESTED = "**Suggested:**"
_DRAFT_NOTE = re.compile(r"^\*\(\w+ turns? omitted\)\*$", re.MULTILINE)
_ROW_SEPARATOR = " – "
_MAX_READ_CHARS = 16_000
_THINKING = re.compile(r"<thinking>.*?(?:</thinking>|\Z)", re.DOTALL)
_ONE_LINE_OF_CODE = re.compile(r":\**\n\n? *```\w*\n *([^\n`]{1,90})\n *```")
_TABLE = re.compile(r"^\|.*\n\|[-:| ]+\n((?:\|.*\n?)+)", re.MULTILINE)
_BOLD_ITEM = re.compile(r"^\*\*(\d+\.) (?=[^*\n]+\*\* *\S)", re.MULTILINE)
_UNCHECKED_BOX = re.compile(r"^ *[-*] \[ \] .*$", re.MULTILINE)
_DECORATION = re.compile("[✅✓✔⚠⭐\ufe0f\U0001f300-\U0001faff] ?")
_LINE_NUMBERS = re.compile(r" \((?:at |around |~)?lines? [\d ,&~–-]+\)|^Lines? [\d ,&–-]+: ")
_FOLDERS = re.compile(r"(?<=`)/?(?:[\w.-]+/){2,}(?=[\w-]+\.\w+(?::[\d-]+)?`)")

_Mood = Literal["report", "suggestion", "aside"]


@dataclass(frozen=True, slots=True)
class _Scope:
    """What a heading or a lead-in says about the sentences under it."""

    topic: str = ""
    mood: _Mood = "report"
    bonus: float = 0.0
    head: Statement | None = None
    """The statement that they are details of."""


class _Reader:
    """Reads one reply's sentences in order, keeping track of the headings and lists."""

    def __init__(self, did_work: bool) -> None:
        self.statements: list[Statement] = []
        self._did_work = did_work
        self._scopes = [_Scope()] * _DEPTHS
        self._proposal: _Scope | None = None
        """The plan or option that is being set out. Smaller headings are parts of it."""
        self._previous: Statement | None = None

    def read_heading(self, text: str) -> None:
        if cues.VERDICT_HEADING.match(text) or cues.CLOSING_HEADING.match(text):
            self._proposal = None
        if cues.VERDICT_HEADING.match(text):
            self.statements.append(Statement(text, 2.5, is_suggestion=text.startswith("Recomm")))
            text = ""
        scope = self._scope_under(text, self._proposal or _Scope(), None)
        if cues.PROPOSAL.search(text) and not self._did_work:
            self._proposal = scope = replace(scope, mood="suggestion")
        self._scopes = [scope] * _DEPTHS
        self._previous = None

    def read_sentence(self, text: str, sentence: Sentence, has_items: bool) -> None:
        depth = sentence.depth
        if sentence.is_first:
            self._set_deeper_scopes(depth, self._scopes[depth])
        scope = self._scopes[depth]
        is_lead_in = has_items and (sentence.is_heading or text.endswith((":", "?")))
        statement = None
        if not (is_lead_in and _is_label(text)):
            statement = self._statement(text, sentence, scope)
        if statement:
            self.statements.append(statement)
        if not depth and text.endswith(":") and cues.PROPOSAL.search(text) and not self._did_work:
            self._proposal = _Scope(mood="suggestion")
            scope = self._scopes[0] = replace(scope, mood="suggestion")
        if has_items and (is_lead_in or depth):
            self._set_deeper_scopes(depth, self._scope_under(text, scope, statement))
        self._previous = statement

    def _set_deeper_scopes(self, depth: int, scope: _Scope) -> None:
        self._scopes[depth + 1 :] = [scope] * (_DEPTHS - depth - 1)

    def _scope_under(self, lead_in: str, outer: _Scope, said: Statement | None) -> _Scope:
        """Return the scope of what follows a lead-in. `said` is that, if it is a statement too."""
        label = lead_in.rstrip(":. ")
        mood = outer.mood
        if lead_in.endswith("?") or cues.ASIDE.search(label):
            mood = "aside"
        elif mood == "report" and (self._proposes(label) or (said and said.is_suggestion)):
            mood = "suggestion"
        bonus = max(outer.bonus, 0.7) if cues.KEY_HEADING.search(label) else outer.bonus
        if said:
            return _Scope(said.topic, mood, bonus, said)
        if cues.EMPTY_LABEL.fullmatch(label) or is_narration(label) or cues.CHATTER.search(label):
            return _Scope(outer.topic, mood, bonus)
        if len(label) > _MAX_TOPIC_CHARS or refers_back(label):
            return _Scope(outer.topic, "aside", bonus)
        return _Scope(label, mood, bonus)

    def _proposes(self, label: str) -> bool:
        if self._did_work:
            return bool(cues.LEFT_TO_DO.search(label))
        return bool(cues.PROPOSING.search(label))

    def _option_named(self, name: str) -> Statement | None:
        """Return the statement that sets out "option 2", or else the start of the last list."""
        for said in self.statements:
            if (said.topic or said.text).lower().startswith(name) and not said.follows:
                return said
        items = [said for said in self.statements if said.is_item and said.topic]
        return next((said for said in items if said.topic == items[-1].topic), None)

    def _statement(self, text: str, sentence: Sentence, scope: _Scope) -> Statement | None:
        if scope.mood == "aside" or _is_filler(text, scope):
            return None
        follows = scope.head
        if option := cues.ABOUT_OPTION.match(text):
            follows = self._option_named(option[1].lower())
            if follows is None:
                return None
        elif _needs_neighbour(text):
            if self._previous is None:
                return None
            follows = self._previous
        elif sentence.depth and not sentence.is_first and self._previous:
            follows = self._previous

        is_suggestion = scope.mood == "suggestion" or bool(cues.SUGGESTING.search(text))
        if not self._did_work and (cues.ORDER.match(text) or cues.INTENDING.search(text)):
            is_suggestion = True
        if follows and follows.is_suggestion:
            is_suggestion = True
        # A paragraph needs its heading only to say which file or option it is about.
        has_topic = sentence.depth or cues.NAMING_TOPIC.match(scope.topic)
        return Statement(
            shorten(_capitalized(text).rstrip(":"), _MAX_SENTENCE_CHARS),
            _value(text, sentence.depth, len(self.statements)) + scope.bonus,
            topic=scope.topic if has_topic else "",
            is_suggestion=is_suggestion,
            is_item=bool(sentence.depth),
            follows=follows,
        )


def statements_in(reply: str, *, did_work: bool) -> list[Statement]:
    """Return the statements in order. If the turn changed nothing, an order is a suggestion."""
    # A lens over a draft must not turn that draft's suggestions into facts.
    is_suggestion = reply.startswith(_SUGGESTED)
    sentences = sentences_in(_prepared(reply.removeprefix(_SUGGESTED)))
    reader = _Reader(did_work)
    for sentence, following in zip_longest(sentences, sentences[1:]):
        text = _tidied(sentence.text)
        if sentence.is_heading and not sentence.depth:
            reader.read_heading(text)
        else:
            has_items = following is not None and following.depth > sentence.depth
            reader.read_sentence(text, sentence, has_items)
    if is_suggestion:
        for statement in reader.statements:
            statement.is_suggestion = True
    return _with_short_lists_whole(reader.statements)


def findings_in(remark: str) -> list[Statement]:
    """Return what a remark between calls states as certain. Most such remarks state nothing."""
    return [
        statement
        for statement in statements_in(remark, did_work=False)
        if statement.words >= _MIN_FINDING_WORDS
        and not (statement.is_suggestion or statement.follows or cues.HEDGE.search(statement.text))
    ]


def _prepared(reply: str) -> str:
    """Turn tables into lists, and bring one line of code into the sentence that announces it."""
    text = _THINKING.sub("", reply[:_MAX_READ_CHARS]).replace("：", ":")
    text = _DRAFT_NOTE.sub("", _UNCHECKED_BOX.sub("", text))
    text = _BOLD_ITEM.sub(r"\1 **", text)
    text = _ONE_LINE_OF_CODE.sub(r": `\1`", text)
    return _TABLE.sub(lambda table: "".join(_rows_as_items(table[1])), text)


def _rows_as_items(rows: str) -> Iterator[str]:
    for row in rows.splitlines():
        name, *cells = (cell.strip() for cell in row.strip().strip("|").split("|"))
        # Without its column's heading, a number or a mark means nothing.
        phrases = [cell for cell in cells if len(re.findall(r"[^\W\d]{2,}", cell)) > 1]
        if name and phrases and len(cells) <= 3:
            yield f"- {name}{_ROW_SEPARATOR}{', '.join(phrases)}\n"


def _tidied(text: str) -> str:
    text = _LINE_NUMBERS.sub("", _DECORATION.sub("", text))
    return cues.OPENING_REMARK.sub("", without_pleasantry(_FOLDERS.sub("", text).strip()))


def _is_label(text: str) -> bool:
    """Whether a lead-in says too little to stand without its list."""
    return len(text) <= _MAX_TOPIC_CHARS or not _stands_alone(text)


def _stands_alone(lead_in: str) -> bool:
    """Whether a sentence that ends in a colon is whole without what it leads to."""
    has_verb = cues.FINITE_VERB.search(lead_in) or cues.CHANGE.search(lead_in)
    return count_words(lead_in) >= 6 and bool(has_verb) and not cues.INCOMPLETE.search(lead_in)


def _is_filler(text: str, scope: _Scope) -> bool:
    if text.rstrip('")').endswith(("?", "？")) or is_narration(text) or cues.CHATTER.search(text):
        return True
    if text.endswith(":") and not _stands_alone(text):
        return True
    if cues.CHECKS_PASS.search(text):
        return False
    min_words = 2 if scope.topic or scope.head else _MIN_WORDS
    return count_words(text) < min_words


def _needs_neighbour(text: str) -> bool:
    if cues.SELF_CONTAINED.match(text):
        return False
    return refers_back(text) or bool(cues.DEPENDENT.search(text))


def _capitalized(text: str) -> str:
    first_word = text.partition(" ")[0].replace("'", "")
    return text[0].upper() + text[1:] if first_word.isalpha() and first_word.islower() else text


def _only_reports_checks(text: str) -> bool:
    """Whether the text says no more than that the tests pass, as most replies do."""
    says_more = cues.CAVEAT.search(text) or cues.CHANGE.search(text.replace(" now", ""))
    return bool(cues.CHECKS_PASS.search(text)) and count_words(text) < 14 and not says_more


def _value(text: str, depth: int, position: int) -> float:
    if _only_reports_checks(text):
        return 0.1
    value = 1.0 + 0.8 / (1 + position) - 0.2 * depth
    if cues.DIAGNOSIS.search(text):
        value += 1.0
    elif cues.REASON.search(text):
        value += 0.5
    if cues.CHANGE.search(text):
        value += 0.5
    if cues.CONCLUSION.search(text) or cues.CAVEAT.search(text):
        value += 0.7
    if cues.HOUSEKEEPING.search(text):
        value -= 1.2
    if count_words(text) < 6 or _ROW_SEPARATOR in text:
        value -= 0.4
    return value


def _with_short_lists_whole(statements: list[Statement]) -> list[Statement]:
    """Make each short list one statement, since a part of it would pass for the whole."""
    kept = []
    merged_into: dict[Statement, Statement] = {}
    for (topic, is_item, _), members in groupby(statements, _list_key):
        first, *rest = group = list(members)
        if topic and is_item and sum(item.words for item in group) <= _SHORT_LIST_WORDS:
            first.value = max(item.value for item in group) + 0.15 * len(rest)
            first.text = join_items(group)
            merged_into.update(dict.fromkeys(rest, first))
            group = [first]
        kept += group
    for statement in kept:
        if statement.follows in merged_into:
            statement.follows = merged_into[statement.follows]
    return kept


def _list_key(statement: Statement) -> tuple[str, bool, bool]:
    return statement.topic, statement.is_item, statement.is_suggestion
