"""The `browser_*` tools."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from fieldterm.agent.tools.definition import Effect, JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.agent.tools.pictures import to_model_png
from fieldterm.agent.web.addresses import allowed_addresses
from fieldterm.agent.web.browser import Browser
from fieldterm.agent.web.disclosure import ANY_SITE, require_consent, url_to_send, without_secrets
from fieldterm.agent.web.results import (
    MAX_CHARS,
    MAX_TITLE_CHARS,
    MAX_URL_CHARS,
    excerpt,
    untrusted_result,
)
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings

if TYPE_CHECKING:
    from playwright.async_api import Locator, Page

Ref = Annotated[str, Meta(pattern=r"^(f\d+)?e\d+$")]
_OUTLINE_CHARS = 12_000
_REACTION_SECONDS = 0.25
"""The time that a page's scripts get to react to an action, before the page is read."""


class BrowserTools:
    def __init__(self) -> None:
        self.browser = Browser()
        self._outline = ""
        """The page as it was last read."""
        functions: list[Callable[..., Awaitable[ToolResult]]] = [
            self.browser_open,
            self.browser_read,
            self.browser_click,
            self.browser_type,
            self.browser_press,
            self.browser_back,
            self.browser_screenshot,
            self.browser_close,
        ]
        self._tools = [self._tool(function) for function in functions]
        self._script_tool = self._tool(self.browser_script, "EXECUTE_CODE")

    def tools(self, with_scripts: bool) -> list[Tool]:
        return [*self._tools, self._script_tool] if with_scripts else self._tools

    async def browser_open(self, context: ToolContext, url: str) -> ToolResult:
        """Open a page in a browser that has none of the person's logins. Returns the page's
        outline, in which each element has a ref, such as e5.
        """
        checked = await url_to_send(context, url)
        await allowed_addresses(checked, load_settings().web_allow_private)
        async with self.browser.use(new_tab=True) as page:
            response = await page.goto(str(checked), wait_until="domcontentloaded")
            await asyncio.sleep(_REACTION_SECONDS)
            return await self._read(context, status=response.status if response else 0)

    async def browser_read(
        self, context: ToolContext, start: Annotated[int, Meta(ge=0)] = 0, wait_for: str = ""
    ) -> ToolResult:
        """Read the page's outline again, once the text wait_for has appeared. To read on, give the
        result's next_start as start.
        """
        async with self.browser.use() as page:
            if wait_for:
                await require_consent(context, _host(page.url))  # It is looked for in the page.
                await page.get_by_text(wait_for).first.wait_for()
            return await self._read(context, start)

    async def browser_click(
        self, context: ToolContext, ref: Ref, accept_dialog: bool = False
    ) -> ToolResult:
        """Click an element. A dialog that it opens is dismissed, unless accept_dialog is true."""
        async with self._element(context, ref) as element:
            self.browser.accepts_dialogs = accept_dialog
            await element.click()
            return await self._read_after_action(context)

    async def browser_type(
        self, context: ToolContext, ref: Ref, text: str, submit: bool = False
    ) -> ToolResult:
        """Replace a field's text, or choose a list's option by its label. submit presses Enter."""
        text = await without_secrets(context, text)
        async with self._element(context, ref) as element:
            if await element.evaluate("element => element.tagName") == "SELECT":
                await element.select_option(label=text)
            else:
                await element.fill(text)
            if submit:
                await element.press("Enter")
            return await self._read_after_action(context)

    async def browser_press(self, context: ToolContext, ref: Ref, key: str) -> ToolResult:
        """Press a key on an element, such as Escape, PageDown or Control+a."""
        async with self._element(context, ref) as element:
            await element.press(key)
            return await self._read_after_action(context)

    async def browser_back(self, context: ToolContext) -> ToolResult:
        """Go back to the previous page. From the first page of a new tab, this closes the tab."""
        if page := self.browser.page:
            await require_consent(context, _host(page.url))
        async with self.browser.use() as page:
            url = page.url
            await page.go_back(wait_until="commit")
            if page.url == url and len(page.context.pages) > 1:
                await page.close()
            return await self._read_after_action(context)

    async def browser_screenshot(self, context: ToolContext, ref: Ref | None = None) -> ToolResult:
        """Take a picture of the window, or of one element."""
        async with self.browser.use() as page:
            subject = await _find(page, ref) if ref else page
            png = await asyncio.to_thread(to_model_png, await subject.screenshot())
            return untrusted_result({"url": page.url[:MAX_URL_CHARS]}, [png])

    async def browser_script(self, context: ToolContext, script: str) -> ToolResult:
        """Evaluate a JavaScript expression in the page, and return its value as JSON."""
        await require_consent(context, ANY_SITE)
        script = await without_secrets(context, script)
        async with self.browser.use() as page:
            value = await page.evaluate(script)
        try:
            text = json.dumps(value, ensure_ascii=False, default=str)
        except ValueError:
            raise FieldtermError("The script ran, but its value refers to itself.") from None
        return untrusted_result(await excerpt(context, text, 0, MAX_CHARS))

    async def browser_close(self, context: ToolContext) -> ToolResult:
        """Close the browser, which forgets its cookies."""
        await self.browser.close()
        return ToolResult({"closed": True})

    @asynccontextmanager
    async def _element(self, context: ToolContext, ref: str) -> AsyncIterator["Locator"]:
        """Yield an element to act on. Consent is for the site of its frame, which gets the input.

        The person is asked between two uses of the browser, so their time is not the page's.
        """
        async with self.browser.use() as page:
            host = await _frame_host(await _find(page, ref))
        await require_consent(context, host)
        async with self.browser.use() as page:
            element = await _find(page, ref)
            if await _frame_host(element) != host:
                raise FieldtermError("The page has changed. Call browser_read.")
            yield element

    async def _read_after_action(self, context: ToolContext) -> ToolResult:
        await asyncio.sleep(_REACTION_SECONDS)
        return await self._read(context)

    async def _read(self, context: ToolContext, start: int = 0, status: int = 0) -> ToolResult:
        page = self.browser.page  # An action may have opened a tab, or closed one.
        if page is None:
            raise FieldtermError("The page has closed. Call browser_open.")
        await page.wait_for_load_state("domcontentloaded")
        self._outline = await page.aria_snapshot(mode="ai")
        title = one_line(await page.title(), MAX_TITLE_CHARS)
        data: JsonObject = {"url": page.url[:MAX_URL_CHARS], "title": title}
        if status >= 400:
            data["status"] = status
        if notes := self.browser.take_notes():
            data["notes"] = notes
        return untrusted_result(data | await excerpt(context, self._outline, start, _OUTLINE_CHARS))

    def _tool(self, function: Callable[..., Awaitable[ToolResult]], *effects: Effect) -> Tool:
        return tool(
            function,
            "browser",
            "NETWORK",
            *effects,
            exposure="on_demand",
            family="web",
            preview=self._preview,
        )

    def _preview(self, arguments: JsonObject) -> str:
        """A ref means nothing to a person, so show its page and its line of the outline."""
        shown = dict(arguments)
        mark = f"[ref={arguments.get('ref')}]"
        for line in self._outline.splitlines():
            if mark in line:
                shown["ref"] += f", {one_line(line.partition(' [')[0].lstrip(' -'), 200)}"
        if (page := self.browser.page) and "url" not in arguments:
            shown = {"page": one_line(page.url, 200)} | shown
        return "\n".join(f"{name}: {value}" for name, value in shown.items())


async def _find(page: "Page", ref: str) -> "Locator":
    element = page.locator(f"aria-ref={ref}")
    if not await element.count():
        raise FieldtermError(f"The page has no element {ref} now. Call browser_read.")
    return element


async def _frame_host(element: "Locator") -> str:
    frame = await (await element.element_handle()).owner_frame()
    return _host(frame.url if frame else "")


def _host(url: str) -> str:
    return urlsplit(url).hostname or ANY_SITE
