"""The agent's tools that make media. The model reads their docstrings."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta

from fieldterm.agent.providers.models import Model
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.settings import MediaKind

_Prompt = Annotated[str, Meta(min_length=1, max_length=4096)]
_Size = Annotated[str, Meta(pattern=r"^[0-9]{2,4}x[0-9]{2,4}$", description="Such as 1024x1024.")]
_Path = Annotated[str, Meta(description="A new file in the repository, to hold a copy.")]


class MediaTools:
    def __init__(self, chat_id: Callable[[], str]) -> None:
        self.models: dict[MediaKind, Model] = {}
        """The latest turn's. A kind with no model has no tool."""
        self._chat_id = chat_id
        self._tools: dict[MediaKind, Tool] = {}

    def tools(self) -> list[Tool]:
        for kind in self.models.keys() - self._tools.keys():
            function = getattr(self, f"generate_{kind}")
            self._tools[kind] = tool(function, "media", "NETWORK", exposure="on_demand")
        return [self._tools[kind] for kind in self.models]

    async def generate_image(
        self, context: ToolContext, prompt: _Prompt, size: _Size | None = None, path: _Path = ""
    ) -> ToolResult:
        """Make a picture from a description. You and the person are shown it. It costs money."""
        return await self._make(context, "image", prompt, path, {"size": size})

    async def generate_speech(
        self,
        context: ToolContext,
        text: _Prompt,
        voice: Annotated[str, Meta(pattern=r"^[\w .:-]{1,60}$")] = "alloy",
        path: _Path = "",
    ) -> ToolResult:
        """Make a sound file of a text being spoken. `voice` is one of the provider's."""
        return await self._make(context, "speech", text, path, {"voice": voice})

    async def generate_music(
        self, context: ToolContext, prompt: _Prompt, path: _Path = ""
    ) -> ToolResult:
        """Make a sound file of music from a description. It costs money."""
        return await self._make(context, "music", prompt, path, {})

    async def generate_video(
        self,
        context: ToolContext,
        prompt: _Prompt,
        seconds: Annotated[int, Meta(ge=1, le=60)] | None = None,
        size: _Size | None = None,
        path: _Path = "",
    ) -> ToolResult:
        """Make a short video from a description. It costs money, and may take four minutes."""
        options = {"seconds": str(seconds) if seconds else None, "size": size}
        return await self._make(context, "video", prompt, path, options)

    async def _make(
        self, context: ToolContext, kind: MediaKind, prompt: str, path: str, options: JsonObject
    ) -> ToolResult:
        from fieldterm.agent.media.call import make_media
        from fieldterm.agent.media.requests import MediaRequest

        given = {name: value for name, value in options.items() if value is not None}
        request = MediaRequest(kind, self.models[kind], prompt, given)
        return await make_media(context, request, path, self._chat_id())
