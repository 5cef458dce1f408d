"""The items of one folder. Each file is cut up again only after it has changed."""

import os
import threading
from typing import NamedTuple

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.repo.excerpts import hide_private_keys
from fieldterm.agent.search.folders import Root
from fieldterm.agent.search.items import Item, markdown_items, python_items
from fieldterm.agent.search.scan import Scan
from fieldterm.files import with_lf_line_ends
from fieldterm.notebook.documents.storage import FileStamp


class Snapshot(NamedTuple):
    items: list[Item]
    changed: list[str]
    """The files that were changed, added or removed since the last snapshot."""
    is_complete: bool


class FolderIndex:
    def __init__(self, root: Root) -> None:
        self.root = root
        self._files: dict[str, tuple[FileStamp, list[Item]]] = {}
        self._was_complete = False
        self._lock = threading.Lock()

    def refresh(self, deadline: Deadline) -> Snapshot:
        """What was read before the deadline is kept, so the next call goes on from there."""
        with self._lock:
            scan = Scan(deadline)
            present = []
            changed = []
            for folder, name, path in scan.files(self.root):
                if name.endswith((".py", ".md")):
                    present.append(path)
                    if self._update(scan, folder, name, path):
                        changed.append(path)
            is_complete = scan.stopped_by is None
            if is_complete:
                for path in sorted(self._files.keys() - set(present)):
                    del self._files[path]
                    changed.append(path)
            items = [item for path in present for item in self._files[path][1]]
            snapshot = Snapshot(items, changed if self._was_complete else [], is_complete)
            self._was_complete |= is_complete
            return snapshot

    def _update(self, scan: Scan, folder: int, name: str, path: str) -> bool:
        """Read a file again if it has changed, and return whether it had."""
        try:
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except OSError:
            stamp = (0, 0, 0)
        if path in self._files and self._files[path][0] == stamp:
            return False
        text = with_lf_line_ends((scan.read(folder, name) or b"").decode())
        text = "\n".join(hide_private_keys(text.split("\n")))
        cut = python_items if name.endswith(".py") else markdown_items
        self._files[path] = stamp, cut(path, text) if text.strip() else []
        return True
