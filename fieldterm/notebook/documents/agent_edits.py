"""Undoing the edits of turns that were rewound, in one step, around what others have touched."""

from collections import Counter, defaultdict

from fieldterm.notebook.documents.document import Changes, Document
from fieldterm.notebook.documents.graph import ancestors, box_on_a_cycle
from fieldterm.notebook.documents.storage import BoxRecord


def undo_edits(document: Document, numbers: list[int], apply: bool) -> tuple[list[str], list[str]]:
    """The names of the boxes that are (or would be) put back, and of those that are spared."""
    abandoned, changes, names, spared = set(numbers), Changes(), dict[str, str](), set[str]()
    for line in document.history:
        for box, after in line.after.items():
            if line.number in abandoned:
                changes.setdefault(box, before := line.before.get(box))
                names[box] = record.name if (record := after or before) else box
            elif box in changes:
                spared.add(box)
    changes = {b: was for b, was in changes.items() if not _is_same(was, document.boxes.get(b))}
    spared &= changes.keys()
    dependents = _dependents(document, changes)
    while misfits := _misfits(document, {b: was for b, was in changes.items() if b not in spared}):
        pending = list(misfits)
        while pending:
            if (box := pending.pop()) not in spared:
                spared.add(box)
                pending += dependents[box]
    changes = {box: was for box, was in changes.items() if box not in spared}
    if apply and changes:
        document.put_back("you", "revert the edits of rewound turns", changes)
    return [names[box] for box in changes], sorted(names[box] for box in spared)


def _is_same(was: BoxRecord | None, now: BoxRecord | None) -> bool:
    if was is None or now is None:
        return was is now
    return (was.name, was.parents, was.digest) == (now.name, now.parents, now.digest)


def _dependents(document: Document, changes: Changes) -> defaultdict[str, list[str]]:
    """For each box, the boxes that cannot be put back if it is spared."""
    dependents = defaultdict[str, list[str]](list)
    for box, was in changes.items():
        if now := document.boxes.get(box):  # It would keep parents that were to be removed.
            dependents[box] += [p for p in now.parents if p in changes and changes[p] is None]
        if was:
            for parent in was.parents:
                if parent not in document.boxes:  # It needs that parent to be restored.
                    dependents[parent].append(box)
    return dependents


def _misfits(document: Document, changes: Changes) -> set[str]:
    """The changes that would take a parent from a box, repeat a name or close a cycle."""
    boxes = {box: record for box, record in (document.boxes | changes).items() if record}
    parents = {parent for record in boxes.values() for parent in record.parents}
    names = Counter(record.name for record in boxes.values())
    has_cycle = box_on_a_cycle(boxes) is not None

    def fits(box: str, record: BoxRecord | None) -> bool:
        if record is None:
            return box not in parents
        is_rooted = boxes.keys() >= set(record.parents)
        is_looped = has_cycle and box in ancestors(boxes, box)
        return names[record.name] == 1 and is_rooted and not is_looped

    return {box for box, record in changes.items() if not fits(box, record)}
