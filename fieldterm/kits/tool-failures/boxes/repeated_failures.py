# The same call, failing again and again. If it does so in several chats, the agent may lack a fact
# that you could put in the project's instructions.
[
    {
        "times": len(rows),
        "chats": len({call.chat for call in rows}),
        "tool": tool,
        "call": gist,
        "chat": rows[-1].name,
        "address": rows[-1].address,
    }
    for (tool, gist), rows in grouped(failures, lambda call: (call.tool, call.gist))[:50]
    if len(rows) > 1
] or "No call failed twice."
