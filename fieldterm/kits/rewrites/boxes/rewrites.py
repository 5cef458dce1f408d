# A line is rewritten when an agent removes or changes it after an agent wrote it.
from collections import defaultdict

CHATS = 300  # How many of the newest chats to read. None reads them all.

# A full path is outside the project, such as a plan or a scratch file.
edits = [edit for edit in archive.edits(CHATS) if not edit.path.startswith("/")]


def count(rows, key):
    return sum(row[key] for row in rows)


def most_rewritten(key):
    """Return the groups of edits that share key(edit), with the most rewritten lines first."""
    groups = defaultdict(list)
    for edit in edits:
        groups[key(edit)].append(edit)
    ranked = sorted(groups.items(), key=lambda group: -count(group[1], "rewritten"))
    return [(name, rows) for name, rows in ranked if count(rows, "rewritten")]


def label(project, path):
    """A chart has little room, so the folders go unless another file has the same name."""
    name = path.rpartition("/")[2]
    namesakes = [key for key, _ in files[:10] if key[1].rpartition("/")[2] == name]
    return name if len(namesakes) == 1 else f"{project}/{path}"


files = most_rewritten(lambda edit: (edit.project, edit.path))
added, rewritten = count(edits, "added"), count(edits, "rewritten")
print(f"Agents added {added:,} lines, and rewrote {rewritten:,} of them.")
if files:
    bars = {label(project, path): count(rows, "rewritten") for (project, path), rows in files[:10]}
    display(chart(bars, title="Rewritten lines"))
