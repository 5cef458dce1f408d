"""An engine loads litellm while its user types, and not when the first request comes."""

from fieldterm.demo import install_demo
from fieldterm.engine.shutdown import stop_engine
from fieldterm.logs import log_path
from tests.cli.test_ask import FIELDTERM, Terminal
from tests.engine.helpers import wait_until
from tests.screens.driver import run_app


def is_loaded():
    return log_path().exists() and "Loaded litellm" in log_path().read_text()


def test_line_mode_loads_before_a_line_is_sent(provider, document):
    provider.will("High water is at noon.")
    model = "--model", "openai/gpt-4o", "--api-base", provider.base("openai")
    terminal = Terminal([*FIELDTERM, "chat", "--doc", document, *model])
    try:
        terminal.expect("Ctrl-D leaves.", then="When is")
        wait_until(is_loaded)
        assert not provider.requests
        terminal.expect("When is", then=" high water?\r")
        terminal.expect("High water is at noon.")
    finally:
        terminal.process.kill()


async def test_the_app_loads_while_a_question_is_typed(archive, provider):
    install_demo(archive)
    model = {"model": "openai/gpt-4o", "api_base": provider.base("openai")}
    async with run_app(archive, **model) as app:
        engine = app.app.services.engine
        assert not engine.is_connected
        try:
            await app.press("A")
            assert "Ask the archive" in app.text
            await app.type("Why")
            await app.until(is_loaded)
            assert app.screen.input.value == "Why" and not provider.requests
        finally:
            stop_engine(engine.document)
