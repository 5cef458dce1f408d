"""Under row-level security, a condition can lose its index with no change in what it finds."""

from fieldterm.chatlog.store.postgres.conditions import IS_OWN

LOOKUPS = [
    ("chat_folders", IS_OWN),
    ("folder_evidence", IS_OWN),
    ("edits", "name = ANY ('{gauge.py}'::text[])"),
    ("commits", "time BETWEEN 1::float8 AND 2::float8"),
    ("commits", "hash = ANY ('{abc1234}'::text[])"),
    ("links", "key = 'plan'"),
]


def test_a_members_lookups_can_use_an_index(team_database):
    team_database.add_member("ann", "tides")
    db = team_database.connect("ann")
    db.execute("SET enable_seqscan = off")
    for table, condition in LOOKUPS:
        plan = db.execute(f"EXPLAIN SELECT FROM {table} WHERE {condition}").fetchall()
        assert any("Index Cond" in line for (line,) in plan), (table, condition)
