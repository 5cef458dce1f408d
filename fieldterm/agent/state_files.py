"""Branch states that are files: each is compressed, and stored once under its content's digest."""

import re
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import zstandard

from fieldterm.blobs import digest_of
from fieldterm.chatlog.sources.own import records
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically

FOLDER = "states"
_DIGEST = re.compile(r"[0-9a-f]{32}")
_MAX_BYTES = 64 << 20
_KEPT_ON_EACH_BRANCH = 3
_YOUNG_SECONDS = 60 * 60
"""A file is stored before its chat's log names it, so a young one is never swept."""


def store_file(document: Path, content: bytes) -> str:
    digest = digest_of(content)
    path = document / FOLDER / f"{digest}.zst"
    if path.exists():
        path.touch()
    else:
        write_atomically(path, zstandard.compress(content))
    return digest


def load_file(document: Path, digest: str) -> bytes:
    path = document / FOLDER / f"{digest}.zst"
    # The digest comes from a log, which anyone may have written.
    if not _DIGEST.fullmatch(digest) or not path.is_file() or path.is_symlink():
        raise FieldtermError("it has been pruned")
    with suppress(zstandard.ZstdError), zstandard.open(path, "rb") as file:
        content: bytes = file.read(_MAX_BYTES)
        if digest_of(content) == digest:
            return content
    raise FieldtermError(f"{path} is damaged")


def stored_files(document: Path) -> list[Path]:
    folder = document / FOLDER
    if folder.is_symlink():
        return []
    return [path for path in folder.glob("*.zst") if _DIGEST.fullmatch(path.stem)]


def digests_to_keep(tree: LogTree) -> set[str]:
    """Return each state's last few snapshots on each branch, and its snapshot at each fork."""
    kept = {*tree.latest_states.values(), *(digest for _, digest in tree.kept)}
    child_counts = Counter(entry.node.parent for entry in tree.entries.values())
    for tip in {*tree.tips, tree.head}:
        snapshots: defaultdict[str, list[str]] = defaultdict(list)
        for entry in tree.path_to(tip):
            if child_counts[entry.node.parent] > 1 or entry.node.label:
                kept.update(digests[-1] for digests in snapshots.values())
                kept.update(entry.states_before.values())
            for key, digest in (*entry.states_before.items(), *entry.states.items()):
                snapshots[key].append(digest)
        for digests in snapshots.values():
            newest_first = list(dict.fromkeys(reversed(digests)))
            kept.update(newest_first[:_KEPT_ON_EACH_BRANCH])
    return kept


def sweep_files(document: Path) -> None:
    """Remove the old files that no chat names. This reads every log, so use a thread.

    The logs are searched as text, so that a damaged or newer one still protects its states.
    """
    unnamed = {path.stem: path for path in stored_files(document) if _is_old(path)}
    if not unnamed:
        return
    for log in (document / records.FOLDER).glob("*.jsonl"):
        for digest in _DIGEST.findall(log.read_text("latin-1")):
            unnamed.pop(digest, None)
    for path in unnamed.values():
        if _is_old(path):  # A turn may have saved the same content meanwhile.
            path.unlink()


def _is_old(path: Path) -> bool:
    return time.time() - path.lstat().st_mtime > _YOUNG_SECONDS
