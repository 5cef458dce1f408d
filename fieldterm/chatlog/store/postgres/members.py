"""The team's members, and the projects that each was given."""

from psycopg import sql

from fieldterm.chatlog.store.errors import AccessError
from fieldterm.chatlog.store.postgres.database import Database
from fieldterm.errors import FieldtermError, NotFoundError


class Members:
    def __init__(self, database: Database) -> None:
        self._database = database

    def me(self) -> str:
        """The role that is logged in."""
        return str(self._database.connection.value("SELECT session_user::text"))

    def is_administrator(self) -> bool:
        """Whether this role owns the schema, and so reads and may push to every project."""
        return bool(self._database.connection.value("SELECT is_administrator()"))

    def my_projects(self) -> list[str]:
        return sorted(self._database.connection.value("SELECT given_projects()"))

    def grants(self) -> dict[str, list[str]]:
        """The projects of each member, as far as they are this member's projects too."""
        return dict(
            self._database.connection.rows(
                "SELECT member, array_agg(project ORDER BY project) FROM grants"
                " GROUP BY member ORDER BY member"
            )
        )

    def chat_counts(self) -> dict[str, dict[str, int]]:
        """For each project, how many chats each person has pushed, without sub-agents."""
        counts: dict[str, dict[str, int]] = {}
        for project, person, chats in self._database.connection.rows(
            "SELECT project, owner, count(*) FROM chats WHERE parent = '' AND blocks > 0"
            " GROUP BY project, owner ORDER BY owner"
        ):
            counts.setdefault(project, {})[person] = chats
        return counts

    def grant(self, role: str, project: str) -> bool:
        """Let a role read a project and push to it. Returns False if it already could."""
        if not project.strip():
            raise FieldtermError("A project needs a name.")
        self._require_administrator()
        with self._database.transaction() as db:
            can_log_in = db.value(
                "SELECT rolcanlogin FROM pg_roles WHERE rolname::text = %s", [role]
            )
            name = sql.Identifier(role).as_string()
            if can_log_in is None:
                raise NotFoundError(
                    f"The server has no role named '{role}'. Make it with: CREATE ROLE {name} LOGIN"
                )
            if not can_log_in:
                raise FieldtermError(f"The role '{role}' cannot log in, so it cannot be a member.")
            db.defer(f"GRANT USAGE ON SCHEMA fieldterm TO {name}")
            db.defer("INSERT INTO team_projects VALUES (%s) ON CONFLICT DO NOTHING", [project])
            statement = "INSERT INTO grants VALUES (%s, %s) ON CONFLICT DO NOTHING"
            return db.execute(statement, [role, project]) > 0

    def revoke(self, role: str, project: str) -> bool:
        """Take a project from a role. Its chats stay. Returns False if it did not have it."""
        self._require_administrator()
        statement = "DELETE FROM grants WHERE member = %s AND project = %s"
        return self._database.connection.execute(statement, [role, project]) > 0

    def _require_administrator(self) -> None:
        if not self.is_administrator():
            raise AccessError("only the team's administrator can give or take a project")
