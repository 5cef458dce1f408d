"""Turning Markdown into sentences that are worth hearing, while it is still being written.

Code, tables, paths and addresses are named in a word or two. A Markdown parser needs a whole
block, so blocks are told apart here line by line, and only the text within one is parsed.
"""

import html
import re
import textwrap
from functools import cache
from typing import Any

from fieldterm.voice.speech_messages import MAX_UTTERANCE_CHARS

_MAX_SENTENCE_CHARS = MAX_UTTERANCE_CHARS // 2
_MAX_UNFINISHED_CHARS = 2000
_MAX_CODE_WORDS = 4
_LINE_MARKERS = re.compile(r"\s*(?:(?:>|(?:[-*+•]|\d{1,3}[.)]|#{1,6}|\[[ xX]\])\s)\s*)*")
_FENCE = re.compile(r"(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#-]*)")
_TABLE_ROW = re.compile(r"\||[│┃┌└├╭╰┏┗]|.* \| .* \| |:?-+:? *\| *:?-")
_RULE = re.compile(r"[-=*_ ]{3,}$")
# Code and links are matched first, so that a full stop within them ends nothing.
_SENTENCE_END = re.compile(
    r"(?P<ticks>`+).*?(?:(?P=ticks)|$)|\[[^\[\]]*(?:\]\([^)]*\)?|\]?$)"
    r"""|(?P<end>[.!?…]["'”’)*_]*(?=\s)|[。！？])"""
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:e\.g|i\.e|vs|cf|approx|Mr|Mrs|Ms|Dr|St|Fig|[A-Z]\.[A-Z])|^\W*\d+)\.$"
)
_LANGUAGES = {
    **dict.fromkeys(("py", "python"), "Python code"),
    **dict.fromkeys(("js", "jsx", "javascript"), "JavaScript code"),
    **dict.fromkeys(("ts", "tsx", "typescript"), "TypeScript code"),
    **dict.fromkeys(("sh", "bash", "zsh", "shell", "console"), "A shell command"),
    **dict.fromkeys(("diff", "patch"), "A diff"),
}
_ADDRESS = re.compile(r"\b(?:[a-z]{2,12}://|www\.)[^\s<>]*[^\s<>.,;:!?)\]'\"]")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_PATH = re.compile(r"(?<![\w.~@/\\-])(?:[A-Z]:)?[\w.~@-]*(?:[/\\][\w.*@-]*[\w*])+/?")
_LINE_NUMBER = re.compile(r"(\.[a-z]{1,4})(?::|#L)(\d+)(?:[-–:]L?\d+)?")
_IDENTIFIER = re.compile(
    r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?=[0-9a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}|(?=[A-Za-z]*\d)[A-Za-z0-9]{24,})\b"
)
_WORD_SYMBOLS = {"->": " to ", "=>": " to ", "→": " to ", "≤": " at most ", "≥": " at least "}
_SILENT = re.compile(r"[*`_#|\\<>{}\[\]^~\u2190-\u2bff\ufe0f\u200d\U0001f000-\U0001faff]")


def sentences_of(markdown: str) -> list[str]:
    stream = SentenceStream()
    return stream.feed(markdown) + stream.finish()


class SentenceStream:
    """Takes Markdown in pieces, and returns each sentence as soon as it is complete."""

    def __init__(self) -> None:
        self._line = ""
        """The part of the current line that has not been used yet."""
        self._line_is_prose = False
        self._paragraph = ""
        """The start of a sentence that earlier lines left unfinished."""
        self._fence = ""
        self._in_table = False

    def feed(self, text: str) -> list[str]:
        sentences = []
        *whole_lines, self._line = (self._line + text.replace("\r", "")).split("\n")
        for line in whole_lines:
            sentences += self._take_line(line)
        return sentences + self._take_unfinished_line()

    def finish(self) -> list[str]:
        """Return what is left, and be ready for another text."""
        sentences = self.feed("\n\n")
        self._fence = ""
        return sentences

    def _take_line(self, line: str) -> list[str]:
        if self._line_is_prose:
            self._line_is_prose = False
            return self._take_line_end(line)
        content = _without_markers(line).strip()
        if self._fence:
            if content.startswith(self._fence) and not content.strip(self._fence[0]):
                self._fence = ""
            return []
        was_in_table = self._in_table
        self._in_table = bool(_TABLE_ROW.match(content)) or (was_in_table and "|" in content)
        if self._in_table:
            return [] if was_in_table else [*self._end_paragraph(), "A table."]
        if fence := _FENCE.match(content):
            self._fence = fence[1]
            return [*self._end_paragraph(), f"{_LANGUAGES.get(fence[2].lower(), 'Some code')}."]
        if not content or _RULE.match(content):
            return self._end_paragraph()
        sentences = self._end_paragraph() if content != line.strip() else []
        return sentences + self._take_line_end(_without_markers(line), line.lstrip()[0] == "#")

    def _take_line_end(self, text: str, is_heading: bool = False) -> list[str]:
        sentences = self._take_prose(f"{text} ")
        # Any other line may have been wrapped in the middle of a sentence.
        if is_heading or self._paragraph.rstrip().endswith((":", "**")):
            sentences += self._end_paragraph()
        return sentences

    def _take_unfinished_line(self) -> list[str]:
        sentences = []
        if not self._line_is_prose:
            content = _without_markers(self._line)
            may_be_block = content.startswith(("```", "~~~")) or "|" in content
            may_be_block = may_be_block or bool(_TABLE_ROW.match(content))
            if self._fence or may_be_block or self._line.lstrip().startswith("#"):
                return []
            if not _split_sentences(content)[0]:
                return []
            if content != self._line.lstrip():
                sentences = self._end_paragraph()
            self._line = content
            self._line_is_prose = True
            self._in_table = False
        text = self._line
        self._line = ""
        return sentences + self._take_prose(text)

    def _take_prose(self, text: str) -> list[str]:
        complete, self._paragraph = _split_sentences(self._paragraph + text)
        sentences = [part for sentence in complete for part in _spoken_parts(sentence)]
        if len(self._paragraph) > _MAX_UNFINISHED_CHARS:
            sentences += self._end_paragraph()
        return sentences

    def _end_paragraph(self) -> list[str]:
        text = self._paragraph
        self._paragraph = ""
        return _spoken_parts(text)


