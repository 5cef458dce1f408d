"""The process of one automatic push. It prints what went wrong, and ends when its input does.

python -m fieldterm.lenses.push.background ARCHIVE_FOLDER
"""

import sys
from pathlib import Path

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.automatic import BUSY_EXIT_CODE
from fieldterm.chatlog.team.push import push
from fieldterm.chatlog.text import one_line
from fieldterm.errors import describe
from fieldterm.lenses.push import push_lenses
from fieldterm.locks import LockHeldError
from fieldterm.logs import logger
from fieldterm.processes import exit_when_input_ends

_MAX_MESSAGE_CHARS = 500


def _give_up() -> None:
    raise LockHeldError


def _main(folder: str) -> int:
    exit_when_input_ends()
    try:
        with Archive.open(Path(folder)) as archive:
            report = push(archive, on_wait=_give_up)
            push_lenses(archive, on_wait=_give_up)
    except LockHeldError:
        return BUSY_EXIT_CODE
    except Exception as error:
        logger().warning("An automatic push failed with %s", type(error).__name__)
        print(one_line(f"Not pushed to the team yet: {describe(error)}", _MAX_MESSAGE_CHARS))
        return 1
    print(one_line(" ".join(report.problems), _MAX_MESSAGE_CHARS))
    return 0


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1]))
