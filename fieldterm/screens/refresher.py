"""Reloads a view whose data can change faster than it can be loaded."""

from collections.abc import Awaitable, Callable
from typing import cast

from textual.dom import DOMNode

from fieldterm.screens.base_app import BaseApp


class Refresher:
    """Runs one load at a time. Any number of requests during a load cause one more load."""

    def __init__(self, owner: DOMNode, load: Callable[[], Awaitable[object]]) -> None:
        self._owner = owner
        self._load = load
        self._is_requested = False
        self._is_loading = False

    def request(self) -> None:
        self._is_requested = True
        if not self._is_loading:
            self._is_loading = True
            cast(BaseApp, self._owner.app).start_worker(self._owner, self._run)

    async def _run(self) -> None:
        try:
            while self._is_requested:
                self._is_requested = False
                await self._load()
        finally:
            self._is_loading = False
