# `fieldterm read CHAT ADDRESS` shows one in full.
TOPIC = ""  # Name one of TOPICS to list only that.

newest_first = sorted(corrections, key=lambda row: str(row.time or ""), reverse=True)
[
    {"chat": row.name, "address": row.address, "kind": row.kind, "you said": row.text}
    for row in newest_first
    if not TOPIC or TOPIC in row.topics
] or "No corrections were found."
