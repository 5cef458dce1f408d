"""The process that holds the entailment model for the app.

    python -m fieldterm.lenses.claims.worker own|team ARCHIVE_FOLDER MODEL [CHAT LENS]...

It downloads the model if it must, and checks each lens. Each line of its output is a
`ClaimsMessage`. It ends early if its input does.
"""

import os
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.connection import open_team_archive
from fieldterm.errors import describe
from fieldterm.lenses.claims.check import Unsupported, unsupported_sentences
from fieldterm.lenses.claims.model_files import download_model, find_model
from fieldterm.lenses.library import Library
from fieldterm.logs import logger
from fieldterm.processes import exit_when_input_ends


class ClaimsMessage(Struct, omit_defaults=True):
    lens: int = 0
    """Which of the lenses that were asked for holds the sentence, counted from 0."""
    unsupported: Unsupported | None = None
    error: str = ""


def _check(library: Library, model_name: str, lenses: list[tuple[str, str]]) -> None:
    from fieldterm.lenses.claims.entailment import EntailmentModel

    model = EntailmentModel(find_model(model_name) or download_model(model_name))
    for number, (chat_id, name) in enumerate(lenses):
        chat = library.open_chat(chat_id)
        for unsupported in unsupported_sentences(chat, library.read(chat, name).blocks, model):
            _send(ClaimsMessage(number, unsupported))


def _send(message: ClaimsMessage) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
    sys.stdout.buffer.flush()


def _main(whose: str, folder: str, model_name: str, *names: str) -> None:
    os.nice(10)
    exit_when_input_ends()
    try:
        open_archive = open_team_archive if whose == "team" else Archive.open
        with open_archive(Path(folder)) as archive:
            _check(Library(archive), model_name, list(zip(names[::2], names[1::2], strict=True)))
    except Exception as error:
        logger().exception("The check of claims stopped")
        _send(ClaimsMessage(error=describe(error)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
