"""Bringing a view up to date when news can come faster than the view can be loaded."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, cast

from textual.dom import DOMNode

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp


class Refresher:
    """Runs one load at a time. Any number of requests during a load cost one more."""

    def __init__(self, owner: DOMNode, load: Callable[[], Awaitable[object]]) -> None:
        self._owner, self._load = owner, load
        self._is_due = self._is_loading = False

    def request(self) -> None:
        self._is_due = True
        if not self._is_loading:
            self._is_loading = True
            cast("FieldtermApp", self._owner.app).attempt(self._owner, self._run)

    async def _run(self) -> None:
        try:
            while self._is_due:
                self._is_due = False
                await self._load()
        finally:
            self._is_loading = False
