"""Handles keys in the order in which they were typed, even when they arrive in one burst.

Textual hands every waiting key to the focused widget before it runs any binding. Over a slow
connection, `/tide` would then run `d` and `e` as commands, and Ctrl+S would save only half of
what was typed before it.
"""

import asyncio
from contextlib import suppress
from typing import Any, TypeVar

from textual import events
from textual.app import App
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input, TextArea

Result = TypeVar("Result")
_MAX_WAIT_SECONDS = 1.0


class OrderedKeysApp(App[Result]):
    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
            return
        if not self.screen_stack:  # An earlier key of the burst has quit the app.
            return
        if not self.screen.is_mounted:
            await _wait_for_queued_messages(self.screen)

        field = self.focused if isinstance(self.focused, Input | TextArea) else None
        if field and event.is_printable:
            await super().on_event(event)
            return

        self.app_focus = True
        previous_screen = self.screen
        if field:
            await _wait_for_queued_messages(field)
        if event.key == "ctrl+c" and isinstance(field, TextArea) and field.selected_text:
            field.action_copy()  # Otherwise the app's own binding would come first, and quit.
            return

        handled = await self._check_bindings(event.key, priority=True)
        if not handled:
            handled = await self._check_bindings(event.key)
        if not handled:
            await super().on_event(event)
        await self._wait_for_new_dialog(previous_screen)

    async def _wait_for_new_dialog(self, previous_screen: Screen[Any]) -> None:
        """If the last key opened a dialog, wait until the dialog can receive the next key."""
        for _ in range(5):
            await asyncio.sleep(0)  # Lets a worker that the key started open its dialog.
        with suppress(TimeoutError):
            async with asyncio.timeout(_MAX_WAIT_SECONDS):
                while (
                    self.screen is not previous_screen and self.screen.is_modal and not self.focused
                ):
                    await asyncio.sleep(0.005)


async def _wait_for_queued_messages(widget: Widget) -> None:
    """Wait until the widget has handled the messages that are in its queue now."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_MAX_WAIT_SECONDS):
            done = asyncio.Event()
            if widget.call_later(done.set):
                await done.wait()
