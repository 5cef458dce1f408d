"""`read_attachment`, which is offered once a chat has an attached text."""

import asyncio
from typing import Annotated

from msgspec import Meta

from fieldterm.agent.attachments.windows import read_window
from fieldterm.agent.search.related import RelatedContext
from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult, tool
from fieldterm.blobs import read_blob
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError


class AttachmentTool:
    def __init__(self, tree: LogTree) -> None:
        self._tree = tree
        self._tool = tool(self.read_attachment, "chat", "READ_DOCUMENT", family="reading")

    def tools(self) -> list[Tool]:
        return [self._tool] if self._tree.has_attachments and self._texts() else []

    async def read_attachment(
        self,
        context: ToolContext,
        file: str,
        offset: Annotated[int, Meta(ge=0)] = 0,
        max_chars: Annotated[int, Meta(ge=2, le=65_536)] = 6000,
        find: str = "",
        expected_hash: str = "",
    ) -> ToolResult:
        """Read a window of an attached text. find moves it to the first match from offset on.
        expected_hash is an earlier window's sha256."""
        texts = self._texts()
        attachment = texts.get(file) or texts.get(file.removeprefix("@"))
        if attachment is None:
            raise FieldtermError(f"'{file[:80]}' is not attached. These are: {', '.join(texts)}.")
        data = await asyncio.to_thread(read_blob, context.folder, attachment.blob)
        if data is None:
            raise FieldtermError(f"The copy of {attachment.name} is gone. Ask for it again.")
        text = data.decode(errors="replace")
        window = await asyncio.to_thread(read_window, text, offset, max_chars, find, expected_hash)
        if offset == 0 and (
            related := RelatedContext(context.folder, with_manual=False).of(attachment.name)
        ):
            window = {**window, "related": related}
        return ToolResult({"file": attachment.name, **window}, is_bounded=True)

    def _texts(self) -> dict[str, r.Attachment]:
        """Return the branch's texts by name. Of two with one name, the later wins."""
        return {
            attachment.name: attachment
            for entry in self._tree.path_to(self._tree.head)
            for attachment in entry.attachments
            if attachment.chars is not None
        }
