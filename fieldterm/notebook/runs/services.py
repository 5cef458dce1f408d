"""Answers box code's calls for the archive and for embeddings.

The engine does this work because the kernel's Python may not have fieldterm. The callers are in
kernel/box_api.py. Imports are late, since most documents never make such a call.
"""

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
_HIT_KEYS = ("chat", "name", "address", "kind", "time", "snippet")
_NO_LIMIT = 2**31 - 1


async def reply_to(message: dict[str, Any]) -> dict[str, Any]:
    """Return the reply to a service call from the kernel or from a build."""
    reply = {"do": "reply", "id": message["id"]}
    try:
        reply["result"] = await asyncio.to_thread(_call, message["service"], message["with"])
    except Exception as error:  # It is raised again in the box that made the call.
        reply["error"] = describe(error)
    return reply


def _call(service: str, arguments: dict[str, Any]) -> object:
    if service in _MODEL_SERVICES:
        return _MODEL_SERVICES[service](**arguments)

    from fieldterm.chatlog.indexing import catch_up
    from fieldterm.chatlog.store import Archive
    from fieldterm.lenses.library import Library

    demo_archive = os.environ.get(DEMO_ARCHIVE_VARIABLE)
    with Archive.open(Path(demo_archive) if demo_archive else None) as archive:
        if not demo_archive:
            catch_up(archive)
        return _ARCHIVE_SERVICES[service](Library(archive), **arguments)


def _list_chats(library: "Library", sub_agents: bool) -> Records:
    chats = library.archive.chats(sub_agents)
    return [{key: getattr(chat, key) for key in _CHAT_KEYS} for chat in chats]


def _search(library: "Library", query: str, limit: int | None) -> Records:
    from fieldterm.chatlog.search import parse_query
    from fieldterm.lenses.search import search_chats_and_lenses

    if limit is None:
        limit = _NO_LIMIT
    hits = search_chats_and_lenses(library.archive, parse_query(query), limit)
    return [{key: getattr(hit, key) for key in _HIT_KEYS} for hit in hits]


def _read_chat(library: "Library", chat: str, span: str | None) -> Records:
    opened = library.open_chat(chat)
    blocks = opened.resolve(span) if span else opened.branch()
    return [
        {
            "address": block.address,
            "kind": block.kind,
            "time": opened.locate(block.address)[0].time,
            "tool": block.tool.name if block.tool else "",
            "failed": block.failed,
            "text": block.text,
        }
        for block in blocks
    ]


def _list_lenses(library: "Library", chat: str | None) -> Records:
    lenses = library.lenses(library.open_chat(chat).info if chat else None)
    return [
        {"chat": lens.chat_id, "chat_name": lens.chat_name, "name": lens.name} for lens in lenses
    ]


def _read_lens(library: "Library", chat: str, name: str) -> Records:
    blocks = library.read(library.open_chat(chat), name).blocks
    return [
        {"role": block.role, "text": block.text, "sources": list(block.sources)} for block in blocks
    ]


def _from_archive_records(name: str) -> Callable[..., Records]:
    def call(library: "Library", **arguments: Any) -> Records:
        from fieldterm.notebook.runs import archive_records

        records: Records = getattr(archive_records, name)(library, **arguments)
        return records

    return call


def _embed(texts: list[str], model: str | None, download: bool) -> list[list[float]]:
    encoder = _load_encoder(_find_model_files(model, download))
    return [encoder.encode(text).tolist() for text in texts]


def _onnx_path(model: str, download: bool) -> str:
    return str(_find_model_files(model, download).network)


def _model_file(model: str, file: str, download: bool) -> str | None:
    from fieldterm.notebook.models.fetching import model_file

    return model_file(model, file, download)


def _find_model_files(model: str | None, download: bool) -> "ModelFiles":
    from fieldterm.chatlog.search.model_files import download_model, find_model
    from fieldterm.settings import load_settings

    name = model or load_settings().embedding_model
    files = find_model(name)
    if not files and download:
        files = download_model(name)
    if not files:
        raise FieldtermError(f"{name} is not on this machine. Pass download=True to fetch it.")
    return files


@cache
def _load_encoder(files: "ModelFiles") -> "Encoder":
    from fieldterm.chatlog.search.encoder import Encoder

    return Encoder(files)


_ARCHIVE_SERVICES: dict[str, Callable[..., Records]] = {
    "chats": _list_chats,
    "search": _search,
    "read": _read_chat,
    "lenses": _list_lenses,
    "lens": _read_lens,
    "costs": _from_archive_records("costs"),
    "tool_calls": _from_archive_records("tool_calls"),
    "edits": _from_archive_records("edits"),
    "corrections": _from_archive_records("corrections"),
}
_MODEL_SERVICES: dict[str, Callable[..., object]] = {
    "embed": _embed,
    "model_file": _model_file,
    "onnx_path": _onnx_path,
}
