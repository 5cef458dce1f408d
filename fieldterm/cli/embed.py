import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from fieldterm.chatlog.search import Hit, Query, vectors
from fieldterm.chatlog.search.hybrid import DEPTH
from fieldterm.chatlog.search.model_files import download_model, find_model
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.database import LockHeldError
from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.archive import current_archive
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings

if TYPE_CHECKING:
    from collections.abc import Callable

    from fieldterm.chatlog.search.encoder import Encoder

EMBEDDED_IN_PASSING = 1500
"""The most passages that a search waits for: about half a minute."""


def configure(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--yes", action="store_true", help="download the model without asking")
    choice.add_argument("--remove", action="store_true", help="delete the vectors")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.remove:
        with Archive.open() as archive:
            removed = vectors.remove_vectors(archive)
        line = "Removed the vectors." if removed else "There were no vectors."
        report: dict[str, object] = {"removed": removed}
    else:
        from fieldterm.chatlog.search.embedding import embed_archive

        encoder = _load_encoder(agreed=args.yes)
        with current_archive() as archive, _progress() as show:
            embedded = embed_archive(archive, encoder, show)
            passages = vectors.count_passages(archive)
        line = f"{format_count(passages, 'passage')} can be searched by meaning; {embedded:,} new."
        report = {"passages": passages, "embedded": embedded}
    if args.json:
        print_json(report)
    else:
        print_text(line)
    return 0


def near_in_meaning(archive: Archive, query: Query, limit: int) -> list[Hit]:
    """For `search --semantic`. Embeds what is missing if that is little, and else says so."""
    from fieldterm.chatlog.search.dense import nearest
    from fieldterm.chatlog.search.embedding import embed_archive, is_little_missing, uncovered_chats

    encoder = _load_encoder(agreed=False)
    if is_little_missing(archive, encoder, EMBEDDED_IN_PASSING):
        with suppress(LockHeldError), _progress(quiet=True) as show:
            embed_archive(archive, encoder, show)
    if uncovered := uncovered_chats(archive, encoder):
        warn(
            f"Search by meaning does not cover all of {format_count(len(uncovered), 'chat')} yet, only"
            " their words. `fieldterm embed` adds them."
        )
    return nearest(archive, encoder, query, max(limit, DEPTH))


def _load_encoder(agreed: bool) -> "Encoder":
    from fieldterm.chatlog.search.encoder import Encoder

    settings = load_settings()
    for problem in settings.problems:
        warn(problem)
    name = settings.embedding_model
    if files := find_model(name):
        return Encoder(files)
    if not (agreed or _agrees(name)):
        raise FieldtermError(
            f"Search by meaning needs the model {name}, which is not on this machine. Run"
            " `fieldterm embed --yes` to download it, or name its folder in the setting"
            " embedding_model or in FIELDTERM_EMBEDDING_MODEL."
        )
    warn(f"Downloading {name}")
    return Encoder(download_model(name))


def _agrees(name: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    warn(f"Download {name} from Hugging Face? No chat text leaves this machine. [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@contextmanager
def _progress(quiet: bool = False) -> "Iterator[Callable[[int, int], None]]":
    """One line on a terminal. Elsewhere a line for each tenth, unless `quiet`."""
    terminal, shown = sys.stderr.isatty(), -1

    def show(done: int, total: int) -> None:
        nonlocal shown
        percent = 100 * done // total
        if terminal and percent != shown:
            print(f"\r\x1b[KEmbedding {percent}%", end="", file=sys.stderr, flush=True)
        elif not quiet and percent // 10 != shown // 10:
            warn(f"Embedding {percent}%")
        shown = percent

    try:
        yield show
    finally:
        if terminal and shown >= 0:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
