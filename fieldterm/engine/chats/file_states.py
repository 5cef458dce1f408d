"""What a document does with states that are files, outside any turn: opening and sweeping."""

import asyncio
import base64
import math
import time
from collections.abc import Callable, Iterable

from fieldterm.agent.host import Host
from fieldterm.agent.state_files import load_file, sweep_files
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger

_SWEEP_INTERVAL_SECONDS = 60 * 60


class FileStates:
    def __init__(self, host: Host, all_trees: Callable[[], Iterable[LogTree]]) -> None:
        self._host = host
        self._all_trees = all_trees
        self._opened: set[tuple[int | None, str]] = set()
        self._last_sweep = -math.inf

    async def open(self, box: str, kernel: int | None) -> dict[str, str | None]:
        """Return the newest snapshot of the state that a box has just declared, once a kernel."""
        key = [hook.key for hook in self._host.hooks("save") if hook.key.startswith(f"{box}/")][-1]
        if (kernel, key) in self._opened:
            return {}
        self._opened.add((kernel, key))
        trees = [tree for tree in self._all_trees() if key in tree.latest_states]
        if not trees:
            return {"snapshot": None}
        digest = max(trees, key=lambda tree: tree.updated).latest_states[key]
        try:
            content = await asyncio.to_thread(load_file, self._host.folder, digest)
        except FieldtermError as error:
            raise FieldtermError(
                f"The state was not restored: {error}. Run the box again to go on without it."
            ) from None
        return {"snapshot": base64.b64encode(content).decode()}

    async def sweep_if_due(self) -> None:
        if time.monotonic() - self._last_sweep < _SWEEP_INTERVAL_SECONDS:
            return
        self._last_sweep = time.monotonic()
        try:
            await asyncio.to_thread(sweep_files, self._host.folder)
        except OSError:
            logger().exception("Unused states could not be swept")
