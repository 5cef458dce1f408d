"""Whether a lens block's details occur in the stretch that it cites."""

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
_WORD_FOR = {str(number): word for number, word in enumerate(NUMBER_WORDS)}
# Differences of typography and Markdown, which nobody quoting by eye would keep.
_FOLDS = (
    *((mark, "") for mark in "*`\\"),
    *((mark, "'") for mark in '"“”‘’'),
    *((mark, "-") for mark in "–—‑−"),
    ("…", "..."),
)
_OMISSION = re.compile(r"\[?\.\.\.\]?")
_STARTS_WORD = re.compile(r"(?<![A-Za-z0-9])|(?<=\\[nt])")
_ENDS_WORD = re.compile(r"(?![A-Za-z0-9])")
# 42 is not in 142, 1.42, 42.5, 42,000 or a hash, but it is in v42, 042, 42ms and 42.0.
_STARTS_NUMBER = re.compile(r"(?<![0-9])(?<![0-9][.a-f])")
_ENDS_NUMBER = re.compile(r"(?:\.0+)?(?![0-9]|\.[0-9]|[a-f]+[0-9])")
_ENDS_DECIMAL = re.compile(r"0*(?![0-9])")
_THOUSANDS = re.compile(r"(?<![0-9.])[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])")


class Evidence:
    """The text of a cited stretch, loaded and normalised only if a detail calls for it."""

    def __init__(self, blocks: Sequence[Block], folds: dict[str, str] | None = None) -> None:
        """Stretches of one chat may share `folds`, so that each block is normalised once."""
        self._blocks = blocks
        self._folds = {} if folds is None else folds

    def ungrounded(self, text: str) -> list[str]:
        details = details_in(without_colour_codes(text))
        return [detail.text for detail in details if not self._holds(detail)]

    @cached_property
    def _text(self) -> str:
        return without_colour_codes("\n".join(block.text for block in self._blocks))

    @cached_property
    def _folded(self) -> str:
        for block in self._blocks:
            if block.address not in self._folds:
                self._folds[block.address] = _fold(without_colour_codes(block.text))
        return " ".join([self._folds[block.address] for block in self._blocks])

    def _holds(self, detail: Detail) -> bool:
        if detail.kind == "number":
            return self._holds_number(detail.text)
        if detail.kind == "quotation":
            return detail.text in self._text or all(
                part.strip(" .,;:!?'_") in self._folded for part in _parts(detail.text)
            )
        # `draw()` names a function whatever its arguments, and `./a` or `~/a` the file `a`.
        name = re.sub(r"^[.~]/|\(\)$", "", detail.text)
        return _has_word(self._text, name) or all(
            _has_word(self._folded, part.strip()) for part in _parts(name)
        )

    def _holds_number(self, number: str) -> bool:
        plain = number.replace(",", "")
        if plain.count(".") == 1:
            plain = plain.rstrip("0").removesuffix(".")
        plain = re.sub(r"^0+(?=[0-9])", "", plain)
        if any(_has_number(self._text, spelling) for spelling in _spellings(number, plain)):
            return True
        return plain in _WORD_FOR and _has_word(self._folded, _WORD_FOR[plain])


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFC", text.casefold())
    for mark, plain in _FOLDS:
        text = text.replace(mark, plain)
    return " ".join(text.split())


def _parts(text: str) -> list[str]:
    return _OMISSION.split(_fold(text))


def _spellings(number: str, plain: str) -> set[str]:
    whole, dot, fraction = plain.partition(".")
    grouped = re.sub(r"(?<=[0-9])(?=(?:[0-9]{3})+$)", ",", whole[:30]) + whole[30:]
    return {number, plain, f"0{plain}", grouped + dot + fraction}


def _places(text: str, part: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at


def _has_word(text: str, word: str) -> bool:
    open_start, open_end = not word[:1].isalnum(), not word[-1:].isalnum()
    return any(
        (open_start or _STARTS_WORD.match(text, at))
        and (open_end or _ENDS_WORD.match(text, at + len(word)))
        for at in _places(text, word)
    )


def _has_number(text: str, number: str) -> bool:
    ends = _ENDS_DECIMAL if "." in number else _ENDS_NUMBER
    return any(
        _STARTS_NUMBER.match(text, at)
        and ends.match(text, at + len(number))
        and not _is_one_group(text, at, at + len(number))
        for at in _places(text, number)
    )


def _is_one_group(text: str, start: int, stop: int) -> bool:
    """Whether this is only a part of a number written with commas."""
    return any(
        whole.start() <= start and stop <= whole.end() and whole.span() != (start, stop)
        for whole in _THOUSANDS.finditer(text, max(0, start - 24), stop + 24)
    )
