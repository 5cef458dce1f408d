"""An answer in each wire format. Each generator yields None where the text has ended."""

import itertools
import json

from tests.agent.provider_rules import claude_blocks, claude_signature, thought_signature

_ids = itertools.count(1)
KEEP_ALIVES = {
    "anthropic": 'event: ping\ndata: {"type": "ping"}\n\n',
    "openai": ": OPENROUTER PROCESSING\n\n",
}


def _pieces(value):
    text = value if isinstance(value, str) else json.dumps(value)
    return [text[at : at + 12] for at in range(0, len(text), 12)]


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _openai(answer, body):
    def chunk(choices, **more):
        whole = {"id": "r", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
        return f"data: {json.dumps(whole | {'choices': choices} | more)}\n\n"

    def delta(finish=None, **fields):
        return chunk([{"index": 0, "delta": fields, "finish_reason": finish}])

    yield delta(role="assistant", content="")
    yield from (delta(reasoning_content=piece) for piece in _pieces(answer.thinking))
    field = "refusal" if answer.finish == "refusal" else "content"
    yield from (delta(**{field: piece}) for piece in _pieces(answer.text))
    yield None
    for index, (name, arguments) in enumerate(answer.calls):
        call = {"index": index, "type": "function", "function": {"name": name, "arguments": ""}}
        if answer.has_ids:
            call["id"] = f"call_{next(_ids)}"
        if "gemini" in body["model"] and index == 0:
            yield delta(reasoning_details=[thought_signature(call["id"])])
        yield delta(tool_calls=[call])
        for piece in _pieces(arguments):
            yield delta(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    usual = "tool_calls" if answer.calls else "stop"
    yield delta(usual if answer.finish in ("", "refusal") else answer.finish)
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    yield chunk([], usage=usage | {"prompt_tokens_details": {"cached_tokens": 60}})
    yield "data: [DONE]\n\n"


def _anthropic(answer, body):
    """Like the newer models, it thinks first and between its calls, and may show none of it."""
    blocks, indexes = claude_blocks(body), itertools.count()

    def streamed(start, deltas, whole):
        index = next(indexes)
        yield _event("content_block_start", index=index, content_block=start)
        yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield _event("content_block_stop", index=index)
        blocks.append(("assistant", start | whole, False))

    def thought(text):
        signature = claude_signature(blocks)
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(text)]
        deltas.append({"type": "signature_delta", "signature": signature})
        start = {"type": "thinking", "thinking": "", "signature": ""}
        return streamed(start, deltas, {"thinking": text, "signature": signature})

    usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1}
    message = {"id": "r", "type": "message", "role": "assistant", "model": body["model"]}
    yield _event("message_start", message=message | {"content": [], "usage": usage})
    yield from thought(answer.thinking)
    if answer.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(answer.text)]
        yield from streamed({"type": "text", "text": ""}, deltas, {"text": answer.text})
    yield None
    for index, (name, arguments) in enumerate(answer.calls):
        if index and not any(isinstance(raw, str) for _, raw in answer.calls):
            yield from thought("")
        start = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": part} for part in _pieces(arguments)]
        yield from streamed(start, deltas, {"input": arguments})
    reasons = {"length": "max_tokens", "refusal": "refusal", "content_filter": "refusal"}
    reason = reasons.get(answer.finish, "tool_use" if answer.calls else "end_turn")
    yield _event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": 10})
    yield _event("message_stop")


def _responses(answer, body):
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"]}
    yield _event("response.created", response=response | {"status": "in_progress", "output": []})
    call_ids = [f"call_x{next(_ids)}" for _ in answer.calls]
    reasoning = {"type": "reasoning", "id": f"rs_{next(_ids)}", "summary": []}
    if "reasoning.encrypted_content" in body.get("include", ()):
        reasoning["encrypted_content"] = " ".join(["for", *call_ids])
    output = [reasoning]
    yield _event("response.output_item.done", output_index=0, item=reasoning)
    if answer.text:
        item = {"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "content": []}
        yield _event("response.output_item.added", output_index=1, item=item)
        kind, part = "output_text", {"text": answer.text, "annotations": []}
        if answer.finish == "refusal":
            kind, part = "refusal", {"refusal": answer.text}
        place = {"item_id": item["id"], "output_index": 1, "content_index": 0}
        for piece in _pieces(answer.text):
            yield _event(f"response.{kind}.delta", delta=piece, **place)
        output.append(item | {"status": "completed", "content": [{"type": kind, **part}]})
    yield None
    for call, (name, arguments) in zip(call_ids, answer.calls, strict=True):
        item = {"type": "function_call", "id": f"fc_{call}", "call_id": call, "name": name}
        place = {"output_index": len(output), "item_id": item["id"]}
        yield _event("response.output_item.added", item=item | {"arguments": ""}, **place)
        for piece in _pieces(arguments):
            yield _event("response.function_call_arguments.delta", delta=piece, **place)
        output.append(item | {"arguments": "".join(_pieces(arguments)), "status": "completed"})
        yield _event("response.output_item.done", item=output[-1], **place)
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    response |= {"output": output, "usage": usage, "status": "completed"}
    if reason := {"length": "max_output_tokens", "content_filter": "content_filter"}.get(
        answer.finish
    ):
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    yield _event(f"response.{response['status']}", response=response)


def _ollama(answer, body):
    def line(message, **more):
        said = {"role": "assistant", "content": ""} | message
        return json.dumps({"model": body["model"], "message": said, "done": False} | more) + "\n"

    if body.get("think") is not False:
        yield from (line({"thinking": piece}) for piece in _pieces(answer.thinking))
    yield from (line({"content": piece}) for piece in _pieces(answer.text))
    yield None
    for name, arguments in answer.calls:
        yield line({"tool_calls": [{"function": {"name": name, "arguments": arguments}}]})
    counts = {"prompt_eval_count": 100, "eval_count": 10}
    yield line({}, done=True, done_reason=answer.finish or "stop", **counts)


STREAMS = {"openai": _openai, "anthropic": _anthropic, "responses": _responses, "ollama": _ollama}
