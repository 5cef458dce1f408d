"""Connects to a team's database, with one connection for each thread."""

import os
import selectors
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from weakref import WeakSet

from psycopg.conninfo import make_conninfo

from fieldterm.chatlog.store.errors import StoreError
from fieldterm.chatlog.store.postgres import schema
from fieldterm.chatlog.store.postgres.connection import Connection, TimedConnection, as_store_errors
from fieldterm.chatlog.store.postgres.url import parameters, without_password

CONNECT_SECONDS = 5
STATEMENT_SECONDS = 30
BULK_STATEMENT_SECONDS = 600
_GRACE_SECONDS = 2
"""The server gets this long to report its own timeout, which leaves the connection usable."""
_SESSION_SETTINGS = {
    "search_path": "fieldterm, pg_temp",
    "jit": "off",  # Compiling takes longer than any of our statements.
    # A member whose laptop went to sleep must not hold locks for ever.
    "idle_in_transaction_session_timeout": "10min",
}


class Database:
    """It connects when a thread first needs to, and again after a connection was lost."""

    def __init__(self, url: str) -> None:
        self.url = without_password(url)
        self._parameters = parameters(url)
        self._local = threading.local()
        self._connections: WeakSet[Connection] = WeakSet()
        self._lock = threading.Lock()
        self._is_closed = False

    @property
    def connection(self) -> Connection:
        """This thread's connection."""
        db: Connection | None = getattr(self._local, "connection", None)
        # A block that has lost its connection must fail, and not carry on outside its transaction.
        if db is not None and (db.is_in_block or not _was_lost(db)):
            return db
        db = self._connect()
        try:
            schema.check(db)
        except BaseException:
            db.close()
            raise
        self._local.connection = db
        return db

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        db = self.connection
        is_nested = db.is_writing
        with db.transaction():
            if not is_nested:
                schema.hold(db)
            yield db

    def migrate(self) -> list[str]:
        with closing(self._connect()) as db:
            return schema.migrate(db)

    def set_timeout(self, seconds: float) -> None:
        """Limit how long each of this thread's statements may take."""
        db = self.connection
        _set_timeout(db, seconds)
        db.flush()  # Sent with a later transaction, it would be rolled back with it.

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            connections = list(self._connections)
        for db in connections:
            db.close()

    def _connect(self) -> Connection:
        if self._is_closed:
            raise StoreError("it has been closed")
        defaults = {"fallback_application_name": "fieldterm", "keepalives_idle": "30"}
        if "PGCONNECT_TIMEOUT" not in os.environ:
            defaults["connect_timeout"] = str(CONNECT_SECONDS)
        given = defaults | self._parameters | {"client_encoding": "UTF8"}
        with as_store_errors():
            # Preparing a statement would take a round trip of its own.
            raw = TimedConnection.connect(
                make_conninfo("", **given), autocommit=True, prepare_threshold=None
            )
        db = Connection(raw)
        for name, value in _SESSION_SETTINGS.items():
            db.defer("SELECT set_config(%s, %s, false)", [name, value])
        _set_timeout(db, STATEMENT_SECONDS)
        with self._lock:
            self._connections.add(db)
            raw.is_abandoned = self._is_closed
        return db


def _set_timeout(db: Connection, seconds: float) -> None:
    db.defer("SELECT set_config('statement_timeout', %s, false)", [f"{seconds * 1000:.0f}"])
    db.raw.max_silence = seconds + _GRACE_SECONDS


def _was_lost(db: Connection) -> bool:
    """A server sends nothing to an idle connection, except to say that it is closing it."""
    if db.raw.closed:
        return True
    with selectors.DefaultSelector() as selector:
        selector.register(db.raw.fileno(), selectors.EVENT_READ)
        return bool(selector.select(timeout=0))
