"""Entries of invented Pi and Fa logs. An entry's id is a number, which is also its second."""

import json

USAGE = {"input": 10, "output": 5, "cacheRead": 70, "cacheWrite": 20, "cost": {"total": 0.25}}


def header(session="tree", **more):
    given = {"type": "session", "version": 3, "id": session, "timestamp": "2026-03-01T09:00:00Z"}
    return given | {"cwd": "/srv/orchard"} | more


def entry(number, parent, kind, **fields):
    place = {"id": f"{number:08x}", "parentId": parent and f"{parent:08x}"}
    stamp = f"2026-03-01T10:{number // 60:02}:{number % 60:02}.000Z"
    return {"type": kind, **place, "timestamp": stamp, **fields}


def message(number, parent, role, **fields):
    return entry(number, parent, "message", message={"role": role, **fields})


def user(number, parent, content):
    return message(number, parent, "user", content=content)


def assistant(number, parent, *content, **more):
    content = [{"type": "text", "text": c} if isinstance(c, str) else c for c in content]
    fields = {"content": content, "model": "elm-1", "usage": USAGE, "stopReason": "stop"}
    return message(number, parent, "assistant", **fields | more)


def call(call_id, name="bash", **arguments):
    return {"type": "toolCall", "id": call_id, "name": name, "arguments": arguments}


def result(number, parent, call_id, text, **more):
    content = [{"type": "text", "text": text}]
    return message(number, parent, "toolResult", toolCallId=call_id, content=content, **more)


def as_bytes(entries):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in entries).encode()


def write_log(folder, entries):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"2026-03-01T09-00-00-000Z_{entries[0]['id']}.jsonl"
    path.write_bytes(as_bytes(entries))
    return path
