"""Finds where to cut a long text. Half a secret cannot be recognised, so it would be sent."""

from fieldterm.chatlog.redaction import Redactor

_STEPS_BACK = (0, 100, 400, 1200, 3500)
"""How far before the wanted position to try. The last is the length of a large private key."""
_MARGIN = 1000


def safe_cut(redactor: Redactor, text: str, position: int) -> int:
    """Return `position`, or one a little before it, that is not inside a secret.

    Only a few thousand characters are redacted, however long the text is.
    """
    if not 0 < position < len(text):
        return position
    start = max(0, position - _STEPS_BACK[-1] - _MARGIN)
    end = position + _MARGIN
    redacted_whole = redactor.text(text[start:end])
    for step in _STEPS_BACK:
        cut = max(start, position - step)
        if redactor.text(text[start:cut]) + redactor.text(text[cut:end]) == redacted_whole:
            return cut
    return position
