"""A wrapper around a psycopg connection, which saves round trips and raises `StoreError`."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.abc import PQGen
from psycopg.types.string import StrBinaryDumper, StrDumperUnknown

from fieldterm.chatlog.store.errors import (
    AccessError,
    ConflictError,
    StoreError,
    UnreachableError,
    WriteError,
)

Row = tuple[Any, ...]
Statement = tuple[str, Sequence[Any]]
"""SQL, and the values of its `%s` parameters. Without values, a `%` needs no doubling."""
Result = TypeVar("Result")

_IDLE = psycopg.pq.TransactionStatus.IDLE
_ERROR_CLASSES: list[tuple[tuple[type[Exception], ...], type[StoreError]]] = [
    ((errors.InsufficientPrivilege,), AccessError),
    ((errors.UniqueViolation, errors.DeadlockDetected, errors.SerializationFailure), ConflictError),
    ((errors.DiskFull, errors.ReadOnlySqlTransaction), WriteError),
    ((errors.ProgramLimitExceeded,), StoreError),
    ((psycopg.OperationalError,), UnreachableError),
]


@contextmanager
def as_store_errors() -> Iterator[None]:
    """Turn an error from psycopg in the block into the matching `StoreError`."""
    try:
        yield
    except psycopg.Error as error:
        message = " ".join((error.diag.message_primary or _cause(error)).split())
        matching = (ours for theirs, ours in _ERROR_CLASSES if isinstance(error, theirs))
        raise next(matching, StoreError)(message) from error


def _cause(error: psycopg.Error) -> str:
    """libpq repeats the server's address before the cause, and adds a question below it."""
    return str(error).partition("\n")[0].rpartition(" failed: ")[2]


def _storable(text: str) -> str:
    """PostgreSQL's text cannot hold NUL, and UTF-8 cannot hold a lone surrogate."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


class _TextDumper(StrDumperUnknown):
    def dump(self, obj: str) -> Any:
        return super().dump(_storable(obj))


class _BinaryTextDumper(StrBinaryDumper):
    def dump(self, obj: str) -> Any:
        return super().dump(_storable(obj))


class TimedConnection(psycopg.Connection[Row]):
    """Gives up on a silent server. The server's own timeouts are no help if it has hung."""

    max_silence: float | None = None
    """In seconds."""
    is_abandoned = False
    """Another thread sets this to end a wait."""

    def wait(self, gen: PQGen[Result], *args: Any, **options: Any) -> Result:
        return super().wait(self._with_deadline(gen), *args, **options)

    def _with_deadline(self, steps: PQGen[Result]) -> PQGen[Result]:
        """psycopg resumes `steps` when the socket is ready, and with 0 ten times a second."""
        last_ready = time.monotonic()
        try:
            awaited = next(steps)
            while True:
                ready = yield awaited
                if ready:
                    last_ready = time.monotonic()
                silence = time.monotonic() - last_ready
                if self.is_abandoned or (self.max_silence and silence > self.max_silence):
                    self.close()
                    raise psycopg.OperationalError(f"no answer in {silence:.0f} seconds")
                awaited = steps.send(ready)
        except StopIteration as stop:
            result: Result = stop.value
            return result


class _UnansweredError(Exception):
    """Interrupts a read that `Connection.prefetch` called only to learn its statements."""


