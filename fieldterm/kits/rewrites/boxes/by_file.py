[
    {
        "rewritten": count(rows, "rewritten"),
        "added": count(rows, "added"),
        "edits": len(rows),
        "chats": len({edit.chat for edit in rows}),
        "file": path,
        "project": project,
    }
    for (project, path), rows in files
] or "No line was rewritten."
