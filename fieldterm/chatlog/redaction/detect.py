"""Finding the secrets in a text by applying every rule. Each rule takes linear time."""

import re
from collections.abc import Collection, Iterable
from functools import partial

from fieldterm.chatlog.redaction.assignments import assigned_spans
from fieldterm.chatlog.redaction.contexts import context_spans
from fieldterm.chatlog.redaction.known_secrets import KnownSecrets
from fieldterm.chatlog.redaction.private_keys import private_key_spans
from fieldterm.chatlog.redaction.values import MIN_SECRET_LENGTH, Span
from fieldterm.chatlog.redaction.vendors import vendor_spans
from fieldterm.chatlog.redaction.wrapped_lines import wrapped_spans

_WORD = re.compile(r"[\w+/!@#$%^&~-]++(?:\.[\w-]++)*+={0,2}")
# Each escape is replaced by as many characters, so that positions stay the same.
_ESCAPES = (("\\\\n", "  \n"), ("\\r\\n", "   \n"), ("\\n", " \n"), ("\\t", " \t"))


def secret_spans(text: str, known: KnownSecrets, seen: Collection[str] = ()) -> list[Span]:
    """Return the sorted, disjoint spans of secrets. Words that are in `seen` also count."""
    if len(text) < MIN_SECRET_LENGTH:
        return []
    unescaped = without_escapes(text)
    spans = _apply_rules(unescaped, known, text)
    spans += list(wrapped_spans(unescaped, spans, partial(_apply_rules, known=known)))
    if seen:
        spans += [word.span() for word in _WORD.finditer(unescaped) if word[0] in seen]
    return _merge_overlaps(spans)


def without_escapes(text: str) -> str:
    if "\\" in text:
        for escape, plain in _ESCAPES:
            text = text.replace(escape, plain)
    return text


def lower_case(text: str) -> str:
    # The dotted capital I is the one character that grows in lower case.
    return text.replace("İ", "I").lower()


def _merge_overlaps(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start < result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def _apply_rules(text: str, known: KnownSecrets, raw: str = "") -> list[Span]:
    lowered = lower_case(text)
    return [
        *known.spans(raw or text),
        *vendor_spans(text),
        *private_key_spans(text),
        *assigned_spans(text, lowered, raw or text),
        *context_spans(text, lowered),
    ]