class Connection:
    """Runs statements for one thread. Each method takes one round trip, unless it says otherwise.

    Within a `snapshot`, a statement that is repeated with the same values takes none.
    """

    def __init__(self, raw: TimedConnection) -> None:
        self.raw = raw
        raw.adapters.register_dumper(str, _BinaryTextDumper)
        raw.adapters.register_dumper(str, _TextDumper)
        self.is_writing = False
        """Whether a `transaction` block is open."""
        self.cache: dict[Any, Any] | None = None
        """What has been read in the open snapshot, under any key. None outside a snapshot."""
        self._unsent: list[Statement] = []
        self._wanted: dict[tuple[str, str], Statement] = {}
        """The reads that go with the snapshot's next request, by their keys in the cache."""
        self._is_prefetching = False
        self._commits_with_next_read = False
        self._lasting_snapshots = 0
        """How many open snapshots did not agree to end early."""

    def __del__(self) -> None:
        self.raw.close()  # Its thread has ended.

    @property
    def is_in_block(self) -> bool:
        return self.is_writing or self.cache is not None

    def close(self) -> None:
        """Close it, from any thread. A thread that is waiting for the server gets an error."""
        self.raw.is_abandoned = True
        with self.raw.lock:
            self.raw.close()

    def batch(self, statements: Sequence[Statement]) -> list[list[Row]]:
        """Send the statements together, and return the rows of each."""
        if self.cache is None or self.is_writing:
            return [_rows_of(cursor) for cursor in self._send(statements)]
        keys = [(statement, repr(list(values))) for statement, values in statements]
        missing = {key: each for key, each in zip(keys, statements) if key not in self.cache}  # noqa: B905
        if missing:
            self._wanted |= missing
            if self._is_prefetching:
                raise _UnansweredError
            wanted, self._wanted = self._wanted, {}
            commit = [("COMMIT", ())] if self._commits_with_next_read else []
            self._commits_with_next_read = False
            cursors = self._send([*wanted.values(), *commit])
            self.cache.update(zip(wanted, map(_rows_of, cursors), strict=False))
        return [list(self.cache[key]) for key in keys]

    def prefetch(self, reads: Iterable[Callable[[], object]], *, last: bool = False) -> None:
        """See `Store.prefetch`. It takes no round trip."""
        if self.cache is None or self._is_prefetching:
            return
        for read in reads:
            self._is_prefetching = True
            try:
                with suppress(_UnansweredError):
                    read()
            finally:
                self._is_prefetching = False
        if last and self._lasting_snapshots <= 1:
            self._commits_with_next_read = self.raw.info.transaction_status != _IDLE

    def defer(self, statement: str, values: Sequence[Any] = ()) -> None:
        """Send a statement with the next one, or with the COMMIT. It takes no round trip."""
        self._unsent.append((statement, values))

    def flush(self) -> None:
        """Send the statements that were deferred, if there are any."""
        self._send([])

    def execute(self, statement: str, values: Sequence[Any] = ()) -> int:
        """Run a statement, and return how many rows it changed."""
        return self._send([(statement, values)])[0].rowcount

    def execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        if rows := list(rows):
            with self.cursor() as cursor:
                cursor.executemany(statement, rows)

    def copy(self, table_and_columns: str, rows: Iterable[Sequence[Any]]) -> None:
        """Load rows in bulk, in two round trips. A table that has policies refuses this."""
        with self.cursor() as cursor, cursor.copy(f"COPY {table_and_columns} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    @contextmanager
    def cursor(self) -> Iterator[psycopg.Cursor[Row]]:
        """A psycopg cursor. Statements that were deferred are sent first."""
        self.flush()
        with as_store_errors(), self.raw.cursor() as cursor:
            yield cursor

    def rows(self, statement: str, values: Sequence[Any] = ()) -> list[Row]:
        return self.batch([(statement, values)])[0]

    def row(self, statement: str, values: Sequence[Any] = ()) -> Row | None:
        """The first row, or None if there is none."""
        return next(iter(self.rows(statement, values)), None)

    def value(self, statement: str, values: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None if there is no row."""
        row = self.row(statement, values)
        return row[0] if row else None

    def column(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """The first column of every row."""
        return [row[0] for row in self.rows(statement, values)]

    def exists(self, statement: str, values: Sequence[Any] = ()) -> bool:
        """Whether the statement returns any row."""
        return self.row(statement, values) is not None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's writes together, or roll them all back. It can be nested.

        It waits for this member's other writers, and for no other member's.
        """
        if self.is_writing:
            yield
            return
        if self.cache is not None:
            raise StoreError("a snapshot cannot be written to")
        self.defer("BEGIN ISOLATION LEVEL READ COMMITTED")
        self.defer("SELECT pg_advisory_xact_lock(hashtext('fieldterm'), hashtext(session_user))")
        self.is_writing = True
        try:
            yield
            if self.execute_status("COMMIT") != "COMMIT":
                raise StoreError("the transaction was rolled back after an earlier error")
        finally:
            self.is_writing = False
            self._roll_back()

    def execute_status(self, statement: str) -> str | None:
        """Run a statement, and return the server's word for what it did."""
        return self._send([(statement, ())])[0].statusmessage

    @contextmanager
    def snapshot(self, *, may_end_early: bool = False) -> Iterator[None]:
        """See `Store.snapshot`. Ending it takes a round trip. It can be nested."""
        is_outermost = not self.is_in_block
        if is_outermost:
            self.defer("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            self.cache = {}
        self._lasting_snapshots += not may_end_early
        try:
            yield
        finally:
            self._lasting_snapshots -= not may_end_early
            if is_outermost:
                self.cache = None
                self._wanted.clear()
                self._commits_with_next_read = False
                self._roll_back()

    def _roll_back(self) -> None:
        """End the open transaction, if there is one, without hiding the error that left it open."""
        self._unsent.clear()
        if self.raw.info.transaction_status != _IDLE:
            try:
                self.raw.execute("ROLLBACK")
            except psycopg.Error:
                self.raw.close()

    def _send(self, statements: Sequence[Statement]) -> list[psycopg.Cursor[Row]]:
        unsent, self._unsent = self._unsent, []
        everything = [*unsent, *statements]
        with as_store_errors():
            if len(everything) <= 1:
                cursors = [self._start(*statement) for statement in everything]
            else:
                cursors = self._send_in_pipeline(everything)
        return cursors[len(unsent) :]

    def _send_in_pipeline(self, statements: list[Statement]) -> list[psycopg.Cursor[Row]]:
        failure = None
        # psycopg logs a warning if an error leaves a pipeline, so the first is raised afterwards.
        try:
            with self.raw.pipeline():
                try:
                    cursors = [self._start(*statement) for statement in statements]
                except psycopg.Error as error:
                    failure = error
        except psycopg.Error as error:
            failure = failure or error
        if failure:
            raise failure
        return cursors

    def _start(self, statement: str, values: Sequence[Any]) -> psycopg.Cursor[Row]:
        return self.raw.execute(statement, values or None, binary=True)


def _rows_of(cursor: psycopg.Cursor[Row]) -> list[Row]:
    with as_store_errors():
        return [] if cursor.description is None else cursor.fetchall()
