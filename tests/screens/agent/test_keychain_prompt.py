"""The app while a keychain waits to be unlocked."""

import threading
from urllib.parse import urlsplit

from fieldterm import keychain
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.provider_keys import keys_path
from tests.screens.driver import run_workspace, wait_for_text


async def test_the_app_stays_usable_and_a_refusal_gives_the_message_back(
    archive, boxes, provider, monkeypatch
):
    answered = threading.Event()

    def refuse(name):
        answered.wait(60)
        raise FieldtermError("The prompt was dismissed.")

    monkeypatch.setattr(keychain, "read", refuse)
    server = provider.base("openai")
    async with run_workspace(archive, boxes, model="openai/gpt-4o", api_base=server) as app:
        app.app.navigator.open_agent_chat("")
        await app.settle()
        write_atomically(keys_path(), f'"{urlsplit(server).netloc}" = {{keychain = "1"}}')
        messages = []
        app.app.show_message = lambda text, *severity: messages.append(text)
        field = app.screen.input
        await app.pilot.press(*"Hi", "enter")
        await app.until(lambda: "Waiting for the keychain" in str(messages))
        await app.pilot.press(*"next")
        await wait_for_text(app, "next")
        field.set_text("")
        answered.set()
        await app.until(lambda: field.text == "Hi")
        assert messages[-1] == "The prompt was dismissed." and not provider.requests
