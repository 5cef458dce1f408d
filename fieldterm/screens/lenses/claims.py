"""Checks the claims of the viewer's lenses in a child process, which holds the model."""

from collections.abc import Callable
from itertools import pairwise

import msgspec

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.lenses.claims.check import Unsupported
from fieldterm.lenses.claims.worker import ClaimsMessage
from fieldterm.processes import describe_exit, kill_process, module_command, start_process
from fieldterm.screens.lenses.levels import Level

_MAX_SENTENCE_CHARS = 120
_MAX_PASSAGE_CHARS = 240


async def mark_unsupported(
    archive: Archive, model: str, levels: list[Level], on_marked: Callable[[int], None]
) -> None:
    """Add a warning for each doubtful sentence, and call `on_marked` with its level's index.

    This downloads a missing model, so ask the user first.
    """
    names = [name for level, below in pairwise(levels) for name in (below.chat.info.id, level.lens)]
    whose = "team" if archive.store.is_shared else "own"
    process = await start_process(
        module_command("fieldterm.lenses.claims.worker", whose, str(archive.folder), model, *names)
    )
    assert process.stdout
    try:
        async for line in process.stdout:
            message = msgspec.json.decode(line, type=ClaimsMessage)
            if message.unsupported is None:
                raise FieldtermError(message.error)
            _add_warning(levels[message.lens], message.unsupported)
            on_marked(message.lens)
        if code := await process.wait():
            raise FieldtermError(f"The check of claims {describe_exit(code)}.")
    finally:
        kill_process(process)
        await process.communicate()


def _add_warning(level: Level, unsupported: Unsupported) -> None:
    warning = f"doubtful: “{one_line(unsupported.text, _MAX_SENTENCE_CHARS)}”\n"
    if unsupported.passage:
        warning += f"closest passage: “{one_line(unsupported.passage, _MAX_PASSAGE_CHARS)}”"
    else:
        warning += "nothing cited speaks of this"
    warnings_by_block = list(level.warnings.values())
    if unsupported.block < len(warnings_by_block):  # The file may have changed since it was shown.
        warnings_by_block[unsupported.block].append(warning)
