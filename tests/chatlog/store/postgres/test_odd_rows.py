"""A teammate can put anything in their own rows. That must not spoil the archive for others."""

from contextlib import suppress

import psycopg
import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import chunks
from tests.chatlog.projects.chats import CodingChat
from tests.chatlog.store.postgres.test_access_by_sql import column

ESCAPES = "\x1b]0;title\x07\x1b[2J[/bold]\r\n../../etc/passwd"
ODD_VALUES = {
    "extreme": {
        "text": ESCAPES,
        "text[]": [ESCAPES],
        "bytea": b"\xff\x00\x1b\x01",
        "bigint": 2**63 - 1,
        "integer": 2**20 - 1,
        "double precision": 1e308,
    },
    "negative": {
        "text": '[1, {"a": null}]',
        "text[]": [None],
        "bytea": chunks.compress(b"\x91\x90"),
        "bigint": -(2**63),
        "integer": -1,
        "double precision": float("nan"),
    },
}
# These tie the rows together, or hide the chat from lists.
KEPT = ("id", "chat", "project", "owner", "slot", "parent", "blocks")
COMMANDS = [
    ("list",),
    ("list", "--json"),
    ("search", "harbour"),
    ("search", "--json", "harbour"),
    ("search", "--chats", "harbour"),
    ("search", "file:harbour.py"),
    ("search", "branch:main"),
    ("recall", "harbour"),
]


def spoil(db, values, tables):
    """Give each column of this member's rows the odd value for its type, if the server lets it."""
    columns = db.execute(
        "SELECT table_name, column_name, format_type(udt_name::regtype, NULL)"
        " FROM information_schema.columns WHERE table_schema = 'fieldterm'"
        " AND is_identity = 'NO' AND is_generated = 'NEVER'"
    ).fetchall()
    changed = 0
    for table, name, kind in columns:
        if table in tables and kind in values and name not in KEPT:
            with suppress(psycopg.IntegrityError, psycopg.errors.InsufficientPrivilege):
                update = f"UPDATE {table} SET {name} = %s::{kind} WHERE owner = session_user"
                changed += db.execute(update, [values[kind]]).rowcount
    return changed


@pytest.mark.parametrize("values", ODD_VALUES)
def test_one_odd_chat_breaks_no_list_or_search(team_database, home, run, values):
    logs = {}
    for member in ("ann", "mallory"):
        url = team_database.add_member(member, "tides")
        log = logs[member] = CodingChat(f"/home/{member}/tides", branch="main")
        log.turn("Chart the harbour.", "I charted the harbour.")
        log.edit("harbour.py").shell("git commit -m Chart", "[main 1a2b3c4] Chart")
        log.write(home / member)
        index(team_database.archive(member, home / member), [home / member / ".claude/projects"])
    assert run("team", "init", url).code == 0
    db = team_database.connect("mallory")
    [odd_chat] = column(db, "SELECT id FROM chats WHERE owner = 'mallory'")
    tables = column(
        db,
        "SELECT table_name FROM information_schema.columns"
        " WHERE table_schema = 'fieldterm' AND column_name = 'owner'",
    )

    def check(*command, wanted="", codes=(0,)):
        outcome = run(*command, "--team")
        text = outcome.out + outcome.err
        assert "went wrong inside" not in text and "\x1b" not in text, command
        assert outcome.code in codes and wanted in outcome.out, outcome

    # A chat whose chunks are damaged is passed over, so they are spoilt last.
    for spoilt in ({"chats"}, set(tables) - {"chats", "chunks"}, {"chunks"}):
        assert spoil(db, ODD_VALUES[values], spoilt)
        for command in COMMANDS:
            check(*command, wanted=logs["ann"].name)
        check("stats")
        for command in ("read", "show"):
            check(command, logs["ann"].name, wanted="tides")
            check(command, odd_chat, codes=(0, 1))
