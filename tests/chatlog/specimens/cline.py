import json

from tests.chatlog.specimens import Expected

START = 1770000000000
TASK = "1770000000000"


def say(at, kind, text="", type="say", **more):
    text = text if isinstance(text, str) else json.dumps(text)
    return {"ts": START + at, "type": type, type: kind, "text": text, **more}


def ask(at, kind, text="", **more):
    return say(at, kind, text, "ask", **more)


def request(at, text, **usage):
    environment = "<environment_details>\n# Current Working Directory (/srv/orchard) Files\n"
    return say(at, "api_req_started", {"request": f"{text}\n\n{environment}", **usage})


def write_task(folder, records, extension="saoudrizwan.claude-dev", task=TASK, **others):
    path = folder / extension / "tasks" / task / "ui_messages.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(records))
    for name, value in others.items():
        path.with_name(f"{name}.json").write_text(json.dumps(value))
    return path


def write_tasks(folder, grown, extension):
    records = [
        say(0, "text", "Name a tree"),
        request(1, "<task>Name a tree</task>", tokensIn=9, tokensOut=2, cacheReads=40),
        say(2, "text", "Looking."),
        say(2, "tool", {"tool": "readFile", "path": "trees.txt", "content": "/srv/trees.txt"}),
    ]
    expected = Expected(["Name a tree"], ["Looking."], 49, 2)
    if grown:
        records += [
            request(3, "[read_file for 'trees.txt'] Result:\nelm", tokensIn=5, tokensOut=1),
            say(4, "completion_result", "Elm."),
            ask(5, "completion_result", "Elm."),
            say(6, "user_feedback", "Thanks"),
        ]
        expected = Expected(["Name a tree", "Thanks"], ["Looking.", "Elm."], 54, 3)
    write_task(folder, records, extension)
    return expected


def message(number, role, *content, **more):
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    return {"id": f"msg_{number}", "role": role, "content": parts, "ts": START + number, **more}


def write_session(folder, messages, agent="lead", name="17_abcde"):
    path = folder / "sessions" / "17_abcde" / f"{name}.messages.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    document = {"version": 1, "agent": agent, "sessionId": "17_abcde", "messages": messages}
    path.write_text(json.dumps(document, indent=1))
    return path


def write(folder, grown):
    expected = write_tasks(folder, grown, "saoudrizwan.claude-dev")
    metrics = {"inputTokens": 100, "outputTokens": 5, "cacheReadTokens": 60}
    messages = [
        message(1, "user", '<user_input mode="act">Name a shrub</user_input>'),
        message(2, "assistant", "Hazel.", metrics=metrics),
    ]
    expected.requests.append("Name a shrub")
    expected.replies.append("Hazel.")
    expected.input_tokens += 100
    expected.output_tokens += 5
    if grown:
        messages.append(message(3, "user", "Another"))
        expected.requests.append("Another")
    write_session(folder, messages)
    return expected
