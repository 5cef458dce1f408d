import json
import sqlite3
from contextlib import closing

from tests.chatlog.specimens import Expected

START = 1_770_000_000_000
SCHEMA_1 = """
CREATE TABLE IF NOT EXISTS session(
    id PRIMARY KEY, parent_id, directory, title, revert, time_created, time_updated);
CREATE TABLE IF NOT EXISTS message(id PRIMARY KEY, session_id, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS part(
    id PRIMARY KEY, message_id, session_id, time_created, time_updated, data);
"""


def text(words, **more):
    return {"type": "text", "text": words, **more}


def tool(name, arguments, output="", status="completed", **state):
    state |= {"status": status, "input": arguments, "output": output}
    return {"type": "tool", "tool": name, "state": state}


def tokens(sent, output, reasoning=0, read=0, **more):
    return {"input": sent, "output": output, "reasoning": reasoning, "cache": {"read": read}} | more


def message(role, name, second, *parts, **info):
    info |= {"id": f"msg_{name}", "role": role, "time": {"created": START + 1000 * second}}
    parts = [text(part) if isinstance(part, str) else part for part in parts]
    return {"info": info, "parts": [{"id": f"prt_{name}_{n}"} | p for n, p in enumerate(parts)]}


def user(*arguments, **info):
    return message("user", *arguments, **info)


def reply(*arguments, **info):
    return message("assistant", *arguments, modelID="m-1", **info)


def session(*messages, name="one", **info):
    usual = {"id": f"ses_{name}", "directory": "/farm/orchard", "title": "Trees"}
    time = {"created": START, "updated": START}
    return {"info": usual | {"time": time} | info, "messages": list(messages)}


def insert(db, *sessions):
    def data(record):
        return json.dumps({key: value for key, value in record.items() if key != "id"})

    db.executescript(SCHEMA_1)
    for each in sessions:
        info = each["info"]
        undo = json.dumps(info["revert"]) if "revert" in info else None
        row = info["id"], info.get("parentID"), info["directory"], info["title"], undo, START, START
        db.execute("REPLACE INTO session VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        for item in each["messages"]:
            own, time = item["info"]["id"], item["info"]["time"]["created"]
            row = own, info["id"], time, time, data(item["info"])
            db.execute("REPLACE INTO message VALUES (?, ?, ?, ?, ?)", row)
            for part in item["parts"]:
                row = part["id"], own, info["id"], time, time, data(part)
                db.execute("REPLACE INTO part VALUES (?, ?, ?, ?, ?, ?)", row)
    db.commit()


def write_database(folder, *sessions, name="opencode.db"):
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / name)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        insert(db, *sessions)
    return folder / name


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))
    return path


def write_storage(folder, each, oldest=False):
    name = each["info"]["id"]
    top = folder / ("project/orchard/storage/session" if oldest else "storage")
    for item in each["messages"]:
        own = item["info"]["id"]
        write_json(top / "message" / name / f"{own}.json", item["info"])
        for part in item["parts"]:
            write_json(top / "part" / (name if oldest else "") / own / f"{part['id']}.json", part)
    return write_json(top / ("info" if oldest else "session/p1") / f"{name}.json", each["info"])


def write(folder, grown):
    """One session in each layout."""
    expected = Expected([], [])
    writers = {
        "database": lambda each: write_database(folder, each),
        "storage": lambda each: write_storage(folder, each),
        "export": lambda each: write_json(folder / "export.json", each),
    }
    for number, (name, put) in enumerate(writers.items()):
        at, listing = 10 * number, ("a.txt", "completed") if grown else ("", "running")
        look = tool("bash", {"command": "ls"}, *listing)
        messages = [
            user(f"{name}1", at, f"List the {name}"),
            reply(f"{name}2", at + 1, "Looking.", look, tokens=tokens(60, 7, 3, 40)),
            user(f"{name}3", at + 2, "Thanks"),
            reply(f"{name}4", at + 3, "Welcome.", tokens=tokens(20, 2)),
        ]
        undo = {"revert": {"messageID": f"msg_{name}3"}} if grown and name == "export" else {}
        put(session(*messages[: 4 if grown else 2], name=name, **undo))
        expected.requests += [f"List the {name}", "Thanks"][: 1 + grown]
        expected.replies += ["Looking.", "Welcome."][: 1 + grown]
        expected.input_tokens += 120 if grown else 100
        expected.output_tokens += 12 if grown else 10
    return expected
