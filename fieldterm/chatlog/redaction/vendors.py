"""Finding secrets by their own form, such as a vendor's prefix.

The Kingfisher library has rules for most vendors, and the patterns here fill its gaps.
"""

import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from fieldterm.chatlog.redaction.values import Span, looks_like_words
from fieldterm.folders import cache_folder

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# Kingfisher wants a key's exact length, and for some keys their other half nearby. These forms
# are also taken when they are alone or cut short, and a few are missing from its rules.
_PREFIXED = re.compile(
    r"""
    (?<![\w-]) (?:
      sk-(?:ant|proj|or|svcacct|admin|lf)-[\w-]{16,} | sk-[\w-]{0,40}?[A-Za-z0-9]{20}[\w-]*
    | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{30,}
    | glpat-[\w-]{20,} | xox[abeprs]-[A-Za-z0-9-]{10,} | (?:AKIA|ASIA)[A-Z0-9]{16}\b
    | AIza[\w-]{30,} | ya29\.[\w-]{30,} | (?:hf_|gsk_|npm_|xai-|pplx-)[A-Za-z0-9]{30,}
    | pypi-AgE[\w-]{30,} | eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}
    | (?P<unless_words>
        (?:whsec_|dckr_pat_|sntry[su]_|sb_secret_|pscale_(?:tkn|pw)_|do[opr]_v1_)
        [\w+/=-]{20,}
      | (?:hv[sbr]\.|GOCSPX-|tskey-|xapp-|AKCp|cmVmdGtu)[\w-]{20,}
      | SG\.[\w-]{16,}+\.[\w-]{16,} | key-[0-9a-f]{32}\b | [0-9a-f]{32}-us\d\d?\b
      | \d{8,10}:AA[\w-]{30,} | [\w.~]{3}\dQ~[\w.~-]{31,34}
      | (?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|AKIA|AIza|hf_|SG\.|eyJ)[\w.-]{6,200}+(?=…)
      ) )
    """,
    re.VERBOSE | re.ASCII,
)
_LONG_WORD = re.compile(r"(?<![\w.~:+/=-])[\w.~:+/=-]{10}(?:[\w.~:+/=-]{10,}+…?|[\w.-]*+…)", re.A)
_GENERATED = re.compile(r"\d[A-Za-z]{1,8}\d|[a-z][A-Z]{2}|[A-Z]\d[a-z]")
# Many of Kingfisher's rules want a space or a quote after a key, and prose has other punctuation.
_AS_SPACES = bytes.maketrans(b"\0,()[]<>&|*?!", b" " * 13)
_FULL_STOP = re.compile(rb"\.(?![\w/+=-])")
_PUBLIC = re.compile(r"pub(?:lic)?-|-id\b|posthog-project|client-sdk")
_RULES_HANDLED_ELSEWHERE = (
    "private-key",
    "credential-uri",
    "connection-string",
    "curl-",
    "kubernetes-secret",
)
"""These kinds are found by the other modules here, which mask only the secret part."""
# A few of Kingfisher's rules take more than linear time, so it is given a window at a time.
_WINDOW = 16_000
_OVERLAP = 2_000
_scanner_lock = threading.Lock()


def vendor_spans(text: str) -> Iterator[Span]:
    words = list(_LONG_WORD.finditer(text))
    yield from _prefix_spans(text, words)
    yield from _rule_spans(text, words)


def prefix_spans(text: str) -> Iterator[Span]:
    return _prefix_spans(text, _LONG_WORD.finditer(text))


def rule_spans(text: str) -> Iterator[Span]:
    return _rule_spans(text, _LONG_WORD.finditer(text))


def _prefix_spans(text: str, words: Iterable[re.Match[str]]) -> Iterator[Span]:
    for word in words:
        for match in _PREFIXED.finditer(text, *word.span()):
            if not (match["unless_words"] and looks_like_words(match[0][:200])):
                yield match.span()


def _rule_spans(text: str, words: Iterable[re.Match[str]]) -> Iterator[Span]:
    # The rules are slow to load, and plain prose has no need of them.
    if any(_GENERATED.search(word[0]) for word in words):
        yield from _kingfisher_spans(text)


def _kingfisher_spans(text: str) -> Iterator[Span]:
    scanner = _load_scanner()
    # One byte for each character, so that its offsets are ours.
    data = _FULL_STOP.sub(b" ", text.encode("ascii", "replace").translate(_AS_SPACES))
    for offset in range(0, len(data), _WINDOW):
        for finding in scanner.scan(data[offset : offset + _WINDOW + _OVERLAP]):
            if finding.visible and _is_rule_used(finding.rule_id):
                start = offset + finding.location["start_offset"]
                end = offset + finding.location["end_offset"]
                yield start, min(end, len(text))


def _is_rule_used(rule_id: str) -> bool:
    is_handled_elsewhere = any(name in rule_id for name in _RULES_HANDLED_ELSEWHERE)
    return not is_handled_elsewhere and not _PUBLIC.search(rule_id)


@cache
def compile_rules_in_background() -> None:
    """Start to compile Kingfisher's rules if they never have been, so that no scan waits long."""
    if not any(_rules_folder().glob("*")):
        threading.Thread(target=_try_to_load_scanner, name="secret-rules", daemon=True).start()


def are_rules_loading() -> bool:
    return _scanner_lock.locked()


def _try_to_load_scanner() -> None:
    with suppress(Exception):  # The first scan meets the same error, and reports it.
        _load_scanner()


def _load_scanner() -> "Scanner":
    with _scanner_lock:
        return _scanner()


def _rules_folder() -> Path:
    return Path(os.environ.get("KF_RULE_CACHE_DIR") or cache_folder() / "secret-rules")


@cache
def _scanner() -> "Scanner":
    """Load Kingfisher, which works offline. Its rules take seconds to compile, so are cached."""
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules(cache_dir=_rules_folder()), base64=False)
