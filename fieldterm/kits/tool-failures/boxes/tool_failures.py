from collections import Counter, defaultdict

CHATS = 300  # How many of the newest chats to read. None reads them all.

# A call that you refused or stopped is not the tool's failure, so it is left out.
calls = [call for call in archive.tool_calls(CHATS) if not call.cancelled]
failures = [call for call in calls if call.failed]


def grouped(records, key):
    """Return the groups of records that share key(record), largest first."""
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return sorted(groups.items(), key=lambda group: -len(group[1]))


uses = Counter(call.tool for call in calls)
print(f"{len(failures):,} of {len(calls):,} tool calls failed.")
[
    {
        "tool": tool,
        "failed": len(rows),
        "calls": uses[tool],
        "rate": f"{len(rows) / uses[tool]:.1%}",
    }
    for tool, rows in grouped(failures, lambda call: call.tool)
] or None
