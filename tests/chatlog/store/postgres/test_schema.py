"""Making the schema, meeting one of another version, and giving members their projects."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fieldterm.chatlog.store import Archive, StoreError
from fieldterm.chatlog.store.errors import AccessError, SchemaError
from fieldterm.chatlog.store.postgres import schema
from fieldterm.errors import FieldtermError, NotFoundError


@pytest.fixture
def empty_database(postgres_server):
    with postgres_server.database(schema=False) as database:
        yield database


@pytest.fixture
def add_migration(tmp_path, monkeypatch):
    """Make this fieldterm a later release, which has one more migration."""

    def add_migration(statements):
        (tmp_path / "999_10_later.sql").write_text(statements)
        names = [*schema.migration_names(), "999_10_later"]
        monkeypatch.setattr(schema, "_FOLDER", tmp_path)
        monkeypatch.setattr(schema, "migration_names", lambda: names)

    return add_migration


def test_the_schema_is_made_once_when_two_ask_at_once(empty_database):
    stores = [empty_database.archive().store for _ in range(2)]
    with pytest.raises(SchemaError, match="no archive yet"):
        stores[0].verify()
    with ThreadPoolExecutor() as pool:
        applied = sorted(pool.map(lambda store: store.migrate(), stores))
    assert applied == [[], schema.migration_names()]
    assert stores[0].chats.is_empty()


def test_a_newer_schema_is_refused(team_database):
    team_database.connect().execute("INSERT INTO migrations VALUES ('999_10_later')")
    with pytest.raises(FieldtermError, match="Upgrade fieldterm"), team_database.archive() as team:
        team.chats()
    with pytest.raises(FieldtermError, match="Upgrade fieldterm"):
        Archive.open_team(team_database.url(), create=True)


def test_a_connection_that_was_open_during_an_upgrade_cannot_write(team_database):
    store = team_database.archive().store
    store.verify()
    team_database.connect().execute("INSERT INTO migrations VALUES ('999_10_later')")
    with pytest.raises(SchemaError, match="newer"):
        store.files.add_roots(["/logs"])
    assert store.files.roots() == []


def test_only_the_administrator_upgrades_and_the_chats_stay(team_database, add_chat, add_migration):
    _, chat_id = add_chat()
    add_migration("ALTER TABLE chats ADD COLUMN later text")
    ann = team_database.archive("ann")
    with pytest.raises(SchemaError, match="older"):
        ann.chats()
    with pytest.raises(AccessError, match="only the administrator"):
        ann.store.migrate()
    assert team_database.archive().store.migrate() == ["999_10_later"]
    assert [chat.id for chat in ann.chats()] == [chat_id]


def test_a_migration_that_fails_changes_nothing(team_database, add_migration):
    add_migration("CREATE TABLE later (); SELECT 1 / 0")
    with pytest.raises(StoreError, match="division by zero"):
        team_database.archive().store.migrate()
    assert team_database.connect().execute("SELECT to_regclass('later')").fetchone() == (None,)


def test_a_role_that_was_given_nothing_is_told_whom_to_ask(team_database):
    team_database.server.add_role("stranger")
    with pytest.raises(AccessError, match="team grant stranger PROJECT"):
        team_database.archive("stranger").chats()


def test_projects_are_given_and_taken_by_the_administrator_alone(team_database, add_chat):
    _, chat_id = add_chat("ann")
    role = 'Bo "100%s"; --'
    team_database.add_member(role, "orchard")
    members, bo = team_database.archive().store.members, team_database.archive(role)
    assert bo.chats() == [] and bo.store.members.grants() == {role: ["orchard"]}
    with pytest.raises(AccessError, match="administrator"):
        bo.store.members.grant(role, "tides")
    assert [members.grant(role, "tides") for _ in range(2)] == [True, False]
    assert [(chat.id, chat.person) for chat in bo.chats()] == [(chat_id, "ann")]
    assert [members.revoke(role, "tides") for _ in range(2)] == [True, False]
    assert bo.get(chat_id) is None
    with pytest.raises(NotFoundError, match='CREATE ROLE "nobody" LOGIN'):
        members.grant("nobody", "tides")
