"""Has files read again when an upgrade, or another package, has added or changed a reader.

The archive's notes record the names of the readers, and each version other than the first.
"""

from fieldterm.chatlog.sources import readers
from fieldterm.chatlog.store import Archive

_NAMES_NOTE_PREFIX = "readers: "


def mark_outdated_files(archive: Archive) -> None:
    """Make the next scan list the files that would now be read differently."""
    store = archive.store
    notes = store.notes()
    names_note = _NAMES_NOTE_PREFIX + " ".join(sorted(reader.name for reader in readers()))
    changed_readers = []
    for reader in readers():
        prefix = f"reader version: {reader.name} "
        old_note = next((note for note in notes if note.startswith(prefix)), f"{prefix}1")
        new_note = f"{prefix}{reader.version}"
        if old_note != new_note:
            changed_readers.append((reader.name, old_note, new_note))
    if names_note in notes and not changed_readers:
        return
    with store.transaction():
        store.files.mark_outdated(reader="")  # A reader may now claim a file that none did.
        for note in notes:
            if note.startswith(_NAMES_NOTE_PREFIX):
                store.set_note(note, present=False)
        store.set_note(names_note)
        for name, old_note, new_note in changed_readers:
            store.files.mark_outdated(reader=name)
            store.set_note(old_note, present=False)
            store.set_note(new_note)
