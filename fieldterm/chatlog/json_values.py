"""JSON values that may be nested more deeply than Python can follow."""

import msgspec

from fieldterm.chatlog.limits import MAX_NESTING

TOO_DEEP = f"nested more than {MAX_NESTING} deep"
_OTHER_BYTES = bytes(set(range(256)) - set(b'"[]{}'))
_BRACES_TO_BRACKETS = bytes.maketrans(b"{}", b"[]")


def to_json(value: object) -> str:
    """Encode a value as JSON. One that is nested too deeply becomes a string that says so."""
    try:
        return msgspec.json.encode(value).decode()
    except RecursionError:  # It was decoded when the call stack was shallower.
        return f'"({TOO_DEEP})"'


def is_too_deep(data: bytes) -> bool:
    """Whether valid JSON is nested more than MAX_NESTING deep. It is not parsed, for speed."""
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    quotes_and_brackets = unescaped.translate(_BRACES_TO_BRACKETS, _OTHER_BYTES)
    outside_strings = quotes_and_brackets.replace(b'""', b"").split(b'"')[::2]
    brackets = b"".join(outside_strings)
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"[]", b"")  # Removes the innermost level.
        if not brackets:
            return False
    return True
