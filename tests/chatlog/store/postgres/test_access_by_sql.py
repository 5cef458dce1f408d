"""What a member can do with plain SQL, for every table and function that the catalog lists.

Ann has the projects tides and vault, Bob has tides, and Eve has only kites.
"""

from contextlib import suppress

import psycopg
import pytest
from psycopg import errors

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store.lens_interface import PushedLens, TeamLens
from tests.chatlog.projects.chats import CodingChat

_IN_SCHEMA = "'fieldterm'::regnamespace"
ADMINISTRATORS_TABLES = {"migrations", "team_projects", "grants"}
# Rows for the tables that indexing these chats leaves empty.
MORE_ROWS = [
    "INSERT INTO images (chat, key, project, data) SELECT id, 'k', project, 'png' FROM chats",
    "INSERT INTO links (chat, chunk, project, address, kind, key)"
    " SELECT id, 0, project, 'a', 'plan', 'k' FROM chats",
    "INSERT INTO notes (note) VALUES ('n')",
    "INSERT INTO forgotten (chat, path, fingerprint, marks) VALUES ('c', 'p', 'f', '')",
    "INSERT INTO unsettled (chat) VALUES ('c')",
    "INSERT INTO underived (name, chat) VALUES ('n', 'c')",
    "INSERT INTO found_lenses (path, folder, name, markup, record) VALUES ('p', 'f', 'n', '', '')",
    "INSERT INTO title_hints (folder, mark, title) VALUES ('f', 'm', 't')",
    "INSERT INTO marks (chat, folder, marks) VALUES ('c', 'f', '{}')",
]


@pytest.fixture
def team(team_database, home):
    """Every table has rows of Ann's. Only her chat in vault has the word zanzibar."""
    team_database.add_member("ann", "tides", "vault")
    team_database.add_member("bob", "tides")
    team_database.add_member("eve", "kites")
    for project, word in (("tides", "harbour"), ("vault", "zanzibar")):
        log = CodingChat(f"/home/ann/{project}", branch="main", remote=f"example.org:{project}")
        log.turn(f"Chart {word}.", f"I charted {word}.")
        log.edit(f"{word}.py").shell("git commit -m Chart", f"[main 1a2b3c4] Chart {word}")
        log.write(home / "ann")
    archive = team_database.archive("ann", home / "data")
    archive.folder.mkdir()
    index(archive, [home / "ann/.claude/projects"])
    for chat in archive.chats():
        lens = TeamLens(
            project=chat.project, root=chat.id, chat=chat.id, name="gist", members=[chat.id]
        )
        archive.store.lenses.write(lens, PushedLens("laptop", "signature", 1))
    ann = team_database.connect("ann")
    for statement in MORE_ROWS:
        ann.execute(statement)
    return team_database


def column(db, statement, values=None):
    return [row[0] for row in db.execute(statement, values)]


def tables(db):
    """The columns of each table that can be given a value."""
    return dict(
        db.execute(
            "SELECT relname::text, array_agg(attname::text ORDER BY attnum) FROM pg_class"
            " JOIN pg_attribute ON attrelid = pg_class.oid"
            f" WHERE relnamespace = {_IN_SCHEMA} AND relkind IN ('r', 'p') AND attnum > 0"
            " AND NOT attisdropped AND attgenerated = '' AND attidentity = '' GROUP BY 1"
        )
    )


def members_tables(db):
    return {name: row for name, row in tables(db).items() if name not in ADMINISTRATORS_TABLES}


def rows(db, table, condition="TRUE"):
    """A table that a member may not read at all has no rows for them."""
    try:
        return sorted(column(db, f"SELECT to_jsonb(t)::text FROM {table} t WHERE {condition}"))
    except errors.InsufficientPrivilege:
        return []


def everything(db):
    return {table: rows(db, table) for table in tables(db)}


