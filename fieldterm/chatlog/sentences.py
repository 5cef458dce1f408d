"""Splitting Markdown into sentences, and shortening them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from fieldterm.chatlog.text import escape_controls, without_colour_codes

_MAX_INPUT_CHARS = 12_000
_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_IMAGE_OR_FOOTNOTE = re.compile(
    r"!\[[^\]\n]*\]\([^)\s]*\)|\[Image #?\d*\]| ?\(\[[^\]\n]*\]\([^)\s]*\)\)"
)
_LINK = re.compile(r"\[([^\[\]\n]+)\]\([^)\s]*\)")
_ITEM = re.compile(r"(?P<indent>\s*)(?:[-*+•]|\d{1,3}[.)])\s+(?:\[[ xX]\] )?")
_HEADING = re.compile(r"#{1,6}\s+(.*)|(?:\W{1,3} )?\*\*([^*]+)\*\*:?$")
_HEADING_PREFIX = re.compile(r"^[^\w`\"“]*(?:\d+[.)] )?")
_LABEL = re.compile(r"(?:\W{1,3} )?\*\*([^*]{2,80})\*\*")
_EMPHASIS = re.compile(r"(`[^`]*`)|\*\*|(?<![\w*])\*(?=\w)|(?<=[\w.?!])\*(?![\w*])")
# A full stop inside any of these does not end the sentence.
_ENCLOSED = r"`[^`]*`|\([^()]{0,400}\)|\"[^\"]{0,300}[^\".?!]\"|“[^“”]{0,300}[^“”.?!]”"
_ABBREVIATION = r"\b(?:e\.g|i\.e|vs|cf|Mrs?|Ms|Dr|St|approx|[A-Z])\."
_SENTENCE_END = re.compile(
    rf"{_ENCLOSED}|{_ABBREVIATION}|\.\.\.|(?P<end>[.?!][\"”]?(?= [^a-z])|[。？！])"
)
_CLAUSE_END = re.compile(
    rf"{_ENCLOSED}|(?P<end>[;:,](?= )| [—–-](?= )|—| (?=(?:but|because|which|when|without) ))"
)
_WORD_END = re.compile(r"`[^`]{0,60}`|(?P<end> )")
_PARENTHESIS = re.compile(r"(`[^`]*`)| \([^()]*\)")


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    is_first: bool = False
    """Whether it is the first sentence of its paragraph or list item."""
    depth: int = 0
    """0 in a paragraph, 1 in a list, 2 in a list within a list."""
    label: str = ""
    """The bold words that begin a list item."""
    is_heading: bool = False


def sentences_in(text: str) -> list[Sentence]:
    """Return the sentences of the prose. Code blocks, tables and images are left out."""
    if len(text) > _MAX_INPUT_CHARS:
        text = text[:_MAX_INPUT_CHARS].rpartition(" ")[0] or text[:_MAX_INPUT_CHARS]
    text = _FENCE.sub("", escape_controls(without_colour_codes(text)))
    text = _LINK.sub(r"\1", _IMAGE_OR_FOOTNOTE.sub("", text))
    # A line that starts in lower case after a long one is the same sentence, wrapped.
    text = re.sub(r"(?<=[^\n]{50}[\w,])\n *(?=[a-z])", " ", text)
    return [sentence for line in text.split("\n") for sentence in _line_sentences(line)]


def _line_sentences(line: str) -> Iterator[Sentence]:
    depth = 0
    if item := _ITEM.match(line):
        depth = 2 if item["indent"] else 1
        line = line[item.end() :]
    line = " ".join(line.lstrip("> ").split())
    if line.startswith("|") or not any(character.isalnum() for character in line):
        return
    if heading := _HEADING.match(line):
        title = _without_emphasis(heading[1] or heading[2])
        title = _HEADING_PREFIX.sub("", title).rstrip(": ")
        if title:
            yield Sentence(title, is_first=True, depth=depth, label=title, is_heading=True)
        return

    bold_start = _LABEL.match(line)
    label = bold_start[1].rstrip(":. ") if bold_start else ""
    line = _without_emphasis(line)
    ends = [match.end() for match in _SENTENCE_END.finditer(line) if match["end"]]
    for start, end in pairwise([0, *ends, len(line)]):
        if text := line[start:end].strip():
            is_first = start == 0
            yield Sentence(text, is_first, depth, label if is_first else "")


def _without_emphasis(line: str) -> str:
    if len(line) > 2 and line[0] == line[-1] == "_":
        line = line[1:-1]
    return _EMPHASIS.sub(lambda match: match[1] or "", line)


def shorten(text: str, max_chars: int) -> str:
    """Fit the text by dropping its parentheses, then its last clauses, and then its last words."""
    if len(text) > max_chars:
        text = _PARENTHESIS.sub(lambda match: match[1] or "", text)
    if len(text) <= max_chars:
        return text
    for boundary, min_chars in ((_CLAUSE_END, max_chars // 2), (_WORD_END, max_chars // 3)):
        stops = [
            match.start() for match in boundary.finditer(text[: max_chars + 300]) if match["end"]
        ]
        if fitting := [stop for stop in stops if min_chars <= stop < max_chars]:
            return text[: fitting[-1]].rstrip(",;: ") + "…"
    return text[: max_chars - 1].replace("`", "") + "…"


def with_full_stop(text: str) -> str:
    """End the text as a sentence, so that another can follow it."""
    text = text.rstrip(":;, ")
    return text if re.search(r"[.?!…。？！][\"”)]?$|^\(.*\)$", text) else f"{text}."


def capitalised(text: str) -> str:
    """A first word that may be a name in code, such as `readFile` or `a.py`, is left alone."""
    first_word = text.partition(" ")[0].rstrip(",:").replace("'", "")
    if first_word.isalpha() and first_word.islower():
        return text[0].upper() + text[1:]
    return text
