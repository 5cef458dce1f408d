# `fieldterm diff CHAT` shows what a chat's edits came to.
[
    {
        "rewritten": count(rows, "rewritten"),
        "edits": len(rows),
        "chat": name,
        "largest rewrite": max(rows, key=lambda edit: edit.rewritten).path,
    }
    for name, rows in most_rewritten(lambda edit: edit.name)[:50]
] or "No line was rewritten."