def gaps(db):
    """What in the schema would let a member get round row-level security."""
    relations = f"SELECT relname::text FROM pg_class WHERE relnamespace = {_IN_SCHEMA} AND"
    definers = (
        f"SELECT proname::text FROM pg_proc WHERE pronamespace = {_IN_SCHEMA} AND prosecdef AND"
    )
    checks = {
        "no row-level security": f"{relations} relkind IN ('r', 'p', 'm', 'f')"
        " AND NOT relrowsecurity",
        "no policy": f"{relations} relkind IN ('r', 'p')"
        " AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = pg_class.oid)",
        "reads as its owner": f"{relations} relkind = 'v'"
        " AND NOT coalesce('security_invoker=true' = ANY (reloptions), false)",
        "a privilege that ignores policies": f"{relations} relkind IN ('r', 'p')"
        " AND has_table_privilege('bob', oid, 'TRUNCATE, TRIGGER, REFERENCES')",
        "can be set": f"{relations} CASE WHEN relkind = 'S'"
        " THEN has_sequence_privilege('bob', oid, 'UPDATE') END",
        "no fixed search path": f"{definers}"
        " NOT coalesce('search_path=fieldterm, pg_temp' = ANY (proconfig), false)",
        "can be a trigger on a member's table": f"{definers} prorettype = 'trigger'::regtype"
        " AND has_function_privilege('bob', oid, 'EXECUTE')",
    }
    return sorted(f"{name}: {gap}" for gap, query in checks.items() for name in column(db, query))


def test_nothing_in_the_schema_escapes_row_level_security(team_database):
    team_database.add_member("bob", "tides")
    admin = team_database.connect()
    assert gaps(admin) == []

    admin.execute(
        "CREATE TABLE extra (text text); GRANT ALL ON extra TO PUBLIC;"
        " CREATE VIEW everyone AS SELECT * FROM chats;"
        " CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS 'BEGIN END'"
    )
    assert gaps(admin) == [
        "everyone: reads as its owner",
        "extra: a privilege that ignores policies",
        "extra: no policy",
        "extra: no row-level security",
        "hook: can be a trigger on a member's table",
        "hook: no fixed search path",
    ]


def test_a_member_reads_only_the_projects_that_they_were_given(team):
    admin, bob, eve = map(team.connect, ("admin", "bob", "eve"))
    empty = [table for table in tables(admin) if not rows(admin, table)]
    assert not empty, "add to MORE_ROWS, or nothing is proved of these tables"

    for table, columns in members_tables(admin).items():
        assert rows(eve, table) == [], table
        given = rows(admin, table, "project = 'tides'") if "project" in columns else []
        assert rows(bob, table) in (given, []), table
    assert column(bob, "SELECT project FROM chats JOIN chunks USING (project)") == ["tides"]
    assert column(bob, "SELECT project FROM lenses") == ["tides"]
    assert column(eve, "SELECT member FROM grants") == ["eve"]
    assert column(eve, "SELECT project FROM team_projects") == ["kites"]

    # The planner's statistics hold sample values.
    admin.execute(f"ANALYZE {', '.join(tables(admin))}")
    samples = "SELECT tablename FROM pg_stats WHERE schemaname = 'fieldterm'"
    assert column(admin, samples) and not column(eve, samples)

    admin.execute("DELETE FROM grants WHERE member = 'bob'")
    assert not any(rows(bob, table) for table in members_tables(admin))


@pytest.mark.parametrize("member", ["bob", "eve"])
def test_a_member_changes_nothing_that_another_pushed(team, member):
    admin, db = team.connect(), team.connect(member)
    before = everything(admin)
    for table, columns in tables(admin).items():
        for statement in (
            f"UPDATE {table} SET {columns[0]} = {columns[0]}",
            f"DELETE FROM {table}",
        ):
            with suppress(errors.InsufficientPrivilege):
                assert db.execute(statement).rowcount == 0, statement
        with pytest.raises(errors.InsufficientPrivilege):
            db.execute(f"TRUNCATE {table} CASCADE")
        listed = ", ".join(columns)
        copy = (
            f"INSERT INTO {table} ({listed})"
            f" SELECT {listed} FROM jsonb_populate_record(NULL::{table}, %s)"
        )
        for row in before[table]:
            with pytest.raises(errors.InsufficientPrivilege):
                db.execute(copy, [row])
    assert everything(admin) == before


