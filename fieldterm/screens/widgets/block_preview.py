"""A transcript that follows the selection of a list, and shows one block unfolded."""

import asyncio
from functools import partial

from fieldterm.screens.services.container import Services
from fieldterm.screens.widgets.transcript import Transcript

_DELAY_SECONDS = 0.06


class BlockPreview(Transcript, can_focus=False):
    def __init__(self, services: Services) -> None:
        super().__init__(services.image_reader, id="preview")

    def show_block(self, chat_id: str, address: str | None) -> None:
        """Show a block, or else the start. A worker loads the chat; the next call cancels it."""
        self.app.start_worker(self, partial(self._load, chat_id, address), group="preview")

    async def _load(self, chat_id: str, address: str | None) -> None:
        await asyncio.sleep(_DELAY_SECONDS)  # A held key passes rows without loading them.
        if self.chat is None or self.chat.info.id != chat_id:
            self.show(await self.app.run_in_thread(self.app.services.archive.load, chat_id))
        if address:
            self.reveal(address)
        else:
            self.action_first()