def _without_markers(line: str) -> str:
    """Remove the marks of quotes, lists and headings from the start of a line."""
    return _LINE_MARKERS.sub("", line, count=1)


def _split_sentences(text: str) -> tuple[list[str], str]:
    """Return the complete sentences, and the text after them."""
    sentences = []
    start = 0
    for match in _SENTENCE_END.finditer(text):
        sentence = text[start : match.end()]
        if match["end"] and not _ABBREVIATION.search(sentence):
            sentences.append(sentence)
            start = match.end()
    return sentences, text[start:]


def _spoken_parts(sentence: str) -> list[str]:
    """Return a sentence's words, in several parts if it is very long, or none if it has none."""
    text = _spoken_inline(_inline_parser()(sentence.strip(), {"ref_links": {}}))
    for symbol, word in _WORD_SYMBOLS.items():
        text = text.replace(symbol, word)
    text = re.sub(r"~(?=\d)", "about ", text)
    text = " ".join(_SILENT.sub(" ", text).split())
    text = re.sub(r" (?=[.,;:!?](?:\s|$))", "", text)
    if not any(character.isalnum() for character in text):
        return []
    return textwrap.wrap(text, _MAX_SENTENCE_CHARS)


@cache
def _inline_parser() -> Any:
    import mistune

    return mistune.InlineParser()


def _spoken_inline(nodes: list[dict[str, Any]]) -> str:
    parts = []
    text = ""  # The parser may split a path or an address over several nodes.
    for node in nodes:
        if node["type"] == "text":
            text += html.unescape(node["raw"])
            continue
        parts.append(_with_short_names(text))
        text = ""
        if node["type"] == "codespan":
            parts.append(_spoken_code(node["raw"]))
        elif node["type"] == "image":
            parts.append("a picture")
        else:
            parts.append(_spoken_inline(node.get("children", [])) or " ")
    return "".join(parts) + _with_short_names(text)


def _spoken_code(code: str) -> str:
    """Read a name or a short command as words. Anything longer is only called code."""
    code = re.sub(r"<([\w-]+)>", r"\1", code)  # A placeholder, as in logs/<day>/.
    words = _with_short_names(code, is_code=True).replace("()", "")
    if (
        len(words.split()) > _MAX_CODE_WORDS
        or len(words) > 50
        or re.search(r"[(){}\[\];|$]", words)
    ):
        return "some code"
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", words)
    return re.sub(r"(?<!\w)--?(?=[a-zA-Z])", "", words)


def _with_short_names(text: str, is_code: bool = False) -> str:
    def last_part(path: re.Match[str]) -> str:
        parts = re.split(r"[/\\]", path[0].rstrip("/"))
        is_rooted = parts[0] in ("", "~", ".", "..") or parts[0].endswith(":")
        has_extension = re.search(r"\.[a-zA-Z]\w{0,4}$", parts[-1])
        if is_rooted or has_extension or path[0].endswith("/") or (is_code and len(parts) > 2):
            return parts[-1]
        return path[0]  # Such as "and/or", or a date.

    text = _ADDRESS.sub("a link", text)
    text = _EMAIL.sub("an email address", text)
    text = _PATH.sub(last_part, text)
    text = re.sub(r"(?<=\w)/(?!\S)", "", text)
    text = _LINE_NUMBER.sub(r"\1 line \2", text)
    return _IDENTIFIER.sub("an ID", text)
