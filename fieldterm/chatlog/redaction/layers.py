"""Redaction in named layers, for what the agent logs and sends. Each mark names its layer."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from fieldterm.chatlog.redaction.assignments import assigned_spans
from fieldterm.chatlog.redaction.contexts import context_spans
from fieldterm.chatlog.redaction.credential_files import credential_spans
from fieldterm.chatlog.redaction.detect import lower_case, without_escapes
from fieldterm.chatlog.redaction.known_secrets import KnownSecrets
from fieldterm.chatlog.redaction.names import classify_name, is_secret
from fieldterm.chatlog.redaction.private_keys import keys_at_boundaries, keys_by_first_bytes
from fieldterm.chatlog.redaction.values import MARK, MIN_SECRET_LENGTH, Span, looks_random
from fieldterm.chatlog.redaction.vendors import prefix_spans, rule_spans
from fieldterm.chatlog.text import without_colour_codes

_DATA_URL = re.compile(r"data:[\w/+.;=-]{0,100};base64,[A-Za-z0-9+/=]+")
_LONG_WORD = re.compile(r"(?<![\w+/=-])[\w+/-]{32,}+={0,2}", re.ASCII)
_CHECKSUM = re.compile(r"sha\d+-|.*[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-|.*[0-9a-f]{32}", re.IGNORECASE)
_MIN_BITS_PER_CHARACTER = 4.3
_EMAIL = re.compile(r"(?<![\w.+-])(?!git@)[\w.+-]{1,64}+@(?:[\w-]{1,63}+\.){1,8}[A-Za-z]{2,}")
_PHONE_OR_SSN = re.compile(
    r"(?<![\w+.-])(?:\+\d{1,3}(?:[ -]?\d){8,12}|\(\d{3}\) ?\d{3}-\d{4}|\d{3}-\d{2,3}-\d{4})"
    r"(?![\w-])"
)
_CARD = re.compile(r"(?<![\w.-])[3-6]\d{3}(?:[ -]?\d){11,12}(?![\w-])")
_MAX_PASSES = 4


class _Finding(NamedTuple):
    start: int
    end: int
    rank: int
    """The position of its layer. The lowest names an overlap."""
    layer: str


@dataclass(frozen=True)
class LayeredRedactor:
    """Each method adds what it replaces to `counts`, by layer."""

    known: KnownSecrets
    layers: Collection[str]
    allowed: Collection[str] = ()
    """Globs of values to leave alone. A known value is hidden all the same."""

    def text(self, text: str, counts: Counter[str], is_credential_file: bool = False) -> str:
        # A mark changes the context of its neighbours, so go on until nothing more is found.
        for _ in range(_MAX_PASSES):
            plain = without_colour_codes(text)  # grep colours a match, which splits a key in two.
            findings = self._findings(plain, is_credential_file)
            if not findings:
                break
            counts.update(finding.layer for finding in findings)
            text = _with_marks(plain, findings)
        return text

    def value(
        self, value: Any, counts: Counter[str], is_credential_file: bool = False, name: str = ""
    ) -> Any:
        """Redact a JSON value and keep its shape. `name` is the key that it is stored under."""
        if isinstance(value, dict):
            return {
                key: self.value(item, counts, is_credential_file, str(key))
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.value(item, counts, is_credential_file, name) for item in value]
        if not isinstance(value, str):
            return value
        text = self.text(value, counts, is_credential_file and name not in ("path", "tag"))
        if text == value and self._is_named_secret(name, value):
            counts["keyword"] += 1
            return _mark("keyword", value)
        return text

    def _is_named_secret(self, name: str, value: str) -> bool:
        kind = classify_name(name[-100:])
        if "keyword" not in self.layers or kind is None or self._is_allowed(value):
            return False
        return is_secret(kind, value.strip()[:200].partition("\n")[0], is_literal=True)

    def _findings(self, text: str, is_credential_file: bool) -> list[_Finding]:
        if len(text) < MIN_SECRET_LENGTH:
            return []
        # Stars are a placeholder to every rule, and keep the positions.
        raw = _DATA_URL.sub(_stars, MARK.sub(_stars, text))
        plain = without_escapes(raw)
        lowered = lower_case(plain)
        finders: dict[str, Callable[[], Iterator[Span]]] = {
            "known": lambda: self.known.spans(MARK.sub(_stars, text)),
            "credential-file": lambda: credential_spans(raw if is_credential_file else ""),
            "vendor": lambda: rule_spans(plain),
            "prefix": lambda: prefix_spans(plain),
            "pem": lambda: keys_at_boundaries(plain),
            "asn1": lambda: keys_by_first_bytes(plain),
            "connection": lambda: context_spans(plain, lowered),
            "keyword": lambda: assigned_spans(plain, lowered, raw),
            "entropy": lambda: _entropy_spans(plain),
            "personal": lambda: _personal_spans(plain),
        }
        findings = []
        for rank, (layer, find) in enumerate(finders.items()):
            for start, end in find() if layer in self.layers else ():
                is_new = bool(raw[start:end].strip("*"))
                if layer == "known" or (is_new and not self._is_allowed(text[start:end])):
                    findings.append(_Finding(start, end, rank, layer))
        return _merge_overlaps(findings)

    def _is_allowed(self, value: str) -> bool:
        return any(fnmatchcase(value, glob) for glob in self.allowed)


def _stars(match: re.Match[str]) -> str:
    return "*" * len(match[0])


def _merge_overlaps(findings: list[_Finding]) -> list[_Finding]:
    merged: list[_Finding] = []
    for finding in sorted(findings):
        if merged and finding.start < merged[-1].end:
            last = merged[-1]
            winner = last if last.rank <= finding.rank else finding
            merged[-1] = winner._replace(start=last.start, end=max(last.end, finding.end))
        else:
            merged.append(finding)
    return merged


def _with_marks(text: str, findings: list[_Finding]) -> str:
    parts = []
    position = 0
    for start, end, _, layer in findings:
        parts += [text[position:start], _mark(layer, text[start:end])]
        position = end
    return "".join(parts) + text[position:]


def _mark(layer: str, secret: str) -> str:
    """The secret's line breaks stay, so that later lines keep their numbers."""
    return f"[REDACTED:{layer}]" + "".join(re.findall(r"\r?\n", secret))


def _entropy_spans(text: str) -> Iterator[Span]:
    for word in _LONG_WORD.finditer(text):
        sample = word[0][:200]
        if _CHECKSUM.match(sample) or _bits_per_character(sample) < _MIN_BITS_PER_CHARACTER:
            continue
        # A long path or name has many different characters too, but none of its parts is long.
        longest_part = max(re.split("[/_-]", sample), key=len)
        if len(longest_part) >= 16 and looks_random(longest_part) and not longest_part.isalpha():
            yield word.span()


def _bits_per_character(word: str) -> float:
    shares = [count / len(word) for count in Counter(word).values()]
    return -sum(share * math.log2(share) for share in shares)


def _personal_spans(text: str) -> Iterator[Span]:
    for pattern in (_EMAIL, _PHONE_OR_SSN):
        yield from (match.span() for match in pattern.finditer(text))
    yield from (match.span() for match in _CARD.finditer(text) if _passes_luhn(match[0]))


def _passes_luhn(number: str) -> bool:
    digits = [int(character) for character in reversed(number) if character.isdigit()]
    doubled = [sum(divmod(2 * digit, 10)) for digit in digits[1::2]]
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0
