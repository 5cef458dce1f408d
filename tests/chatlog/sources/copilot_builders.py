"""Invented logs of Copilot, in the CLI and in VS Code."""

import json

SESSION = "0a1b2c3d-0000-4000-8000-000000000001"
START_MS = 1_780_000_000_000


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def event(number, event_type, agent=None, **data):
    time = f"2026-06-01T10:{number // 60:02}:{number % 60:02}.000Z"
    record = {"type": event_type, "data": data, "id": f"event-{number}", "timestamp": time}
    return {**record, "agentId": agent} if agent else record


def start(**data):
    context = {"cwd": "/srv/orchard", "branch": "graft", "repository": "farm/orchard"}
    return event(0, "session.start", sessionId=SESSION, context=context, **data)


def asked(number, text, **data):
    return event(number, "user.message", content=text, transformedContent=f"<now/>{text}", **data)


def said(number, text, *calls, **data):
    requests = [{"toolCallId": key, "name": name, "arguments": given} for key, name, given in calls]
    data = {"model": "elm-1", "outputTokens": 5, "toolRequests": requests, **data}
    return event(number, "assistant.message", content=text, **data)


def returned(number, call_id, text, **result):
    result = {"content": text, **result}
    return event(number, "tool.execution_complete", toolCallId=call_id, success=True, result=result)


def shutdown(number, whole_input, output, cached=0):
    usage = {"inputTokens": whole_input, "outputTokens": output, "cacheReadTokens": cached}
    return event(number, "session.shutdown", modelMetrics={"elm-1": {"usage": usage}})


def write_events(folder, events):
    return write_lines(folder / "session-state" / SESSION / "events.jsonl", events)


def request(number, text, *parts, **fields):
    """A finished turn. A part that is a string is Markdown."""
    return {
        "requestId": f"request_{number}",
        "timestamp": START_MS + number * 60_000,
        "modelId": "copilot/elm-1",
        "message": {"text": text},
        "response": [{"value": part} if isinstance(part, str) else part for part in parts],
        "result": {"usage": {"promptTokens": 100, "completionTokens": 5}},
        **fields,
    }


def rounds(*calls, reply="Done"):
    """A result with one round for each `(name, arguments, result)`, and then the reply."""
    items, results = [], {}
    for number, (name, arguments, result) in enumerate(calls):
        call = {"id": f"call-{number}", "name": name, "arguments": json.dumps(arguments)}
        items.append({"response": "", "toolCalls": [call]})
        results[call["id"]] = {"content": [{"value": result}]}
    items.append({"response": reply, "toolCalls": []})
    return {"metadata": {"toolCallRounds": items, "toolCallResults": results}}


def session(*requests):
    return {
        "version": 3,
        "responderUsername": "GitHub Copilot",
        "sessionId": SESSION,
        "requests": list(requests),
    }


def push(*requests, **fields):
    return {"kind": 2, "k": ["requests"], "v": list(requests), **fields}


def write_operations(storage, first, *operations):
    path = storage / "chatSessions" / f"{SESSION}.jsonl"
    return write_lines(path, [{"kind": 0, "v": first}, *operations])
