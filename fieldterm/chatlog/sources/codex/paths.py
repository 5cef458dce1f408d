"""The names of Codex's files and folders."""

import re
from pathlib import Path

from fieldterm.chatlog.sources.shared.chat_names import UUID

INDEX_NAME = "session_index.jsonl"
LIVE_FOLDER = "sessions"
ARCHIVE_FOLDER = "archived_sessions"
FOLDERS = (LIVE_FOLDER, ARCHIVE_FOLDER)
ROLLOUT_NAME = re.compile(
    rf"rollout-[\dT-]+-(?P<thread>{UUID.pattern})(?:_(?P<rollout>{UUID.pattern}))?"
    r"\.json(?:l|l\.zst)?"
)
"""A rollout is the log of one thread. It has an id of its own only if its thread has several."""


def home_of(rollout: Path) -> Path | None:
    """Return the Codex folder that a rollout is in, or None if it was copied elsewhere."""
    return next((folder.parent for folder in rollout.parents if folder.name in FOLDERS), None)
