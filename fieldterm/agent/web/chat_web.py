"""Gives a chat the web tools that the settings switch on, and imports no others."""

from typing import TYPE_CHECKING

from fieldterm.agent.tools.definition import Tool
from fieldterm.settings import Settings, load_settings

if TYPE_CHECKING:
    from fieldterm.agent.web.browser_tools import BrowserTools


class ChatWeb:
    def __init__(self) -> None:
        self._browser_tools: BrowserTools | None = None
        self.tools: list[Tool] = []
        self.configure(load_settings())

    def configure(self, settings: Settings) -> None:
        """Only the person's own settings count here, so no checkout can switch the web on."""
        self.tools = []
        if settings.web:
            from fieldterm.agent.web.tools import WEB_TOOLS

            self.tools += WEB_TOOLS
        if settings.browser:
            from fieldterm.agent.web.browser_tools import BrowserTools

            self._browser_tools = self._browser_tools or BrowserTools()
            self.tools += self._browser_tools.tools(settings.browser_scripts)
        elif self._browser_tools:
            self._browser_tools.browser.close_after(0)

    async def close(self) -> None:
        if self._browser_tools:
            await self._browser_tools.browser.close()
