"""Finds the guides and examples whose names share words with a source file's path."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from fieldterm.agent.provenance import read_marks
from fieldterm.agent.search.folders import MANUAL
from fieldterm.chatlog.terms import terms_of
from fieldterm.notebook.kits.kit import shipped_names

_MAX_RELATED = 6
_COMMON_TERMS = frozenset(terms_of("boxes guides files src lib init main"))


class RelatedContext:
    def __init__(self, document: Path, with_manual: bool) -> None:
        own = {f"guides/{path.name}" for path in document.glob("guides/*.md")}
        self._guides = sorted(own - read_marks(document).guides)
        if with_manual:
            self._guides += sorted(f"manual/{page.name}" for page in MANUAL.glob("*.md"))
        self._examples = shipped_names()

    def of(self, path: str) -> dict[str, list[str]]:
        related = {"guides": _best(path, self._guides), "examples": _best(path, self._examples)}
        return {kind: names for kind, names in related.items() if names}


def _best(path: str, candidates: Iterable[str]) -> list[str]:
    """A word of the file's own name counts twice as much as one of its folders'."""
    source = PurePosixPath(path)
    name_terms, folder_terms = _terms(source.stem), _terms(str(source.parent))
    scores = {}
    for candidate in candidates:
        terms = _terms(PurePosixPath(candidate).stem)
        if shared := 2 * len(terms & name_terms) + len(terms & folder_terms):
            scores[candidate] = shared / len(terms)
    return sorted(scores, key=lambda candidate: -scores[candidate])[:_MAX_RELATED]


def _terms(text: str) -> set[str]:
    return set(terms_of(text)) - _COMMON_TERMS
