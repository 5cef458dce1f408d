"""Checking that the details of a lens block occur in the text that it cites."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import without_colour_codes
from fieldterm.lenses.details import Detail, details_in

NUMBER_WORDS = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen",
    "nineteen", "twenty",
)  # fmt: skip
_WORD_FOR_NUMBER = {str(number): word for number, word in enumerate(NUMBER_WORDS)}
# Marks that a faithful quotation may change or drop, each with what it is compared as.
_TYPOGRAPHY = (
    *((mark, "") for mark in "*`\\"),
    *((mark, "'") for mark in '"“”‘’'),
    *((mark, "-") for mark in "–—‑−"),
    ("…", "..."),
)
_ELLIPSIS = re.compile(r"\[?\.\.\.\]?")
_STARTS_WORD = re.compile(r"(?<![A-Za-z0-9])|(?<=\\[nt])")
_ENDS_WORD = re.compile(r"(?![A-Za-z0-9])")
# 42 is not in 142, 1.42, 42.5, 42,000 or a hash, but it is in v42, 042, 42ms and 42.0.
_STARTS_NUMBER = re.compile(r"(?<![0-9])(?<![0-9][.a-f])")
_ENDS_NUMBER = re.compile(r"(?:\.0+)?(?![0-9]|\.[0-9]|[a-f]+[0-9])")
_ENDS_DECIMAL = re.compile(r"0*(?![0-9])")
_THOUSANDS = re.compile(r"(?<![0-9.])[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])")


class Evidence:
    """The text of some cited blocks. It is loaded and normalised only when a detail needs it."""

    def __init__(
        self, blocks: Sequence[Block], normalized_texts: dict[str, str] | None = None
    ) -> None:
        """`normalized_texts` is a cache by address, which may be shared within one chat."""
        self._blocks = blocks
        self._normalized_texts = {} if normalized_texts is None else normalized_texts

    def ungrounded(self, text: str) -> list[str]:
        """Return the details of `text` that the cited blocks do not contain."""
        details = details_in(without_colour_codes(text))
        return [detail.text for detail in details if not self._contains(detail)]

    @cached_property
    def _text(self) -> str:
        return without_colour_codes("\n".join(block.text for block in self._blocks))

    @cached_property
    def _normalized(self) -> str:
        for block in self._blocks:
            if block.address not in self._normalized_texts:
                self._normalized_texts[block.address] = _normalize(without_colour_codes(block.text))
        return " ".join([self._normalized_texts[block.address] for block in self._blocks])

    def _contains(self, detail: Detail) -> bool:
        if detail.kind == "number":
            return self._contains_number(detail.text)
        if detail.kind == "quotation":
            return self._contains_quotation(detail.text)
        return self._contains_name(detail.text)

    def _contains_quotation(self, quotation: str) -> bool:
        if quotation in self._text:
            return True
        parts = _split_at_ellipses(quotation)
        return all(part.strip(" .,;:!?'_") in self._normalized for part in parts)

    def _contains_name(self, code_or_path: str) -> bool:
        # `draw()` names a function whatever its arguments, and `./a` or `~/a` the file `a`.
        name = re.sub(r"^[.~]/|\(\)$", "", code_or_path)
        if _has_word(self._text, name):
            return True
        return all(_has_word(self._normalized, part.strip()) for part in _split_at_ellipses(name))

    def _contains_number(self, number: str) -> bool:
        plain = _plain_number(number)
        if any(_has_number(self._text, spelling) for spelling in _spellings(number, plain)):
            return True
        return plain in _WORD_FOR_NUMBER and _has_word(self._normalized, _WORD_FOR_NUMBER[plain])


def _normalize(text: str) -> str:
    text = unicodedata.normalize("NFC", text.casefold())
    for mark, plain in _TYPOGRAPHY:
        text = text.replace(mark, plain)
    return " ".join(text.split())


def _split_at_ellipses(text: str) -> list[str]:
    return _ELLIPSIS.split(_normalize(text))


def _plain_number(number: str) -> str:
    """Drop commas, leading zeros and trailing decimal zeros: `01,200.50` becomes `1200.5`."""
    plain = number.replace(",", "")
    if plain.count(".") == 1:
        plain = plain.rstrip("0").removesuffix(".")
    return re.sub(r"^0+(?=[0-9])", "", plain)


def _spellings(number: str, plain: str) -> set[str]:
    """Return the ways in which the cited text might write this number."""
    whole, dot, fraction = plain.partition(".")
    # Only the first digits are grouped, because the pattern is slow on a very long number.
    grouped = re.sub(r"(?<=[0-9])(?=(?:[0-9]{3})+$)", ",", whole[:30]) + whole[30:]
    return {number, plain, f"0{plain}", grouped + dot + fraction}


def _find_all(text: str, part: str) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + 1)


def _has_word(text: str, word: str) -> bool:
    """Whether the text has this word, other than as a part of a longer one."""
    for start in _find_all(text, word):
        if word[:1].isalnum() and not _STARTS_WORD.match(text, start):
            continue
        if word[-1:].isalnum() and not _ENDS_WORD.match(text, start + len(word)):
            continue
        return True
    return False


def _has_number(text: str, number: str) -> bool:
    """Whether the text has this number, other than as a part of a longer one."""
    ends = _ENDS_DECIMAL if "." in number else _ENDS_NUMBER
    return any(
        _STARTS_NUMBER.match(text, start)
        and ends.match(text, start + len(number))
        and not _is_part_of_grouped_number(text, start, start + len(number))
        for start in _find_all(text, number)
    )


def _is_part_of_grouped_number(text: str, start: int, stop: int) -> bool:
    """Whether this span is only a part of a number written with commas, as 200 is of 1,200."""
    return any(
        whole.start() <= start and stop <= whole.end() and whole.span() != (start, stop)
        for whole in _THOUSANDS.finditer(text, max(0, start - 24), stop + 24)
    )
