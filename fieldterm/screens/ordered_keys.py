"""Acting on keys in the order they were typed, also when a slow link delivers them in a burst.

Textual hands every waiting key to the focused widget before it runs any binding. So `/tide` would
run `d` and `e` as commands, and Ctrl+S would save half of what was typed before it.
"""

import asyncio
from contextlib import suppress
from typing import TypeVar

from textual import events
from textual.app import App
from textual.widget import Widget
from textual.widgets import Input, TextArea

Result = TypeVar("Result")
_LONGEST_WAIT = 1.0


async def _caught_up(widget: Widget) -> None:
    """Until it has handled the messages that it has now."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_WAIT):
            done = asyncio.Event()
            if widget.call_later(done.set):
                await done.wait()


class OrderedKeysApp(App[Result]):
    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
            return
        if not self.screen_stack:  # The rest of a burst, after the key that quit.
            return
        if not self.screen.is_mounted:
            await _caught_up(self.screen)
        field = self.focused if isinstance(self.focused, Input | TextArea) else None
        if field and event.is_printable:
            await super().on_event(event)
            return
        self.app_focus, before = True, self.screen
        if field:
            await _caught_up(field)
        if event.key == "ctrl+c" and isinstance(field, TextArea) and field.selected_text:
            field.action_copy()  # The app's own binding, which quits, would come first.
            return
        bound = await self._check_bindings(event.key, priority=True)
        if not (bound or await self._check_bindings(event.key)):
            await super().on_event(event)
        for _ in range(5):
            await asyncio.sleep(0)  # Lets a worker that the key started reach its question.
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT):
                while self.screen is not before and self.screen.is_modal and not self.focused:
                    await asyncio.sleep(0.005)
