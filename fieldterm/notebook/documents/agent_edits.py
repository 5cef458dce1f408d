"""Reverts the edits that the agent made in turns that have been rewound.

A box is skipped if someone has edited it since, or if reverting it would leave the document invalid
because another box was skipped.
"""

from collections import Counter, defaultdict

from fieldterm.notebook.documents.document import Changes, Document
from fieldterm.notebook.documents.graph import ancestors, find_box_on_cycle
from fieldterm.notebook.documents.storage import BoxRecord


def undo_edits(document: Document, numbers: list[int], apply: bool) -> tuple[list[str], list[str]]:
    """Revert the edits with these history numbers in one step, or only plan to if not `apply`.

    Returns the names of the boxes that are reverted, and of those that are skipped.
    """
    rewound = set(numbers)
    originals: Changes = {}
    names: dict[str, str] = {}
    edited_since: set[str] = set()
    for line in document.history:
        for box, after in line.after.items():
            if line.number in rewound:
                before = line.before.get(box)
                originals.setdefault(box, before)
                record = after or before
                names[box] = record.name if record else box
            elif box in originals:
                edited_since.add(box)

    changes = {
        box: original
        for box, original in originals.items()
        if not _is_same(original, document.boxes.get(box))
    }
    skipped = _boxes_to_skip(document, changes, edited_since)
    changes = _without(changes, skipped)
    if apply and changes:
        document.restore("you", "revert the edits of rewound turns", changes)
    return [names[box] for box in changes], sorted(names[box] for box in skipped)


def _is_same(old: BoxRecord | None, new: BoxRecord | None) -> bool:
    if old is None or new is None:
        return old is new
    return (old.name, old.parents, old.digest) == (new.name, new.parents, new.digest)


def _without(changes: Changes, boxes: set[str]) -> Changes:
    return {box: record for box, record in changes.items() if box not in boxes}


def _boxes_to_skip(document: Document, changes: Changes, edited_since: set[str]) -> set[str]:
    """Skip the boxes that were edited since, and then more, until the other changes are valid."""
    skipped = edited_since & changes.keys()
    dependents = _dependents(document, changes)
    while invalid := _invalid_changes(document, _without(changes, skipped)):
        # Following the dependents now saves one pass over the document for each of them.
        pending = list(invalid)
        while pending:
            box = pending.pop()
            if box not in skipped:
                skipped.add(box)
                pending += dependents[box]
    return skipped


def _dependents(document: Document, changes: Changes) -> defaultdict[str, list[str]]:
    """Return, for each box, the boxes that must also be skipped if it is."""
    dependents = defaultdict[str, list[str]](list)
    for box, original in changes.items():
        # A skipped box keeps its current parents, so they cannot be deleted.
        if current := document.boxes.get(box):
            for parent in current.parents:
                if parent in changes and changes[parent] is None:
                    dependents[box].append(parent)
        # A box cannot be reverted unless its deleted parents are restored.
        if original:
            for parent in original.parents:
                if parent not in document.boxes:
                    dependents[parent].append(box)
    return dependents


def _invalid_changes(document: Document, changes: Changes) -> set[str]:
    """Return the boxes whose change would leave a parent missing, repeat a name or make a cycle."""
    boxes = {box: record for box, record in (document.boxes | changes).items() if record}
    needed_as_parents = {parent for record in boxes.values() for parent in record.parents}
    name_counts = Counter(record.name for record in boxes.values())
    has_cycle = find_box_on_cycle(boxes) is not None

    def is_valid(box: str, record: BoxRecord | None) -> bool:
        if record is None:
            return box not in needed_as_parents
        has_all_parents = all(parent in boxes for parent in record.parents)
        is_on_cycle = has_cycle and box in ancestors(boxes, box)
        return name_counts[record.name] == 1 and has_all_parents and not is_on_cycle

    return {box for box, record in changes.items() if not is_valid(box, record)}
