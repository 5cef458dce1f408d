"""One call of a media tool: what must be allowed first, and where its file is kept."""

import asyncio
import re
import time
from dataclasses import replace
from pathlib import Path, PurePosixPath

from fieldterm.agent.media.requests import MediaRequest, request_media
from fieldterm.agent.providers import ledger
from fieldterm.agent.providers.failures import ModelError
from fieldterm.agent.repo.access import check_path, read_file
from fieldterm.agent.repo.changes import FileChange, apply_changes
from fieldterm.agent.tools.approvals import EDIT_REPOSITORY, RefusedError
from fieldterm.agent.tools.definition import JsonObject, ShownPicture, ToolContext, ToolResult
from fieldterm.agent.tools.pictures import MAX_SIDE_PIXELS
from fieldterm.blobs import digest_of
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import write_atomically
from fieldterm.pictures import plain_png
from fieldterm.settings import MediaKind

FOLDER = "media"
_SOUNDS = {
    ".wav": rb"RIFF....WAVE",
    ".mp3": rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    ".ogg": rb"OggS",
    ".flac": rb"fLaC",
}
_SIGNATURES: dict[MediaKind, dict[str, bytes]] = {
    "image": {".png": rb"\x89PNG", ".jpg": rb"\xff\xd8\xff", ".webp": rb"RIFF....WEBP"},
    "speech": _SOUNDS,
    "music": _SOUNDS,
    "video": {".mp4": rb"....ftyp", ".webm": rb"\x1a\x45\xdf\xa3"},
}


async def make_media(
    context: ToolContext, request: MediaRequest, path: str, chat: str
) -> ToolResult:
    """Everything that could refuse the call is checked before the provider is paid."""
    model = request.model
    if path:
        path = await _approved_path(context, request.kind, path)
    if model.is_remote:
        if context.from_archive and not await context.may_send_archive_text(model.destination):
            raise RefusedError(
                f"Refused: this chat has read the archive, and may not send to {model.destination}."
            )
        request = request._replace(prompt=await context.redact(request.prompt))

    context.report_progress(f"asking {model.name}")
    data = await _recorded_request(context, request, chat)
    suffix = _suffix_of(data, request)
    file = context.folder / FOLDER / f"{request.kind}-{digest_of(data)[:12]}{suffix}"
    await asyncio.to_thread(write_atomically, file, data)

    result = ToolResult({"file": str(file), "bytes": len(data), "model": model.name})
    if request.kind == "image":
        png = await asyncio.to_thread(plain_png, data, (MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
        shown = ShownPicture(one_line(request.prompt, 80), png)
        result = replace(result, pictures=[png], shown=[shown])
    return _with_copy(context, result, path, file, data) if path else result


async def _approved_path(context: ToolContext, kind: MediaKind, path: str) -> str:
    if context.scope is None:
        raise FieldtermError("This chat has no repository, so leave `path` out.")
    path = check_path(context.scope, path, writing=True)
    if read_file(context.scope, path, writing=True) is not None:
        raise FieldtermError(f"{path} exists already. Give the path of a new file.")
    await context.approve(f"generate_{kind}", [EDIT_REPOSITORY], path)
    return path


async def _recorded_request(context: ToolContext, request: MediaRequest, chat: str) -> bytes:
    record = ledger.UsageRecord(time.time(), chat, request.model.name, "stopped", 0)
    started = time.monotonic()
    try:
        data, record.cost = await request_media(request, context.report_progress)
        record.outcome = "ok"
    except ModelError as error:
        record.outcome = error.kind
        raise
    finally:
        record.seconds = round(time.monotonic() - started, 3)
        ledger.append(context.folder, record)
    return data


def _suffix_of(data: bytes, request: MediaRequest) -> str:
    signatures = _SIGNATURES[request.kind]
    for suffix, signature in signatures.items():
        if re.match(signature, data, re.DOTALL):
            return suffix
    raise FieldtermError(f"{request.model.name} returned none of {', '.join(signatures)}.")


def _with_copy(
    context: ToolContext, result: ToolResult, path: str, file: Path, data: bytes
) -> ToolResult:
    """If the copy fails, the call does not, since the file has been made."""
    assert context.scope
    change = FileChange(path, None, data)
    try:
        apply_changes(context.scope, [change])
    except (FieldtermError, OSError) as error:
        return replace(result, data=result.data | {"message": f"No copy: {describe(error)}"})
    copied: JsonObject = {"path": path}
    if PurePosixPath(path).suffix.lower().replace("jpeg", "jpg") != file.suffix:
        copied["message"] = f"Despite its name, this is a {file.suffix} file."
    return replace(result, data=result.data | copied, files=[change], changed=[path])
