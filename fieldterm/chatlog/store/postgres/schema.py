"""Applies the migrations, and checks that a database has had exactly those that we know.

A migration is a file in `migrations/`, named VERSION_ORDER_SUBJECT.sql. Never edit a released one.
"""

from functools import cache
from pathlib import Path

from fieldterm.chatlog.store.errors import AccessError, SchemaError, StoreError, UnreachableError
from fieldterm.chatlog.store.postgres.connection import Connection

_FOLDER = Path(__file__).with_name("migrations")
_CAN_USE_SCHEMA = (
    "SELECT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = 'fieldterm'"
)
_LOCK = "hashtext('fieldterm migrations')"
_APPLIED = "SELECT name FROM fieldterm.migrations"


@cache
def migration_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.sql"))


def version() -> int:
    """The version of the schema that this release uses."""
    return _version_of(migration_names()[-1])


def check(db: Connection) -> None:
    """Raise SchemaError or AccessError unless this member can use the archive."""
    try:
        applied = db.column(_APPLIED)
    except UnreachableError:
        raise
    except StoreError:
        applied = _applied(db)  # This takes another round trip, but names the cause.
    if not applied:
        raise SchemaError("the database has no archive yet. `fieldterm team init URL` makes one")
    if _pending(applied):
        raise SchemaError(
            "its schema is older than this fieldterm's."
            " The team's administrator can upgrade it with `fieldterm team init URL`"
        )


def hold(db: Connection) -> None:
    """Check the schema, which may have changed since we connected, and keep it until COMMIT."""
    db.defer(f"SELECT pg_advisory_xact_lock_shared({_LOCK})")
    check(db)


def migrate(db: Connection) -> list[str]:
    """Apply the migrations that the database has not had, all or none. Returns their names."""
    with db.transaction():
        db.execute(f"SELECT pg_advisory_xact_lock({_LOCK})")
        applied = _applied(db)
        pending = _pending(applied)
        if not pending:
            return []
        if not applied:
            _create_schema(db)
        elif not db.value("SELECT fieldterm.is_administrator()"):
            raise AccessError("its schema is older, and only the administrator can upgrade it")
        db.execute("SET LOCAL statement_timeout = 0")
        db.raw.max_silence = None
        for name in pending:
            with db.cursor() as cursor:
                cursor.execute((_FOLDER / f"{name}.sql").read_bytes())
            db.execute("INSERT INTO fieldterm.migrations VALUES (%s)", [name])
    return pending


def _create_schema(db: Connection) -> None:
    if db.value("SHOW server_encoding") != "UTF8":
        raise SchemaError("the database's encoding must be UTF8")
    if not db.exists(_CAN_USE_SCHEMA):
        if not db.value("SELECT has_database_privilege(current_database(), 'CREATE')"):
            raise AccessError(
                "the database has no archive yet."
                " The role that owns the database must run `fieldterm team init URL` first"
            )
        db.execute("CREATE SCHEMA fieldterm")
    db.execute("CREATE TABLE fieldterm.migrations (name text PRIMARY KEY)")


def _applied(db: Connection) -> list[str]:
    if db.value(_CAN_USE_SCHEMA) is False:
        role = db.value("SELECT session_user::text")
        raise AccessError(
            f"{role} is not a member yet."
            f" The team's administrator can run `fieldterm team grant {role} PROJECT`"
        )
    if not db.exists(
        "SELECT FROM pg_tables WHERE (schemaname, tablename) = ('fieldterm', 'migrations')"
    ):
        return []
    return db.column(_APPLIED)


def _pending(applied: list[str]) -> list[str]:
    if set(applied) - set(migration_names()):
        raise SchemaError("its schema is newer than this fieldterm's. Upgrade fieldterm to use it")
    return [name for name in migration_names() if name not in applied]


def _version_of(name: str) -> int:
    return int(name.partition("_")[0])
