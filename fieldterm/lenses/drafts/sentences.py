"""Cutting Markdown into sentences that can stand on their own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fieldterm.chatlog.text import escape_controls, without_colour_codes

_LONGEST_READ = 12_000
_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_CLUTTER = re.compile(r"!\[[^\]\n]*\]\([^)\s]*\)|\[Image #?\d*\]| ?\(\[[^\]\n]*\]\([^)\s]*\)\)")
_LINK = re.compile(r"\[([^\[\]\n]+)\]\([^)\s]*\)")
_ITEM = re.compile(r"(?P<indent>\s*)(?:[-*+•]|\d{1,3}[.)])\s+(?:\[[ xX]\] )?")
_HEADING = re.compile(r"#{1,6}\s+(.*)|(?:\W{1,3} )?\*\*([^*]+)\*\*:?$")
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
_ASIDE = re.compile(r"(`[^`]*`)| \([^()]*\)")


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    opens: bool = False
    """It is the first of its paragraph or list item."""
    depth: int = 0
    """0 in a paragraph, 1 in a list, 2 in a list within a list."""
    label: str = ""
    """The bold words that begin a list item."""
    heading: bool = False


def sentences_in(text: str) -> list[Sentence]:
    """The prose of the text. Code blocks, tables and pictures are left out."""
    if len(text) > _LONGEST_READ:
        text = text[:_LONGEST_READ].rpartition(" ")[0] or text[:_LONGEST_READ]
    text = _FENCE.sub("", escape_controls(without_colour_codes(text)))
    text = _LINK.sub(r"\1", _CLUTTER.sub("", text))
    # A line that starts in lower case after a long one is the same sentence, wrapped.
    text = re.sub(r"(?<=[^\n]{50}[\w,])\n *(?=[a-z])", " ", text)
    return [sentence for line in text.split("\n") for sentence in _line_sentences(line)]


def _line_sentences(line: str) -> Iterator[Sentence]:
    item = _ITEM.match(line)
    depth = 0 if item is None else 2 if item["indent"] else 1
    line = " ".join(line[item.end() if item else 0 :].lstrip("> ").split())
    if line.startswith("|") or not any(character.isalnum() for character in line):
        return
    if heading := _HEADING.match(line):
        title = re.sub(r"^[^\w`\"“]*(?:\d+[.)] )?", "", _plain(heading[1] or heading[2]))
        if title := title.rstrip(": "):
            yield Sentence(title, True, depth, title, heading=True)
        return
    label = _LABEL.match(line)
    line, start = _plain(line), 0
    for stop in (*(m.end() for m in _SENTENCE_END.finditer(line) if m["end"]), len(line)):
        if text := line[start:stop].strip():
            name = label[1].rstrip(":. ") if label and not start else ""
            yield Sentence(text, not start, depth, name)
        start = stop


def _plain(line: str) -> str:
    if len(line) > 2 and line[0] == line[-1] == "_":
        line = line[1:-1]
    return _EMPHASIS.sub(lambda match: match[1] or "", line)


def shortened(text: str, room: int) -> str:
    """Drop the asides, then the last clauses, and only then cut at a word."""
    if len(text) > room:
        text = _ASIDE.sub(lambda match: match[1] or "", text)
    if len(text) <= room:
        return text
    for ends, least in ((_CLAUSE_END, room // 2), (_WORD_END, room // 3)):
        stops = [m.start() for m in ends.finditer(text[: room + 300]) if m["end"]]
        if fitting := [stop for stop in stops if least <= stop < room]:
            return text[: fitting[-1]].rstrip(",;: ") + "…"
    return text[: room - 1].replace("`", "") + "…"


def closed(text: str) -> str:
    """The text ending as a sentence does, so that another can follow it."""
    text = text.rstrip(":;, ")
    return text if re.search(r"[.?!…。？！][\"”)]?$|^\(.*\)$", text) else f"{text}."
