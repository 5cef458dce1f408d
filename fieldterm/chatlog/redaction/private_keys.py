"""Private keys in PEM and similar forms: whole, numbered by line, or with one end missing."""

import re
from collections.abc import Iterator

from fieldterm.chatlog.redaction.values import LINE_NUMBER, Span, is_words

_BOUNDARY = re.compile(r"---- ?(BEGIN|END)[ A-Z0-9]{0,30}PRIVATE KEY[ A-Z]{0,10}-{4,5}")
# How PuTTY's, OpenSSH's, PKCS #1 and #8, and base64-encoded PEM keys begin.
_BODY_STARTS = (
    re.compile(r"Private-Lines: \d+"),
    re.compile(r"b3BlbnNzaC1rZXktdjE"),
    re.compile(r"MII[A-Za-z0-9+/]{3}IBA(?:AKC|DANBg)"),
    re.compile(r"LS0tLS1CRUdJTiB(?:QUklWQVRF|SU0EgUFJJ|FQyBQUklW|PUEVOU1NI)"),
)
_BASE64 = re.compile(r"[A-Za-z0-9+/=]*")
_BODY_LINE = re.compile(r"[A-Za-z0-9+/=]{16,}")
_LAST_LINE = re.compile(rf"\s{{1,20}}+{LINE_NUMBER}?[ \t]{{0,20}}([A-Za-z0-9+/=]{{4,15}})(?![\w-])")
_HEADERS = re.compile(r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n]{0,100}\n")
_PROSE = re.compile(r"[A-Za-z]{2} [A-Za-z]{2}|----")
_HEX = re.compile(r"[0-9a-f]+")
_LONGEST_GAP, _LONGEST_KEY = 200, 20_000


def private_key_spans(text: str) -> Iterator[Span]:
    begin, after_last = None, 0
    for boundary in _BOUNDARY.finditer(text):
        start, end = boundary.span()
        start -= 1 if text[start - 1 : start] == "-" else 0
        if boundary[1] == "BEGIN":
            begin = start
            if (body_end := _end_of_body(text, end)) > end:
                yield start, body_end
        else:
            before = text[max(after_last, start - _LONGEST_KEY) : start]
            if length := _end_of_body(before[::-1], 0):
                if begin is None or len(before) == _LONGEST_KEY:
                    begin = start - length
                yield begin, end
            begin = None
        after_last = end
    for pattern in _BODY_STARTS:
        end = 0
        while found := pattern.search(text, end):
            rest_of_line = _BASE64.match(text, found.end())
            assert rest_of_line
            end = _end_of_body(text, rest_of_line.end())
            if end > found.end():
                yield found.start(), end


def _end_of_body(text: str, start: int) -> int:
    """Follow lines of base64, across whatever numbers, quotes or prefixes lie between them."""
    end = at = start
    while line := _BODY_LINE.search(text, at, end + _LONGEST_GAP):
        if _PROSE.search(_HEADERS.sub("", text[end : line.end()])) and not _is_header(text, line):
            break
        whole = _BASE64.match(text, line.start())
        assert whole
        at = whole.end()
        if not (_HEX.fullmatch(whole[0].lower()) or _is_name(whole[0])):
            end = at
    last = _LAST_LINE.match(text, end) if end > start else None
    return last.end() if last and not is_words(last[1]) else end


def _is_name(run: str) -> bool:
    """A long identifier or path, which by chance has only base64's characters."""
    return len(run) < 60 and is_words(run) and is_words(run.replace("/", ""))


def _is_header(text: str, line: re.Match[str]) -> bool:
    """An encrypted key's header ends in its initialisation vector."""
    return text[line.start() - 1 : line.start()] == ","
