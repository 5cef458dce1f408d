"""Invented llm databases, with only the columns that matter."""

import json
import sqlite3
from contextlib import closing
from hashlib import blake2b


class LlmLog:
    def __init__(self):
        self.rows = {"_llm_migrations": [{"name": "m001"}]}

    def row(self, table, **columns):
        self.rows.setdefault(table, []).append(columns)

    def message(self, parent, role, *parts):
        """A part is its text, or `(type, payload)`. As in llm, equal messages are one row."""
        key = (
            "b2:" + blake2b(json.dumps([parent, role, parts]).encode(), digest_size=16).hexdigest()
        )
        if all(row["hash"] != key for row in self.rows.get("messages", ())):
            self.row("messages", hash=key, parent_hash=parent, role=role)
            for position, part in enumerate(parts):
                if isinstance(part, str):
                    columns = {"type": "text", "text": part}
                else:
                    columns = {"type": part[0], "payload": json.dumps(part[1])}
                self.row("parts", message_hash=key, position=position, **columns)
        return key

    def turn(self, thread, above, *reply, tokens=(10, 1), id=None):
        """The model's answer to the message `above`, which becomes the thread's tip."""
        tip, number = self.message(above, "assistant", *reply), len(self.rows.get("turns", ()))
        self.row(
            "turns",
            id=id or f"t{number:03}",
            thread_id=thread,
            parent_message_hash=above,
            tip_message_hash=tip,
            model="model-1",
            input_tokens=tokens[0],
            output_tokens=tokens[1],
            datetime_utc=f"2026-09-01T08:00:{number:02}.000008+00:00",
        )
        self.thread(thread, tip_message_hash=tip)
        return tip

    def thread(self, key, **columns):
        if all(row["id"] != key for row in self.rows.get("threads", ())):
            self.row("threads", id=key)
        next(row for row in self.rows["threads"] if row["id"] == key).update(columns)

    def ask(self, thread, above, request, reply, **more):
        return self.turn(thread, self.message(above, "user", request), reply, **more)

    def response(self, key, prompt, response, conversation="old", **more):
        self.row(
            "responses",
            id=key,
            conversation_id=conversation,
            prompt=prompt,
            response=response,
            model="model-0",
            **{"input_tokens": 100, "output_tokens": 7} | more,
        )

    def write(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (path := folder / "logs.db").unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as db, db:
            for table, rows in self.rows.items():
                names = list(dict.fromkeys(name for row in rows for name in row))
                quoted = ", ".join(f'"{name}"' for name in names)
                db.execute(f'CREATE TABLE "{table}" ({quoted})')
                db.executemany(
                    f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})",
                    [[row.get(name) for name in names] for row in rows],
                )
        return path


def call(name, id=None, **arguments):
    return "tool_call", {"name": name, "arguments": arguments, "tool_call_id": id}


def result(name, output, id=None, **more):
    return "tool_result", {"name": name, "output": output, "tool_call_id": id, **more}
