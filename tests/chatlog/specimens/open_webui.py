import json
import sqlite3
from contextlib import closing

from tests.chatlog.specimens import Expected

START = 1_770_000_000
PASSWORD = "password-hash-that-must-stay-put"


def message(name, parent, role, content, **more):
    fields = {"id": name, "parentId": parent, "childrenIds": [], "timestamp": START}
    return fields | {"role": role, "content": content} | more


def item(name, *messages, current=None, **more):
    history = {
        "messages": {each["id"]: each for each in messages},
        "currentId": current or messages[-1]["id"],
    }
    fields = {"id": name, "user_id": "me", "title": "Trees", "chat": {"history": history}}
    return fields | {"created_at": START, "updated_at": START} | more


def write_export(folder, *items):
    folder.mkdir(exist_ok=True)
    (path := folder / "chat-export-1.json").write_text(json.dumps(items))
    return path


def write_database(folder, *items):
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / "webui.db")) as db:
        db.executescript(f"""
            CREATE TABLE IF NOT EXISTS auth AS SELECT '{PASSWORD}' AS password;
            CREATE TABLE IF NOT EXISTS chat(
                id PRIMARY KEY, user_id, title, chat, created_at, updated_at);
        """)
        for each in items:
            row = each | {"chat": json.dumps(each["chat"])}
            db.execute("REPLACE INTO chat VALUES (?, ?, ?, ?, ?, ?)", list(row.values()))
        db.commit()
    return folder / "webui.db"


def write(folder, grown):
    usage = {"prompt_tokens": 30, "input_tokens": 30, "completion_tokens": 4, "output_tokens": 4}
    for name, put in (("export", write_export), ("database", write_database)):
        messages = [
            message("a", None, "user", "Name a tree"),
            message(f"{name}-b", "a", "assistant", "Elm", usage=usage),
            message("c", "a", "assistant", "Oak"),
            message("d", "c", "user", "Another"),
        ]
        put(folder, item(name, *messages[: 4 if grown else 2]))
    requests, replies = ["Name a tree", "Another"], ["Elm", "Oak"]
    return Expected(requests[: 1 + grown] * 2, replies[: 1 + grown] * 2, 60, 8)
