"""Finds and starts Chromium, with a fresh profile and no way out but the proxy."""

import os
import shutil
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from fieldterm.agent.web.proxy import USER, Proxy
from fieldterm.errors import FieldtermError
from fieldterm.extras import install_command

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext

_USUAL_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
_FEATURES_OFF = (
    "AutofillServerCommunication",  # It tells Google about each form.
    # Our list replaces Playwright's, so it repeats what matters here from that.
    "AimEnabled",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "ThirdPartyStoragePartitioning",
)
_FLAGS = (
    f"--disable-features={','.join(_FEATURES_OFF)}",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-gpu",
    "--disable-sync",
    "--no-first-run",
    # Each of these closes a way around the proxy.
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_KEPT_VARIABLES = ("PATH", "HOME", "LANG", "TZ", "TMPDIR", "XDG_RUNTIME_DIR")


async def start_chromium(program: str, proxy: Proxy, stack: AsyncExitStack) -> "BrowserContext":
    """Closing `stack` ends the browser and deletes its profile."""
    try:
        from playwright.async_api import async_playwright
    except ImportError:
        raise FieldtermError(
            "The browser needs Playwright, which is installed separately."
            f" Run: {install_command('browser')}"
        ) from None
    playwright = await stack.enter_async_context(async_playwright())
    browser = await playwright.chromium.launch(
        executable_path=_find_program(program, playwright.chromium.executable_path),
        args=_FLAGS,
        env={name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ},
        chromium_sandbox=os.geteuid() != 0,  # Chromium has no sandbox for root.
        proxy={"server": proxy.url, "bypass": "<-loopback>"},
    )
    stack.push_async_callback(browser.close)
    # Only the pages get the token, so the proxy turns away Chromium's background requests.
    return await browser.new_context(
        proxy={
            "server": proxy.url,
            "bypass": "<-loopback>",
            "username": USER,
            "password": proxy.token,
        },
        accept_downloads=False,
        service_workers="block",
    )


def _find_program(chosen: str, playwrights_own: str) -> str:
    candidates = [os.path.expanduser(chosen)] if chosen else [*_USUAL_PROGRAMS, playwrights_own]
    for candidate in candidates:
        if path := shutil.which(candidate):
            return path
    if chosen:
        raise FieldtermError(f"The setting browser_program names {chosen}, which was not found.")
    raise FieldtermError(
        "No browser was found. Install Chromium or Chrome, or name one in browser_program."
    )
