"""Direct access to the database, for tests that inspect or damage it."""


def connection_of(archive):
    """The archive's own `sqlite3.Connection` for this thread."""
    return archive.store.database.connection.raw
