"""Finding private keys in PEM and similar forms, even with line numbers or a missing end."""

import re
from collections.abc import Iterator

from fieldterm.chatlog.redaction.values import LINE_NUMBER, Span, looks_like_words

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
_MAX_GAP_LENGTH = 200
_MAX_KEY_LENGTH = 20_000


def private_key_spans(text: str) -> Iterator[Span]:
    yield from keys_at_boundaries(text)
    yield from keys_by_first_bytes(text)


def keys_at_boundaries(text: str) -> Iterator[Span]:
    """Find the key after each BEGIN line, and the key before each END line."""
    key_start = None
    previous_end = 0
    for boundary in _BOUNDARY.finditer(text):
        start, end = boundary.span()
        if text[start - 1 : start] == "-":
            start -= 1
        if boundary[1] == "BEGIN":
            key_start = start
            body_end = _end_of_body(text, end)
            if body_end > end:
                yield start, body_end
        else:
            before = text[max(previous_end, start - _MAX_KEY_LENGTH) : start]
            if body_length := _end_of_body(before[::-1], 0):
                if key_start is None or len(before) == _MAX_KEY_LENGTH:
                    key_start = start - body_length
                yield key_start, end
            key_start = None
        previous_end = end


def keys_by_first_bytes(text: str) -> Iterator[Span]:
    """Find keys that have no BEGIN or END line."""
    for pattern in _BODY_STARTS:
        end = 0
        while match := pattern.search(text, end):
            rest_of_line = _BASE64.match(text, match.end())
            assert rest_of_line
            end = _end_of_body(text, rest_of_line.end())
            if end > match.end():
                yield match.start(), end


def _end_of_body(text: str, start: int) -> int:
    """Follow lines of base64, across whatever numbers, quotes or prefixes lie between them."""
    end = position = start
    while line := _BODY_LINE.search(text, position, end + _MAX_GAP_LENGTH):
        if _PROSE.search(_HEADERS.sub("", text[end : line.end()])) and not _is_header(text, line):
            break
        whole = _BASE64.match(text, line.start())
        assert whole
        position = whole.end()
        if not (_HEX.fullmatch(whole[0].lower()) or _is_name(whole[0])):
            end = position
    last = _LAST_LINE.match(text, end) if end > start else None
    return last.end() if last and not looks_like_words(last[1]) else end


def _is_name(run: str) -> bool:
    """Whether this is a long identifier or path that happens to use only base64's characters."""
    return len(run) < 60 and looks_like_words(run) and looks_like_words(run.replace("/", ""))


def _is_header(text: str, line: re.Match[str]) -> bool:
    """Whether this is the initialisation vector that ends an encrypted key's header."""
    return text[line.start() - 1 : line.start()] == ","
