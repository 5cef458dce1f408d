"""Loads the A2A SDK, which is an extra."""

import logging
import os
from importlib import import_module

from fieldterm.errors import FieldtermError
from fieldterm.extras import install_command


def load(module: str) -> None:
    """Import one of our modules that uses the SDK. This takes up to a second."""
    os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"
    logging.getLogger("a2a").setLevel(logging.CRITICAL + 1)  # Its log quotes messages.
    try:
        import_module(module)
    except ModuleNotFoundError as error:
        raise FieldtermError(
            f"A2A needs an extra, and {error.name} is missing. Run: {install_command('a2a')}"
        ) from None
