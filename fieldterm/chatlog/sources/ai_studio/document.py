"""One file as a chat. A download has no ids, so they are made from the file's name and text."""

import io
import unicodedata
from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.ai_studio.chunks import messages_of
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.encoding import open_as_utf8
from fieldterm.chatlog.sources.shared.input_files import (
    READ_ERRORS,
    InputFile,
    ReportProblem,
    describe_read_error,
)
from fieldterm.chatlog.sources.shared.json_stream import stream_objects
from fieldterm.chatlog.sources.shared.json_text import decode_values
from fieldterm.chatlog.sources.shared.message_tree import Message, chat_of, web_chat_info

# Signatures of thoughts and inline pictures take a long chat past the usual limit for one value.
MAX_FILE_BYTES = 256 << 20


def read_chat(file: InputFile, reading: Reading) -> Iterator[Part]:
    def report(problem: str) -> None:
        reading.skipped.append(f"{file.name}: {problem}" if file.zip_entry else problem)

    document = _load(file, report)
    chunks = []
    for number, chunk in enumerate(
        as_list(as_dict(document.get("chunkedPrompt")).get("chunks")), 1
    ):
        if isinstance(chunk, dict) and isinstance(chunk.get("text"), str | None):
            chunks.append(chunk)
        else:
            report(f"chunk {number} is damaged")
    model = as_text(as_dict(document.get("runSettings")).get("model")).removeprefix("models/")
    messages = messages_of(chunks, model, reading)

    # macOS decomposes the accents in a file's name.
    title = unicodedata.normalize("NFC", file.base_name).removesuffix(".json")
    start = (messages[0].time or messages[0].key) if messages else ""
    info = web_chat_info("ai-studio", short_id(f"{title}:{start}"), title)
    info.forked = any(chunk.get("branchParent") for chunk in chunks)
    instruction = as_text(as_dict(document.get("systemInstruction")).get("text"))
    if messages and instruction.strip():
        messages[0].parent = f"{info.id}:system"
        messages.insert(0, Message(messages[0].parent, "", [Block("context", instruction)]))
    if not any(message.time for message in messages):
        info.created = info.updated = _saved_at(file, reading)
    yield from chat_of(info, messages, reading, messages[-1].key if messages else "")


def _load(file: InputFile, report: ReportProblem) -> dict[str, Any]:
    """Return the file's object. From a damaged file, return one with the chunks that are whole."""
    try:
        if file.size > MAX_FILE_BYTES:
            raise ValueError(f"larger than {MAX_FILE_BYTES >> 20} MB")
        with file.open() as stream:
            data = open_as_utf8(stream).read()
    except READ_ERRORS as error:
        report(describe_read_error(error))
        return {}
    values, problem = decode_values(data)
    if problem:
        report(problem)
    if values:
        return as_dict(values[0])
    listed = data.partition(b'"chunks"')[2].partition(b'"pendingInputs"')[0].lstrip(b": \t\r\n")
    whole = stream_objects(io.BytesIO(listed), "role", lambda problem: None)
    return {"chunkedPrompt": {"chunks": [chunk for _, chunk in whole]}}


def _saved_at(file: InputFile, reading: Reading) -> float:
    """Return when the file was last changed, which is the only time that an older chat has."""
    if file.zip_entry is None:
        return reading.path.stat().st_mtime
    return parse_time("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*file.zip_entry[1].date_time))
