"""Invented ATIF trajectories."""


def step(source, message="", calls=(), results=(), tokens=None, **more):
    """`calls` are `(id, name, arguments)`; `tokens` is `(prompt, completion)`."""
    made = {"source": source, "message": message, **more}
    if calls:
        keys = "tool_call_id", "function_name", "arguments"
        made["tool_calls"] = [dict(zip(keys, call, strict=True)) for call in calls]
    if results:
        made["observation"] = {"results": list(results)}
    if tokens:
        made["metrics"] = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    return made


def result(call, content="", **more):
    return {"source_call_id": call, "content": content, **more}


def trajectory(*steps, **more):
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": "run-1",
        "agent": {"name": "miller", "version": "1", "model_name": "model-1"},
        "steps": [{"step_id": number, **one} for number, one in enumerate(steps, 1)],
        **more,
    }
