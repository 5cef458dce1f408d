"""One chat's browser. It starts when a page is opened, and ends when it has been left idle."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING

from httpx2 import URL

from fieldterm.agent.web.addresses import host_of, parse_url, port_of
from fieldterm.agent.web.chromium import start_chromium
from fieldterm.agent.web.proxy import Proxy
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Dialog, Page, Request

IDLE_SECONDS: float = 600
LOAD_SECONDS = 20
ACTION_SECONDS = 5
CALL_SECONDS: float = 45
_CLOSE_SECONDS = 10
_MAX_NOTES = 10
_MAX_NOTE_CHARS = 300


class Browser:
    def __init__(self) -> None:
        self.accepts_dialogs = False
        self._context: BrowserContext | None = None
        self._stack = AsyncExitStack()
        self._lock = asyncio.Lock()
        self._closer: asyncio.Task[None] | None = None
        self._notes: list[str] = []
        self._proxy_problems: dict[tuple[str, int], str] = {}
        """Why the proxy made no connection, by host and port."""

    @property
    def page(self) -> "Page | None":
        """The newest tab."""
        return self._context.pages[-1] if self._context and self._context.pages else None

    def take_notes(self) -> list[str]:
        """Return what has happened that the page does not show, such as a dialog or a refusal."""
        notes, self._notes = self._notes, []
        return notes

    @asynccontextmanager
    async def use(self, *, new_tab: bool = False) -> AsyncIterator["Page"]:
        """Yield the page for one call, and turn whatever goes wrong into a FieldtermError."""
        async with self._lock:
            self._proxy_problems.clear()
            try:
                async with asyncio.timeout(CALL_SECONDS):
                    if new_tab:
                        await self._replace_tabs()
                    if self.page is None:
                        raise FieldtermError("No page is open. Call browser_open.")
                    yield self.page
            except FieldtermError:
                raise
            except TimeoutError:
                await self._shut_down()
                raise FieldtermError("The page stopped answering, so it was closed.") from None
            except Exception as error:  # If Playwright's driver has died, it is a bare Exception.
                reason = one_line(str(error).partition("Call log:")[0], _MAX_NOTE_CHARS)
                if not type(error).__module__.startswith("playwright"):
                    await self._shut_down()
                message = " ".join([*self.take_notes(), f"The browser failed: {reason}"])
                raise FieldtermError(message) from None
            finally:
                self.accepts_dialogs = False
                self.close_after(IDLE_SECONDS)

    def close_after(self, seconds: float) -> None:
        async def wait_and_close() -> None:
            await asyncio.sleep(seconds)
            self._closer = None  # From here on, it must not be cancelled.
            await self.close()

        if self._closer:
            self._closer.cancel()
        self._closer = asyncio.create_task(wait_and_close())

    async def close(self) -> None:
        if self._closer:
            self._closer.cancel()
        async with self._lock:
            await self._shut_down()

    async def _shut_down(self) -> None:
        self._context = None
        with suppress(Exception):  # It may have died already. Every step is still taken.
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self._stack.aclose()

    async def _replace_tabs(self) -> None:
        if context := self._context:
            with suppress(Exception):  # Playwright may not know yet that the browser has died.
                old_pages = context.pages
                await context.new_page()
                for page in old_pages:
                    await page.close()
                return
        context = await self._start()
        await context.new_page()

    async def _start(self) -> "BrowserContext":
        await self._shut_down()
        proxy = Proxy(lambda: load_settings().web_allow_private, self._on_proxy_problem)
        await self._stack.enter_async_context(proxy)
        context = await start_chromium(load_settings().browser_program, proxy, self._stack)
        context.set_default_timeout(1000 * ACTION_SECONDS)
        context.set_default_navigation_timeout(1000 * LOAD_SECONDS)
        context.on("dialog", self._on_dialog)
        context.on("requestfailed", self._on_request_failed)
        self._context = context
        return context

    async def _on_dialog(self, dialog: "Dialog") -> None:
        accepts = self.accepts_dialogs or dialog.type == "beforeunload"
        self._note(f"A dialog was {'accepted' if accepts else 'dismissed'}: {dialog.message}")
        with suppress(Exception):  # Its page may have closed.
            await (dialog.accept() if accepts else dialog.dismiss())

    def _on_proxy_problem(self, url: URL, problem: str) -> None:
        self._proxy_problems[host_of(url), port_of(url)] = problem

    def _on_request_failed(self, request: "Request") -> None:
        """Report only the problems of a page's own requests, and not those of Chromium's."""
        with suppress(FieldtermError, KeyError):
            url = parse_url(request.url)
            self._note(self._proxy_problems[host_of(url), port_of(url)])

    def _note(self, text: str) -> None:
        text = one_line(text, _MAX_NOTE_CHARS)
        if text not in self._notes and len(self._notes) < _MAX_NOTES:
            self._notes.append(text)
