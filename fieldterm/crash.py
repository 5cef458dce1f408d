"""What a person sees of a bug in fieldterm: one line, and where the details were saved."""

import traceback

from fieldterm import __version__
from fieldterm.errors import describe
from fieldterm.files import write_atomically
from fieldterm.folders import cache_folder
from fieldterm.logs import logger
from fieldterm.text import clean_text


def crash_message(error: BaseException) -> str:
    """Save the traceback, and return the line to show."""
    logger().error("fieldterm %s crashed", __version__, exc_info=error)
    message = f"something went wrong inside fieldterm ({describe(error)[:300]})."
    path = cache_folder() / "last-crash.txt"
    report = f"fieldterm {__version__}\n{''.join(traceback.format_exception(error))}"
    try:
        write_atomically(path, clean_text(report))
    except OSError:
        return message
    return f"{message} The details are in {path}."
