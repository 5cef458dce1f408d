"""The part of `fieldterm lens check` that `--claims` adds."""

import sys
from pathlib import Path

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.command import confirm, warn
from fieldterm.errors import FieldtermError
from fieldterm.lenses.claims.check import Unsupported, unsupported_sentences
from fieldterm.lenses.claims.entailment import EntailmentModel
from fieldterm.lenses.claims.model_files import describe_model, download_model, find_model
from fieldterm.lenses.markup import parse_lens
from fieldterm.settings import load_settings


def check_claims(chat: Chat, markup: str, may_download: bool) -> list[Unsupported]:
    """Return the unsupported sentences, and warn of each as it is found."""
    model = EntailmentModel(_model_folder(may_download))
    found = []
    for item in unsupported_sentences(chat, parse_lens(markup), model):
        found.append(item)
        warn(f"unsupported: block {item.block} says: {one_line(item.text, 300)}")
        if item.passage:
            warn(f"  the closest passage, in {item.address}: {one_line(item.passage, 420)}")
        else:
            warn("  nothing that it cites speaks of this")
    return found


def _model_folder(may_download: bool) -> Path:
    settings = load_settings()
    for problem in settings.problems:
        warn(problem)
    name = settings.claims_model
    if folder := find_model(name):
        return folder
    question = f"Download {describe_model(name)} from Hugging Face? No chat text is sent."
    if not (may_download or (sys.stderr.isatty() and confirm(question))):
        raise FieldtermError(
            f"Checking claims needs the model {name}, which is not on this machine. Add --yes to"
            " download it, or name its folder in the setting claims_model or in"
            " FIELDTERM_CLAIMS_MODEL."
        )
    warn(f"Downloading {name}")
    return download_model(name)
