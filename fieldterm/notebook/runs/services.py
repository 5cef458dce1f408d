"""What box code asks of the engine, so that it works in a Python that has no fieldterm."""

import asyncio
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldterm.errors import FieldtermError, describe
from fieldterm.notebook.locations import DEMO_ARCHIVE_VARIABLE

if TYPE_CHECKING:
    from fieldterm.chatlog.search.encoder import Encoder
    from fieldterm.chatlog.search.model_files import ModelFiles
    from fieldterm.lenses.library import Library

Records = list[dict[str, Any]]
_CHAT_KEYS = (
    "id", "name", "source", "title", "project", "created", "updated", "user_turns",
    "branches", "tool_calls", "failures", "input_tokens", "output_tokens",
)  # fmt: skip


async def reply_to(message: dict[str, Any]) -> dict[str, Any]:
    reply = await asyncio.to_thread(_answer, message["service"], message["with"])
    return {"do": "reply", "id": message["id"], **reply}


def _answer(service: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        if service in _OF_MODELS:
            return {"result": _OF_MODELS[service](**arguments)}
        from fieldterm.chatlog.indexing import catch_up
        from fieldterm.chatlog.store import Archive
        from fieldterm.lenses.library import Library

        demo = os.environ.get(DEMO_ARCHIVE_VARIABLE)
        with Archive.open(Path(demo) if demo else None) as archive:
            if not demo:
                catch_up(archive)
            return {"result": _OF_ARCHIVE[service](Library(archive), **arguments)}
    except Exception as error:  # Raised again in the box that asked.
        return {"error": describe(error)}


def _chats(library: "Library", sub_agents: bool) -> Records:
    return [{key: getattr(c, key) for key in _CHAT_KEYS} for c in library.archive.chats(sub_agents)]


def _search(library: "Library", query: str, limit: int | None) -> Records:
    from fieldterm.chatlog.search import parse_query
    from fieldterm.lenses.search import search_chats_and_lenses

    hits = search_chats_and_lenses(
        library.archive, parse_query(query), 2**31 - 1 if limit is None else limit
    )
    keys = ("chat", "name", "address", "kind", "time", "snippet")
    return [{key: getattr(hit, key) for key in keys} for hit in hits]


def _read(library: "Library", chat: str, span: str | None) -> Records:
    opened = library.open_chat(chat)
    return [
        {
            "address": block.address,
            "kind": block.kind,
            "time": opened.locate(block.address)[0].time,
            "tool": block.tool.name if block.tool else "",
            "failed": block.failed,
            "text": block.text,
        }
        for block in (opened.resolve(span) if span else opened.branch())
    ]


def _lenses(library: "Library", chat: str | None) -> Records:
    entries = library.lenses(library.open_chat(chat).info if chat else None)
    return [{"chat": e.chat_id, "chat_name": e.chat_name, "name": e.name} for e in entries]


def _lens(library: "Library", chat: str, name: str) -> Records:
    blocks = library.read(library.open_chat(chat), name).blocks
    return [{"role": b.role, "text": b.text, "sources": list(b.sources)} for b in blocks]


def _model_files(model: str | None, download: bool) -> "ModelFiles":
    from fieldterm.chatlog.search.model_files import download_model, find_model
    from fieldterm.settings import load_settings

    name = model or load_settings().embedding_model
    if files := find_model(name) or (download and download_model(name)):
        return files
    raise FieldtermError(f"{name} is not on this machine. Pass download=True to fetch it.")


@cache
def _encoder(files: "ModelFiles") -> "Encoder":
    from fieldterm.chatlog.search.encoder import Encoder

    return Encoder(files)


def _embed(texts: list[str], model: str | None, download: bool) -> list[list[float]]:
    encoder = _encoder(_model_files(model, download))
    return [encoder.encode(text).tolist() for text in texts]


def _network(model: str, download: bool) -> str:
    return str(_model_files(model, download).network)


_OF_ARCHIVE: dict[str, Callable[..., Records]] = {
    "chats": _chats,
    "search": _search,
    "read": _read,
    "lenses": _lenses,
    "lens": _lens,
}
_OF_MODELS: dict[str, Callable[..., object]] = {"embed": _embed, "network": _network}
