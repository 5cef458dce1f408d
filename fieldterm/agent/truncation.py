"""Where a long text can be cut. Half a secret cannot be recognised, so would be sent as it is."""

from fieldterm.chatlog.redaction import Redactor

_STEPS_BACK = (0, 100, 400, 1200, 3500)
"""The last is the length of a large private key."""
_MARGIN = 1000


def safe_cut(redactor: Redactor, text: str, at: int) -> int:
    """`at`, or a place a little before it, where both sides are redacted as the whole would be."""
    if not 0 < at < len(text):
        return at
    start, end = max(0, at - _STEPS_BACK[-1] - _MARGIN), at + _MARGIN
    whole = redactor.text(text[start:end])
    for cut in (max(start, at - back) for back in _STEPS_BACK):
        if redactor.text(text[start:cut]) + redactor.text(text[cut:end]) == whole:
            return cut
    return at
