"""Lines of invented Codex rollouts."""

import json


def uuid(moment):
    """A time-ordered id: a larger `moment` is later."""
    return f"01900000-{moment:04x}-7000-8000-0000{moment:08x}"


def line(kind, /, **payload):
    return {"timestamp": "2026-03-01T10:00:00.000Z", "type": kind, "payload": payload}


def header(thread, **more):
    given = {"id": thread, "timestamp": "2026-03-01T09:59:00Z", "cwd": "/srv/shop", "source": "cli"}
    return line("session_meta", **given | {"base_instructions": {"text": "Be brief."}} | more)


def item(kind, /, **fields):
    return line("response_item", type=kind, **fields)


def event(kind, /, **fields):
    return line("event_msg", type=kind, **fields)


def message(role, *texts):
    kind = "output_text" if role == "assistant" else "input_text"
    return item("message", role=role, content=[{"type": kind, "text": text} for text in texts])


def call(call_id, name="exec_command", arguments='{"cmd": "ls"}'):
    return item("function_call", name=name, call_id=call_id, arguments=arguments)


def output(call_id, text):
    return item("function_call_output", call_id=call_id, output=text)


def amounts(responses=1):
    each = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 10}
    return {k: n * responses for k, n in (each | {"reasoning_output_tokens": 4}).items()}


def tokens(so_far):
    """One more response of 100 tokens in and 10 out."""
    info = {"total_token_usage": amounts(so_far), "last_token_usage": amounts()}
    return event("token_count", info=info)


def turn(moment, request, reply, so_far, *work):
    return [
        event("task_started", turn_id=uuid(moment)),
        line("turn_context", turn_id=uuid(moment), model="gpt-test"),
        message("user", request),
        event("user_message", message=request),
        *work,
        event("agent_message", message=reply),
        message("assistant", reply),
        tokens(so_far),
        event("task_complete", turn_id=uuid(moment), last_agent_message=reply),
    ]


def paginated(lines, first=0):
    return [each | {"ordinal": number} for number, each in enumerate(lines, first)]


def as_bytes(lines):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in lines).encode()


def write_rollout(home, name, lines, folder="sessions/2026/03/01", suffix=".jsonl"):
    path = home / folder / f"rollout-2026-03-01T09-59-00-{name}{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(lines if isinstance(lines, bytes) else as_bytes(lines))
    return path