def test_a_member_cannot_attach_rows_to_anothers_chat_or_give_their_own_away(team):
    admin, bob = team.connect(), team.connect("bob")
    for table, columns in members_tables(admin).items():
        # Each row needs a chat, a chunk or a lens of the same owner. A lens itself needs none.
        [writable] = column(bob, "SELECT has_table_privilege(%s, 'INSERT')", [table])
        if writable and "project" in columns and table not in ("chats", "lenses"):
            tied = admin.execute(
                "SELECT FROM pg_constraint WHERE conrelid = %s::regclass AND contype = 'f'"
                " AND pg_get_constraintdef(oid) ~ 'KEY \\([^)]*\\mowner\\M.*ON DELETE CASCADE'",
                [table],
            )
            assert tied.rowcount, table
    with pytest.raises(errors.ForeignKeyViolation):
        bob.execute(
            "INSERT INTO chunks (chat, number, project, slot, nodes, tools)"
            " SELECT id, 9, project, 9, '', '' FROM chats"
        )
    bob.execute("INSERT INTO chats (id, project) VALUES ('mine', 'tides')")
    for change in ("owner = 'ann'", "project = 'vault'"):
        with pytest.raises(errors.InsufficientPrivilege):
            bob.execute(f"UPDATE chats SET {change} WHERE id = 'mine'")
    with pytest.raises(errors.InsufficientPrivilege):
        bob.execute(
            "INSERT INTO chats (id, project) SELECT id, project FROM chats WHERE owner = 'ann'"
            " ON CONFLICT (id) DO UPDATE SET owner = 'bob'"
        )


def test_a_member_cannot_become_someone_else_or_change_the_rules(team):
    eve = team.connect("eve")
    for statement in [
        "SET ROLE ann",
        "SET SESSION AUTHORIZATION ann",
        "INSERT INTO grants VALUES ('eve', 'vault')",
        "UPDATE grants SET project = 'vault'",
        "ALTER TABLE chats DISABLE ROW LEVEL SECURITY",
        "CREATE POLICY mine ON chats USING (true)",
        "CREATE TABLE fieldterm.mine ()",
        "DROP FUNCTION given_projects CASCADE",
        "CALL share_by_project('grants')",
        "SET row_security = off; SELECT FROM chats",
    ]:
        with pytest.raises(errors.InsufficientPrivilege):
            eve.execute(statement)
    eve.execute(
        "CREATE TEMPORARY TABLE grants AS SELECT 'eve' AS member, 'vault' AS project;"
        " GRANT SELECT ON pg_temp.grants TO PUBLIC; SET search_path = pg_temp, fieldterm"
    )
    assert column(eve, "SELECT given_projects()") == [["kites"]]
    assert column(eve, "SELECT id FROM chats") == []


# For each function that runs as the administrator, a query that finds something of vault's.
READERS = {
    "given_projects": "SELECT 1 WHERE 'vault' = ANY (given_projects())",
    "segments_matching": "SELECT 1 FROM unnest('{prose,detail}'::text[]) tier,"
    " segments_matching(tier, 'zanzibar')",
    "sampled_segments": "SELECT 1 FROM unnest('{prose,detail}'::text[]) tier,"
    " sampled_segments(tier, 'zanzibar')",
}
# And for each of those that write, a call that is aimed at vault's chat.
WRITERS = {
    "remove_own_chats": "SELECT remove_own_chats(ARRAY[%(chat)s])",
    "free_slot": "SELECT free_slot(0)",
}


