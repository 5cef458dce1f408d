"""The processes that hold the embedding model for the app.

    python -m fieldterm.chatlog.search.workers embed|answer ARCHIVE_FOLDER MODEL

Both print a `WorkerMessage` a line, and end with their input. `embed` downloads the model if it must,
and embeds what is new. `answer` stays warm, and reads a `SearchRequest` a line.
"""

import os
import signal
import sys
import threading
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.chatlog.search import Hit, parse_query
from fieldterm.chatlog.search.model_files import download_model, find_model
from fieldterm.chatlog.store import Archive
from fieldterm.errors import FieldtermError, describe


class SearchRequest(Struct):
    text: str
    limit: int


class WorkerMessage(Struct, omit_defaults=True):
    percent: int | None = None
    """How far embedding has come. The first one also says that the model is at hand."""
    hits: list[Hit] = []
    error: str = ""


def _tell(message: WorkerMessage) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
    sys.stdout.buffer.flush()


def _end_with_input() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _embed(archive: Archive, model: str) -> None:
    from fieldterm.chatlog.search.embedding import embed_archive
    from fieldterm.chatlog.search.encoder import Encoder

    os.nice(10)
    threading.Thread(target=_end_with_input, daemon=True).start()
    encoder = Encoder(find_model(model) or download_model(model))
    _tell(WorkerMessage(percent=0))
    embed_archive(archive, encoder, lambda done, total: _tell(WorkerMessage(100 * done // total)))


def _answer(archive: Archive, model: str) -> None:
    from fieldterm.chatlog.search.dense import nearest
    from fieldterm.chatlog.search.encoder import Encoder

    if not (files := find_model(model)):
        raise FieldtermError(f"The model {model} is not on this machine.")
    encoder = Encoder(files)
    for line in sys.stdin.buffer:
        question = msgspec.json.decode(line, type=SearchRequest)
        hits = nearest(archive, encoder, parse_query(question.text), question.limit)
        _tell(WorkerMessage(hits=hits))


def _main(job: str, folder: str, model: str) -> None:
    try:
        with Archive.open(Path(folder)) as archive:
            {"embed": _embed, "answer": _answer}[job](archive, model)
    except Exception as error:
        _tell(WorkerMessage(error=describe(error)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
