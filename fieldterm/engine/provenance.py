"""Decides whether what a box or a build produced may hold text from the archive."""

import re
from collections.abc import Iterable

from fieldterm.agent.provenance import read_marks
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.graph import parents_first
from fieldterm.studies.service import StudyService

_MENTIONS_ARCHIVE = re.compile(r"\barchive\b")


def reads_archive(document: Document, boxes: list[str], code: str = "") -> bool:
    """Whether this code, these boxes or their ancestors mention `archive`, or may quote it."""
    involved = parents_first(document.boxes, boxes)
    if not read_marks(document.folder).boxes.isdisjoint(involved):
        return True
    sources = [code, *(document.code(document.boxes[box]) for box in involved)]
    return any(_MENTIONS_ARCHIVE.search(source) for source in sources)


def stages_read_archive(studies: StudyService, stages: Iterable[str]) -> bool:
    """Check the boxes of these stages, and of all that they need. An unknown stage counts."""
    plans = studies.plans()
    names = list(stages)
    for name in names:  # The list grows as the stages that they need are found.
        if name not in plans:
            return True
        names += [need for need in plans[name].needs if need in plans and need not in names]
    return reads_archive(studies.document, [plans[name].box for name in names])
