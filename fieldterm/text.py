"""Making text from outside safe to store."""

import re

REPLACEMENT_CHARACTER = "\ufffd"
_SURROGATE = re.compile("[\ud800-\udfff]")


def clean_text(text: str, replacement: str = "?") -> str:
    """Replace lone surrogates, which JSON and file names can hold but UTF-8 cannot.

    Readers of chats pass REPLACEMENT_CHARACTER. Ids and stored names are made from cleaned text,
    so a caller's choice of replacement must never change.
    """
    if text.isascii():
        return text
    return _SURROGATE.sub(replacement, text)
