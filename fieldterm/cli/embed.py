"""`fieldterm embed` makes the vectors that search by meaning needs."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fieldterm.chatlog.search import Hit, Query, vectors
from fieldterm.chatlog.search.hybrid import MIN_RANKING_DEPTH
from fieldterm.chatlog.search.model_files import download_model, find_model
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.archive import current_archive
from fieldterm.cli.shared.command import (
    add_json_flag,
    clear_progress,
    confirm,
    print_json,
    print_text,
    show_progress,
    warn,
)
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings

if TYPE_CHECKING:
    from fieldterm.chatlog.search.encoder import Encoder

MAX_PASSAGES_EMBEDDED_BY_SEARCH = 1500
"""A search waits for this many passages to be embedded, which takes about half a minute."""


def configure(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--yes", action="store_true", help="download the model without asking")
    choice.add_argument("--remove", action="store_true", help="delete the vectors")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.remove:
        _remove(as_json=args.json)
    else:
        _embed(may_download=args.yes, as_json=args.json)
    return 0


def near_in_meaning(archive: Archive, query: Query, limit: int) -> list[Hit]:
    """The nearest blocks, for `search --semantic`."""
    from fieldterm.chatlog.search.dense import nearest

    return nearest(archive, _prepare_search(archive), query, max(limit, MIN_RANKING_DEPTH))


def locations_near_in_meaning(archive: Archive, query: Query) -> list[BlockLocation]:
    """Where the nearest blocks are, for `search --chats --semantic`."""
    from fieldterm.chatlog.search.dense import nearest_locations

    return nearest_locations(archive, _prepare_search(archive), query)


def _prepare_search(archive: Archive) -> "Encoder":
    """Load the model. If few vectors are missing, make them. If many are, warn the user."""
    from fieldterm.chatlog.search.embedding import embed_if_quick

    encoder = _load_encoder(may_download=False)
    with _progress(only_on_terminal=True) as show:
        uncovered = embed_if_quick(archive, encoder, MAX_PASSAGES_EMBEDDED_BY_SEARCH, show)
    if uncovered:
        warn(
            f"Search by meaning does not cover all of {format_count(len(uncovered), 'chat')} yet;"
            " the rest is searched only by its words. `fieldterm embed` adds it."
        )
    return encoder


def _remove(as_json: bool) -> None:
    with Archive.open() as archive:
        removed = vectors.remove_vectors(archive)
    if as_json:
        print_json({"removed": removed})
    else:
        print_text("Removed the vectors." if removed else "There were no vectors.")


def _embed(may_download: bool, as_json: bool) -> None:
    from fieldterm.chatlog.search.embedding import embed_archive

    encoder = _load_encoder(may_download)
    with current_archive() as archive, _progress() as show:
        embedded = embed_archive(archive, encoder, show)
        passages = vectors.count_passages(archive)
    if as_json:
        print_json({"passages": passages, "embedded": embedded})
    else:
        total = format_count(passages, "passage")
        print_text(f"{total} can be searched by meaning; {embedded:,} new.")


def _load_encoder(may_download: bool) -> "Encoder":
    """Unless `may_download`, a missing model is downloaded only if the user agrees when asked."""
    from fieldterm.chatlog.search.encoder import Encoder

    settings = load_settings()
    for problem in settings.problems:
        warn(problem)
    name = settings.embedding_model
    if files := find_model(name):
        return Encoder(files)
    if not (may_download or _confirm_download(name)):
        raise FieldtermError(
            f"Search by meaning needs the model {name}, which is not on this machine. Run"
            " `fieldterm embed --yes` to download it, or name its folder in the setting"
            " embedding_model or in FIELDTERM_EMBEDDING_MODEL."
        )
    warn(f"Downloading {name}")
    return Encoder(download_model(name))


def _confirm_download(name: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    return confirm(f"Download {name} from Hugging Face? No chat text leaves this machine.")


@contextmanager
def _progress(only_on_terminal: bool = False) -> Iterator[Callable[[int, int], None]]:
    """Shows progress on one line of a terminal, and elsewhere on a new line for each tenth."""
    is_terminal = sys.stderr.isatty()
    shown_percent = -1

    def show(done: int, total: int) -> None:
        nonlocal shown_percent
        percent = 100 * done // total
        if is_terminal and percent != shown_percent:
            show_progress(f"Embedding {percent}%")
        elif not only_on_terminal and percent // 10 != shown_percent // 10:
            warn(f"Embedding {percent}%")
        shown_percent = percent

    try:
        yield show
    finally:
        if shown_percent >= 0:
            clear_progress()
