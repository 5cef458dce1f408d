"""Each conversation in the database, from the old tables, the new ones or both."""

from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.llm.messages import TURN_COLUMNS, MessageReader
from fieldterm.chatlog.sources.llm.responses import add_responses
from fieldterm.chatlog.sources.llm.tables import Row, Tables, cell_text
from fieldterm.chatlog.sources.llm.tree import TreeBuilder
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.coerce import parse_time
from fieldterm.chatlog.sources.shared.foreign_database import open_read_only

SOURCE = "llm"


def read_database(reading: Reading) -> Iterator[Part]:
    with open_read_only(reading) as db:
        yield from _DatabaseReader(Tables(db), reading).chats()


class _DatabaseReader:
    def __init__(self, tables: Tables, reading: Reading) -> None:
        self._tables = tables
        self._reading = reading
        # Threads are read first, or a tip that llm added meanwhile would have no turn.
        threads = tables.select("threads", "id name tip_message_hash forked_from datetime_utc")
        self._threads = {cell_text(thread["id"]): thread for thread in threads}
        self._turns = self._calls_by_chat("turns", "thread_id", set())
        in_both = {turn for turns in self._turns.values() for turn in turns}
        self._responses = self._calls_by_chat("responses", "conversation_id", in_both)

    def _calls_by_chat(self, table: str, column: str, excluded: set[Any]) -> dict[str, list[Any]]:
        """Return each chat's model call ids in time order. A call with no chat is its own chat."""
        calls: dict[str, list[Any]] = {}
        rows = self._tables.select(table, f"id {column}")
        for row in sorted(rows, key=lambda row: cell_text(row["id"])):
            if row["id"] not in excluded:
                calls.setdefault(cell_text(row[column] or row["id"]), []).append(row["id"])
        return calls

    def chats(self) -> Iterator[Part]:
        keys = sorted({*self._threads, *self._turns, *self._responses}, reverse=True)
        size = self._reading.path.stat().st_size
        for number, key in enumerate(keys, 1):
            if chat := self._chat(key):
                yield chat
            self._reading.report_bytes(size * number // len(keys))

    def _chat(self, key: str) -> Part | None:
        row = self._threads.get(key, {})
        tree = TreeBuilder(self._tables, self._reading)
        messages = MessageReader(tree, self._tables, self._reading)
        ends = add_responses(self._responses.get(key, []), tree, self._tables)
        turns = self._turns_of(key)
        if ends and turns:
            messages.continue_from(ends, turns[0])
        for turn in [*self._inherited_turns(key, turns), *turns]:
            tip = turn["tip_message_hash"] or turn["parent_message_hash"]
            tree.add_usage(messages.add_messages_to(tip, turn), turn)
        tip = row.get("tip_message_hash")
        head = messages.add_messages_to(tip, row) if tip else None
        if not tree.nodes:
            return None
        conversation = self._tables.select_one("conversations", "name", "id", key)
        name = cell_text(conversation.get("name") or row.get("name"))
        times = (parse_time(row.get("datetime_utc")), *(node.time for node in tree.nodes.values()))
        info = ChatInfo(
            id=chat_id(SOURCE, key),
            source=SOURCE,
            source_id=key,
            name=f"{SOURCE}/{key[-8:]}",  # A ULID begins with its time, so its end tells more.
            title="" if name.endswith("…") else name,  # llm's default is a shortened prompt.
            project=SOURCE,
            head=head or next(reversed(tree.nodes)),
            updated=max(times),
            forked=bool(row.get("forked_from")),
        )
        return Part(info, list(tree.nodes.values()))

    def _turns_of(self, key: str) -> list[Row]:
        ids = self._turns.get(key, ())
        return list(
            filter(
                None,
                (self._tables.select_one("turns", TURN_COLUMNS, "id", turn_id) for turn_id in ids),
            )
        )

    def _inherited_turns(self, key: str, own_turns: list[Row]) -> list[Row]:
        """Return the turns that a fork shares with its origins. The archive counts them once."""
        origins = [key]
        while origin := cell_text(self._threads.get(origins[-1], {}).get("forked_from")):
            if origin in origins:
                break
            origins.append(origin)
        if len(origins) == 1:
            return []
        shared_messages = set()
        message_hash = (
            own_turns[0]["parent_message_hash"]
            if own_turns
            else self._threads[key]["tip_message_hash"]
        )
        while message_hash and message_hash not in shared_messages:
            shared_messages.add(message_hash)
            message_hash = self._tables.select_one(
                "messages", "parent_hash", "hash", message_hash
            ).get("parent_hash")
        turns = (turn for origin in reversed(origins[1:]) for turn in self._turns_of(origin))
        return [turn for turn in turns if turn["tip_message_hash"] in shared_messages]
