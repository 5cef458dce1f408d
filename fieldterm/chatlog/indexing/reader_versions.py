"""Reading files again when an upgrade, or another package, has added or changed a reader."""

from fieldterm.chatlog.sources import readers
from fieldterm.chatlog.store import Archive


def mark_outdated_files(archive: Archive) -> None:
    """Make the next scan list the files that would now be read differently."""
    names_note = f"readers: {' '.join(sorted(reader.name for reader in readers()))}"
    notes = {note for (note,) in archive.db.execute("SELECT note FROM notes")}
    changed = []
    for reader in readers():
        prefix = f"reader version: {reader.name} "
        recorded = next((note for note in notes if note.startswith(prefix)), f"{prefix}1")
        if recorded != (wanted := f"{prefix}{reader.version}"):
            changed.append((reader.name, recorded, wanted))
    if names_note in notes and not changed:
        return
    with archive.transaction() as db:
        db.execute("UPDATE files SET signature = '' WHERE reader = ''")
        db.execute("DELETE FROM notes WHERE note LIKE 'readers: %'")
        db.execute("INSERT INTO notes VALUES (?)", (names_note,))
        for name, recorded, wanted in changed:
            db.execute("UPDATE files SET signature = '' WHERE reader = ?", (name,))
            db.execute(
                "DELETE FROM cursors WHERE path IN (SELECT path FROM files WHERE reader = ?)",
                (name,),
            )
            db.execute("DELETE FROM notes WHERE note = ?", (recorded,))
            db.execute("INSERT INTO notes VALUES (?)", (wanted,))
