"""The unit that a draft is made of: a sentence, with what a reader needs to understand it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from fieldterm.chatlog.sentences import with_full_stop

_WORD = re.compile(r"[^\W_]{4,}")
_COMMON_WORD = re.compile(
    "about|after|also|been|before|being|both|could|does|each|from|have|here|instead|into|just|like"
    "|make|more|need|only|other|same|should|some|still|than|that|their|them|then|there|these|they"
    "|this|those|using|want|were|what|when|where|which|will|with|would|your"
)
_STEM_CHARS = 5
_CHARS_PER_UNSPACED_WORD = 12


@dataclass(eq=False)
class Statement:
    text: str
    value: float
    """How much a reader would want it. An ordinary sentence has about 1."""
    topic: str = ""
    """The heading or lead-in that it stands under, such as the name of a file."""
    is_suggestion: bool = False
    """True if it says what could be done, and not what is so."""
    is_item: bool = False
    """True if it comes from a list or a table."""
    follows: "Statement | None" = None
    """The statement that it refers back to, without which it is never shown."""

    @cached_property
    def terms(self) -> frozenset[str]:
        return terms_in(self.text)

    @property
    def words(self) -> int:
        return count_words(self.text)


def terms_in(text: str) -> frozenset[str]:
    """Return the starts of the words that carry meaning, so that their endings do not matter."""
    words = _WORD.findall(text.lower())
    return frozenset(word[:_STEM_CHARS] for word in words if not _COMMON_WORD.fullmatch(word))


def count_words(text: str) -> int:
    """Count the words. Text with few spaces, such as a URL or Chinese, counts by its length."""
    return max(len(text.split()), len(text) // _CHARS_PER_UNSPACED_WORD)


def join_statements(statements: Iterable[Statement]) -> list[str]:
    """Return the statements as sentences. Neighbours that share a topic share one sentence."""
    return [sentence for _, sentence in _sentences(statements)]


def lay_out(statements: Sequence[Statement]) -> list[str]:
    """Return the sentences as parts of Markdown, in which several items form a list."""
    sentences = list(_sentences(statements))
    has_list = sum(first.is_item and not first.follows for first, _ in sentences) > 1
    parts: list[str] = []
    in_list = False
    for first, sentence in sentences:
        if first.follows or not has_list:
            parts.append(sentence)
        elif first.is_item:
            parts.append(f"\n- {sentence}" if in_list else f"\n\n- {sentence}")
            in_list = True
        else:
            parts.append(f"\n\n{sentence}" if in_list else sentence)
            in_list = False
    return parts


def _sentences(statements: Iterable[Statement]) -> Iterator[tuple[Statement, str]]:
    """Yield each sentence, with the first statement in it."""
    for topic, members in groupby(statements, lambda statement: statement.topic):
        group = list(members)
        if not topic:
            yield from ((statement, with_full_stop(statement.text)) for statement in group)
        elif group[0].is_item:
            yield group[0], with_full_stop(f"{topic.replace(': ', ', ', 1)}: {join_items(group)}")
        else:
            texts = [with_full_stop(statement.text) for statement in group]
            yield group[0], f"{topic}: {' '.join(texts)}"


def join_items(statements: Iterable[Statement]) -> str:
    return "; ".join(statement.text.removesuffix(".") for statement in statements)
