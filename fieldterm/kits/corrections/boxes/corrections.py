# A correction is a refusal, an interruption, or a request that pushes back on the agent.
import re
from collections import Counter

CHATS = 300  # How many of the newest chats to read. None reads them all.

# Each topic is a pattern of English words. Add your own: "Recurring words" suggests some.
TOPICS = {
    "tests": r"test\w*|snapshots?|mock\w*|fixtures?|coverage",
    "git": r"git|commit\w*|branch\w*|push\w*|merg\w+|rebas\w+|pr|changelog",
    "comments and docs": r"comments?|docs?|docstrings?|readme|documentation",
    "names": r"nam(?:e|es|ed|ing)|renam\w+",
    "types and lint": r"types?|typing|mypy|pyright|lint\w*|ruff|format\w*",
    "too much": r"simpl\w+|complex|complicated|verbose|too (?:much|long)|remove|delete|duplicat\w+",
    "undoing": r"revert\w*|undo|go back|restore",
    "not working": r"still|broke\w*|fail\w*|errors?|(?:doesn't|didn't|not) work\w*",
    "layout and style": r"css|styl\w+|layout|colou?rs?|margins?|padding|fonts?|align\w*",
    "packages and tools": r"install\w*|dependenc\w+|packages?|pip|uv|npm|venv",
}

corrections = archive.corrections(CHATS)
for row in corrections:
    found = [
        name for name, words in TOPICS.items() if re.search(rf"\b(?:{words})\b", row.text, re.I)
    ]
    row["topics"] = found

topics = Counter(topic for row in corrections for topic in row.topics)
without_topic = sum(not row.topics for row in corrections)
print(f"{len(corrections):,} corrections, of which {without_topic:,} fit no topic.")
if topics:
    display(chart(dict(topics.most_common()), title="Corrections by topic"))
