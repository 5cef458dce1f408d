"""What real providers refuse in a request. Each check returns their complaint, or nothing."""

import json
import re
from hashlib import sha256

INVALID_SIGNATURE = (
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
)
OLLAMA_DEFAULT_WINDOW = 4096
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def _digest(value):
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def unpaired_call(messages):
    owed, seen = [], set()
    for message in messages:
        parts = message["content"] if isinstance(message.get("content"), list) else []
        made = [c["id"] for c in message.get("tool_calls") or ()]
        made += [part["id"] for part in parts if part["type"] == "tool_use"]
        answered = [part["tool_use_id"] for part in parts if part["type"] == "tool_result"]
        for call in [message["tool_call_id"]] if message["role"] == "tool" else answered:
            if call not in owed:
                return f"a result for {call}, which was not just called"
            owed.remove(call)
        if owed and message["role"] != "tool":
            break
        if len(seen | {*made}) < len(seen) + len(made):
            return "two calls have one id"
        seen |= {*made}
        owed += made
    return f"no result for {owed[0]}" if owed else ""


def bad_tool_name(body):
    names = (tool.get("function", tool)["name"] for tool in body.get("tools") or ())
    return next(
        (f"Invalid tool name {name}" for name in names if not _TOOL_NAME.fullmatch(name)), ""
    )


def claude_blocks(body):
    """The request as Claude reads it: a role, a block and whether it has a cache mark, in order."""
    blocks = []
    sections = [("tools", body.get("tools") or []), ("system", body.get("system") or [])]
    for role, content in sections + [(m["role"], m["content"]) for m in body["messages"]]:
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            bare = {key: value for key, value in block.items() if key != "cache_control"}
            blocks.append((role, bare, "cache_control" in block))
    return blocks


def claude_signature(before):
    """Of a thinking block: what precedes it, apart from thinking, and the last such block."""
    thoughts = [block["signature"] for _, block, _ in before if block.get("type") == "thinking"]
    rest = [(role, block) for role, block, _ in before if block.get("type") != "thinking"]
    return f"{_digest(rest)}.{_digest(thoughts[-1:])}"


def claude_cached_prefixes(body):
    """A digest of the request up to each of its marks, and how many blocks that is."""
    blocks = claude_blocks(body)
    return {
        _digest([block[:2] for block in blocks[:end]]): end
        for end, (_, _, is_marked) in enumerate(blocks, 1)
        if is_marked
    }


def _anthropic(body):
    blocks, is_first = claude_blocks(body), True
    if sum(is_marked for _, _, is_marked in blocks) > 4:
        return "A maximum of 4 blocks with cache_control may be provided."
    if body["messages"][-1]["role"] != "user":
        return "The conversation must end with a user message."
    for at, (_, block, _) in enumerate(blocks):
        if block.get("type") == "text" and not block["text"].strip():
            return "text content blocks must contain non-whitespace text"
        if block.get("type") == "thinking":
            given, right = block["signature"].split("."), claude_signature(blocks[:at]).split(".")
            # The oldest thinking may be left out, but none between two blocks that are sent.
            if given[0] != right[0] or not (is_first or given == right):
                return INVALID_SIGNATURE
            is_first = False
    return unpaired_call(body["messages"])


def thought_signature(call):
    return {"type": "reasoning.encrypted", "data": _digest(call), "id": call, "index": 0}


def _openai(body):
    if "gemini" in body["model"]:
        for message in reversed(body["messages"]):
            if message["role"] == "user":
                break
            for call in (message.get("tool_calls") or ())[:1]:
                if thought_signature(call["id"]) not in message.get("reasoning_details", ()):
                    return "Function call is missing a thought_signature in functionCall parts."
    if "include" in body:
        return "Unknown parameter: 'include'."
    return unpaired_call(body["messages"])


def _responses(body):
    if body.get("store") is not False:
        return "The server would keep this chat, since `store` is not false."
    owed, reasoned = set(), set()
    for item in body["input"]:
        kind = item.get("type")
        if kind == "reasoning":
            if not item.get("encrypted_content"):
                return f"Item {item.get('id')} not found. Items are not persisted."
            reasoned.update(item["encrypted_content"].split())
        elif kind == "function_call":
            if item["call_id"] not in reasoned:
                return f"{item['call_id']} was provided without its required 'reasoning' item."
            owed.add(item["call_id"])
        elif kind == "function_call_output":
            owed.discard(item["call_id"])
    return f"No tool output found for function call {min(owed)}." if owed else ""


def _ollama(body):
    """The real one drops the oldest messages here, unless it is told not to truncate."""
    window = body["options"].get("num_ctx", OLLAMA_DEFAULT_WINDOW)
    texts = [{**message, "images": None} for message in body["messages"]]
    if len(json.dumps([texts, body.get("tools")], separators=(",", ":"))) // 4 > window:
        return "the input length exceeds the context length"
    return "" if "num_ctx" in body["options"] else "The window is left to Ollama's default."


_BY_WIRE = {"anthropic": _anthropic, "openai": _openai, "responses": _responses, "ollama": _ollama}


def violation(wire, body):
    return bad_tool_name(body) or _BY_WIRE[wire](body)
