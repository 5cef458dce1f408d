"""The processes that hold the embedding model for the app.

    python -m fieldterm.chatlog.search.workers embed|answer ARCHIVE_FOLDER MODEL

`embed` downloads the model if it must, and embeds what is new. `answer` keeps the model loaded, and
reads a `SearchRequest` from each line of its input. Each line of their output is a `WorkerMessage`,
and both end when their input does.
"""

import os
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.chatlog.search.model_files import download_model, find_model
from fieldterm.chatlog.search.query import parse_query
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.errors import FieldtermError, describe
from fieldterm.logs import logger
from fieldterm.processes import exit_when_input_ends


class SearchRequest(Struct):
    text: str


class WorkerMessage(Struct, omit_defaults=True):
    percent: int | None = None
    """How far embedding has come. The first such message also means that the model is loaded."""
    near: list[BlockLocation] = []
    """The nearest blocks, for a search for chats."""
    error: str = ""


def _embed(archive: Archive, model: str) -> None:
    from fieldterm.chatlog.search.embedding import embed_archive
    from fieldterm.chatlog.search.encoder import Encoder

    def send_progress(done: int, total: int) -> None:
        _send(WorkerMessage(percent=100 * done // total))

    os.nice(10)
    exit_when_input_ends()
    encoder = Encoder(find_model(model) or download_model(model))
    _send(WorkerMessage(percent=0))
    embed_archive(archive, encoder, send_progress)


def _answer(archive: Archive, model: str) -> None:
    from fieldterm.chatlog.search.dense import nearest_locations
    from fieldterm.chatlog.search.encoder import Encoder

    files = find_model(model)
    if files is None:
        raise FieldtermError(f"The model {model} is not on this machine.")
    encoder = Encoder(files)
    for line in sys.stdin.buffer:
        request = msgspec.json.decode(line, type=SearchRequest)
        query = parse_query(request.text)
        _send(WorkerMessage(near=nearest_locations(archive, encoder, query)))


def _send(message: WorkerMessage) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
    sys.stdout.buffer.flush()


def _main(job: str, folder: str, model: str) -> None:
    jobs = {"embed": _embed, "answer": _answer}
    try:
        with Archive.open(Path(folder)) as archive:
            jobs[job](archive, model)
    except Exception as error:
        logger().exception("The %s worker stopped", job)
        _send(WorkerMessage(error=describe(error)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
