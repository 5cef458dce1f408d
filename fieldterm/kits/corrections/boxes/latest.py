# `fieldterm read CHAT ADDRESS` shows one in full.
TOPIC = ""  # Name one of TOPICS to list only that.

newest_first = sorted(corrections, key=lambda row: str(row.time or ""), reverse=True)
[
    {"you said": row.text, "kind": row.kind, "chat": row.name, "address": row.address}
    for row in newest_first
    if not TOPIC or TOPIC in row.topics
] or "No corrections were found."
