"""Machines that push to a team, and what the team then holds."""

from collections import Counter

import msgspec
from msgspec.structs import replace

from fieldterm.chatlog.search import parse_query, search
from fieldterm.chatlog.store import chunks


class Machine:
    """A home folder whose person has joined the team. Calling it runs a command there."""

    def __init__(self, home, url, run, monkeypatch):
        self.home, self._run, self._monkeypatch = home, run, monkeypatch
        home.mkdir()
        assert self("team", "init", url).code == 0

    def __call__(self, *arguments):
        self._monkeypatch.setenv("HOME", str(self.home))
        return self._run(*arguments)

    def write(self, *logs):
        for log in logs:
            log.write(self.home)
        assert self("index").code == 0

    def push(self, *arguments):
        outcome = self("team", "push", "--yes", "--json", *arguments)
        assert outcome.code == 0, outcome.err
        return outcome.json


def team_contents(team, words=("apples", "harvest")):
    """All that a member can get from the team's archive, without what counts its writes."""
    chats = {}
    for info in team.all_chats():
        store = team.store.chats
        chats[info.id] = (
            replace(info, revision=0),
            {number: store.chunk(info.id, number) for number in store.chunk_numbers(info.id)},
            store.dropped_nodes(info.id),
            team.store.work.edits_of_chat(info.id),
        )
    hits = {
        word: Counter(hit.address for hit in search(team, parse_query(word), 100_000))
        for word in words
    }
    return chats, hits, sorted(team.store.chats.activity(), key=lambda chat: chat.id)


def all_stored_text(database):
    """Every row of every table as text, with the chunks unpacked."""
    connection = database.connect()
    tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'fieldterm'")
    parts = []
    for [table] in tables.fetchall():
        for row in connection.execute(f"SELECT * FROM {table}"):
            for value in row:
                if isinstance(value, bytes) and value.startswith(b"\x28\xb5\x2f\xfd"):
                    value = msgspec.msgpack.decode(chunks.decompress(value))
                parts.append(repr(value))
    return "\n".join(parts)