def test_functions_that_run_as_the_administrator_apply_the_same_rules(team):
    admin, ann, bob = map(team.connect, ("admin", "ann", "bob"))
    callable_definers = column(
        admin,
        f"SELECT proname::text FROM pg_proc WHERE pronamespace = {_IN_SCHEMA} AND prosecdef"
        " AND has_function_privilege('bob', oid, 'EXECUTE')",
    )
    assert set(callable_definers) == {*READERS, *WRITERS}, "each needs a probe here"

    chat, slot = admin.execute("SELECT chat, slot FROM chunks WHERE project = 'vault'").fetchone()
    target = {"chat": chat, "slot": slot}
    for name, query in READERS.items():
        assert ann.execute(query, target).fetchall(), name
        assert not bob.execute(query, target).fetchall(), name
    before = everything(admin)
    for name, call in WRITERS.items():
        with suppress(errors.InsufficientPrivilege, psycopg.IntegrityError):
            bob.execute(call, target)
        assert everything(admin) == before, name


def test_removing_a_chat_leaves_no_row_in_its_project(team):
    admin, ann = team.connect(), team.connect("ann")
    [chat] = column(ann, "SELECT id FROM chats WHERE project = 'vault'")
    admin.execute("DELETE FROM grants WHERE member = 'ann'")
    ann.execute("SELECT remove_own_chats(%s)", [[chat]])
    for table, columns in members_tables(admin).items():
        if "project" in columns:
            assert rows(admin, table, "project = 'vault'") == [], table
            assert rows(admin, table, "project = 'tides'"), table


def test_a_query_plan_does_not_tell_whether_a_hidden_row_met_a_condition(team):
    admin, eve = team.connect(), team.connect("eve")
    eve.execute("SET enable_indexscan = off; SET enable_bitmapscan = off")

    def plan(statement):
        options = "ANALYZE, COSTS off, TIMING off, SUMMARY off"
        return [line for line in column(eve, f"EXPLAIN ({options}) {statement}") if "'" not in line]

    for table, columns in members_tables(admin).items():
        if "project" in columns:
            start = f"SELECT FROM {table} WHERE project"
            assert plan(f"{start} = 'vault'") == plan(f"{start} = 'other'"), table
    for statement in [
        "SELECT FROM chats WHERE opening >= '{}'",
        "SELECT FROM chats WHERE opening >= ANY (ARRAY['{}'])",
        "SELECT FROM text_segments WHERE blocks[1] >= '{}'",
        "UPDATE chats SET name = id WHERE opening >= '{}'",
        "DELETE FROM commits WHERE subject >= '{}'",
    ]:
        assert plan(statement.format("A")) == plan(statement.format("zzz")), statement


def test_the_planner_keeps_no_samples_of_text(team):
    admin = team.connect()
    admin.execute("ANALYZE chats, chunks, turns, commits, lenses")
    sampled = column(admin, "SELECT attname::text FROM pg_stats WHERE schemaname = 'fieldterm'")
    assert "owner" in sampled
    assert not {"opening", "given_title", "nodes", "tools", "subject", "markup"} & set(sampled)


def test_a_member_cannot_pass_a_chat_off_as_anothers_or_as_part_of_it(team):
    bob, archive = team.connect("bob"), team.archive("bob")
    [anns] = archive.chats()
    with pytest.raises(errors.CheckViolation):
        bob.execute("INSERT INTO chats (id, project) VALUES (%s, 'tides')", [anns.name])
    add = "INSERT INTO chats (id, project, blocks, parent) VALUES (%s, 'tides', 1, %s)"
    bob.execute(add, ["first", anns.id])
    bob.execute(add, ["second", "first"])
    assert [chat.id for chat in archive.children_of("first")] == ["second"]
    bob.execute("UPDATE chats SET parent = %s WHERE id = 'second'", [anns.id])
    assert archive.children_of(anns.id) == []
