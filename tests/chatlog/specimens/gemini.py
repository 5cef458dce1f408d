import json

from tests.chatlog.specimens import Expected

SESSION = "5eed0001-aaaa-4bbb-8ccc-000000000001"
HEADER = {"sessionId": SESSION, "projectHash": "0" * 64, "startTime": "2026-03-01T09:00:00Z"}


def user(message_id, content, **more):
    parts = [{"text": content}] if isinstance(content, str) else content
    return {"id": message_id, "type": "user", "content": parts, **more}


def reply(message_id, content, **more):
    return {"id": message_id, "type": "gemini", "content": content, "model": "g-1", **more}


def tokens(sent, output, **more):
    return {"input": sent, "output": output, **more}


def response(call_id, output, name="glob"):
    return {"functionResponse": {"id": call_id, "name": name, "response": {"output": output}}}


def call(call_id, output=None, name="glob", **more):
    result = None if output is None else [response(call_id, output, name)]
    return {"id": call_id, "name": name, "args": {"pattern": "*"}, "result": result, **more}


def snapshot(*messages):
    return {"$set": {"messages": list(messages)}}


CONTEXT = user("ctx", "<session_context>\nIt is Sunday.\n</session_context>")


def write_log(folder, *records, header=HEADER, name="session-2026-03-01T09-00-5eed0001.jsonl"):
    path = folder / "tmp" / "orchard" / "chats" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".json":
        path.write_text(json.dumps({**header, "messages": records}, indent=2))
    else:
        path.write_text("".join(json.dumps(record) + "\n" for record in (header, *records)))
    return path


def write(folder, grown):
    looking = reply("r1", "Looking.", tokens=tokens(100, 7, cached=40, thoughts=3))
    records = [snapshot(CONTEXT), user("q1", "Count the trees"), looking]
    expected = Expected(["Count the trees"], ["Looking."], 100, 10)
    if grown:
        records += [
            {**looking, "toolCalls": [call("c1", "plum.txt")]},
            user("e1", [response("c1", "plum.txt")]),
            reply("r2", "One.", tokens=tokens(120, 2)),
            user("q2", "Why?"),
            {"$rewindTo": "q2"},
            user("q3", "Which?"),
            reply("r3", "A plum.", tokens=tokens(130, 4)),
            snapshot(
                CONTEXT,
                user("s1", "<state_snapshot>One tree.</state_snapshot>"),
                reply("a1", [{"text": "Got it. Thanks!"}]),
                user("k1", "Which?"),
                reply("k2", [{"text": "A plum."}]),
            ),
        ]
        requests, replies = ["Count the trees", "Why?", "Which?"], ["Looking.", "One.", "A plum."]
        expected = Expected(requests, replies, 350, 16)
    write_log(folder, *records)
    return expected
