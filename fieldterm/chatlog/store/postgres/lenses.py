"""The SQL for a team's lenses."""

from collections.abc import Sequence
from functools import cached_property

from fieldterm.chatlog.store.lens_interface import LensStore, PushedLens, TeamLens
from fieldterm.chatlog.store.postgres.conditions import IS_OWN
from fieldterm.chatlog.store.postgres.database import Database
from fieldterm.chatlog.store.postgres.members import Members

_FIELDS = ("project", "root", "chat", "name", "person", "version", "members", "markup", "record")
# xmin names the transaction that wrote a row, and unlike a column it cannot be set by the owner.
_SELECT_LENSES = """
    SELECT project, root, chat, name, owner, lenses.xmin::text, members, {text} FROM lenses
    CROSS JOIN LATERAL (
        SELECT array_agg(chat ORDER BY position) AS members, bool_and(chat_owner = owner) AS is_own
        FROM lens_members
        WHERE (owner, project, key) = (lenses.owner, lenses.project, lenses.key)
    ) under
    WHERE members IS NOT NULL AND {condition}
    ORDER BY is_own DESC, owner COLLATE "C", project, key
"""
_REMOVE = (
    f"DELETE FROM lenses WHERE {IS_OWN}"
    " AND key = ANY (ARRAY(SELECT md5(id) FROM unnest(%s::text[]) id))"
)


class PostgresLensStore(LensStore):
    def __init__(self, database: Database) -> None:
        self._database = database

    @cached_property
    def member(self) -> str:
        return Members(self._database).me()

    def lenses(self, roots: Sequence[str] | None = None, *, text: bool) -> list[TeamLens]:
        statement = _SELECT_LENSES.format(
            text="markup, record" if text else "'', ''",
            condition="TRUE" if roots is None else "root = ANY (%s::text[])",
        )
        rows = self._database.connection.rows(statement, [] if roots is None else [list(roots)])
        return [TeamLens(**dict(zip(_FIELDS, row, strict=True))) for row in rows]

    def checksum(self) -> int:
        statement = "SELECT coalesce(sum(hashtext(xmin::text || owner || key)), 0) FROM lenses"
        return int(self._database.connection.value(statement))

    def pushed(self) -> dict[str, PushedLens]:
        rows = self._database.connection.rows(
            f"SELECT chat || '#' || name, origin, signature, written FROM lenses WHERE {IS_OWN}"
        )
        return {lens_id: PushedLens(*fields) for lens_id, *fields in rows}

    def write(self, lens: TeamLens, pushed: PushedLens) -> None:
        lens_id = f"{lens.chat}#{lens.name}"
        with self._database.transaction() as db:
            db.defer(_REMOVE, [[lens_id]])
            db.defer(
                "INSERT INTO lenses"
                " (key, project, root, chat, name, markup, record, origin, signature, written)"
                " VALUES (md5(%s::text), %s, %s, %s, %s, %s, %s, %s, %s, %s)",
                [
                    lens_id, lens.project, lens.root, lens.chat, lens.name, lens.markup,
                    lens.record, pushed.origin, pushed.signature, pushed.written,
                ],
            )  # fmt: skip
            # The join is an outer one so that a missing chat fails the write.
            db.defer(
                "INSERT INTO lens_members (project, key, position, chat, chat_owner)"
                " SELECT %s, md5(%s::text), position, id, chats.owner"
                " FROM unnest(%s::text[]) WITH ORDINALITY AS listed (id, position)"
                " LEFT JOIN chats USING (id)",
                [lens.project, lens_id, lens.members],
            )

    def remove(self, lens_ids: Sequence[str]) -> None:
        with self._database.transaction() as db:
            db.defer(_REMOVE, [list(lens_ids)])
