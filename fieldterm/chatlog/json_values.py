"""JSON values that may be nested more deeply than Python can follow."""

import msgspec

from fieldterm.chatlog.limits import MAX_NESTING

TOO_DEEP = f"nested more than {MAX_NESTING} deep"
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_ONE_BRACKET = bytes.maketrans(b"{}", b"[]")


def to_json(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except RecursionError:  # It was decoded with a few frames more to spare.
        return f'"({TOO_DEEP})"'


def is_too_deep(data: bytes) -> bool:
    """Strips valid JSON down to its brackets, then peels the innermost pairs layer by layer."""
    bare = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_ONE_BRACKET, _NOT_STRUCTURE)
    brackets = b"".join(bare.replace(b'""', b"").split(b'"')[::2])
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"[]", b"")
        if not brackets:
            return False
    return True
