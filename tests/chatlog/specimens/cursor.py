import json
import sqlite3
from contextlib import closing
from hashlib import sha256

from tests.chatlog.specimens import Expected

START = 1_770_000_000_000
TOKEN = "sign-in-token-that-must-stay-put"
DATABASE = ".config/Cursor/User/globalStorage/state.vscdb"
SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
"""


def bubble(kind, second, text="", **more):
    fields = {"bubbleId": f"b{second}", "createdAt": START + 1000 * second}
    return fields | {"type": kind, "text": text} | more


def call(second, name, params, result=None, **more):
    fields = {"name": name, "status": "completed", "params": json.dumps(params)}
    if result is not None:
        fields["result"] = json.dumps(result)
    return bubble(2, second, toolFormerData=fields | more)


def chat_rows(chat, *bubbles, **more):
    composer = {
        "composerId": chat,
        "createdAt": START,
        "workspaceIdentifier": {"uri": {"path": "/farm/orchard"}},
        "fullConversationHeadersOnly": [{"bubbleId": each["bubbleId"]} for each in bubbles],
    }
    rows = {f"bubbleId:{chat}:{each['bubbleId']}": each for each in reversed(bubbles)}
    return rows | {f"composerData:{chat}": composer | more}


def write_database(path, rows, items=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    items = {"cursorAuth/accessToken": TOKEN} | (items or {})
    with closing(sqlite3.connect(path)) as db:
        db.executescript(SCHEMA)
        for table, values in (("cursorDiskKV", rows), ("ItemTable", items)):
            for key, value in values.items():
                stored = json.dumps(value) if isinstance(value, dict) else value
                db.execute(f"INSERT INTO {table} VALUES (?, ?)", (key, stored))
        db.commit()
    return path


def message(role, *parts):
    content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return {"role": role, "content": content}


def query(text):
    return message("user", f"<user_query>\n{text}\n</user_query>")


def write_transcript(folder, chat, *messages, below=None):
    path = folder / "projects/farm-old-orchard/agent-transcripts" / (below or chat)
    path.mkdir(parents=True, exist_ok=True)
    lines = [{"role": each["role"], "message": {"content": each["content"]}} for each in messages]
    (path / f"{chat}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path / f"{chat}.jsonl"


def write_store(folder, chat, *messages):
    path = folder / "chats/0a1b" / chat / "store.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    blobs = [json.dumps(each).encode() for each in messages]
    root = b"".join(b"\x0a\x20" + sha256(blob).digest() for blob in blobs)
    root += b"\x50\x01\x4a\x14file:///farm/orchard"
    header = {"agentId": chat, "latestRootBlobId": sha256(root).hexdigest(), "createdAt": START}
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT)")
        db.execute("CREATE TABLE IF NOT EXISTS blobs (id TEXT PRIMARY KEY, data BLOB)")
        db.execute("REPLACE INTO meta VALUES ('0', ?)", (json.dumps(header).encode().hex(),))
        for blob in (*blobs, root):
            db.execute("REPLACE INTO blobs VALUES (?, ?)", (sha256(blob).hexdigest(), blob))
        db.commit()
    return path


def write(folder, grown):
    """One chat in each store."""
    count = 4 if grown else 2
    texts = ["Prune the pear", "Pruned.", "And the plum", "Done."][:count]
    tokens = {"inputTokens": 50, "outputTokens": 5}
    bubbles = [
        bubble(2, number, text, tokenCount=tokens) if number % 2 else bubble(1, number, text)
        for number, text in enumerate(texts)
    ]
    write_database(folder / "User/globalStorage/state.vscdb", chat_rows("editor", *bubbles))
    messages = [message("assistant", t) if n % 2 else query(t) for n, t in enumerate(texts)]
    write_store(folder, "cli", *messages)
    write_transcript(folder, "transcript", *messages)
    return Expected(texts[::2] * 3, texts[1::2] * 3, 25 * count, 5 * count // 2)
