"""Sessions in JSON files: an export, or the storage folders that came before the database."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from fieldterm.chatlog.sources.opencode.detect import EXPORT_NOTICE
from fieldterm.chatlog.sources.opencode.records import Json, Message, from_version_2, id_sort_key
from fieldterm.chatlog.sources.opencode.session import chat_of
from fieldterm.chatlog.sources.opencode.tables import Tables
from fieldterm.chatlog.sources.reader import Part, Reading, SourceError
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.encoding import as_utf8
from fieldterm.chatlog.sources.shared.foreign_database import open_read_only
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.chatlog.sources.shared.json_text import decode_values
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text

# Only the end of a session is rewritten in place, and each watched file slows every search.
_WATCHED_MESSAGES = 2


def read_export(reading: Reading) -> Iterator[Part]:
    data = as_utf8(InputFile.from_path(reading.path).read(reading.skipped.append))
    start = EXPORT_NOTICE.sub(b"", data[:200], count=1)
    values, problem = decode_values(start + data[200:])
    for export in map(as_dict, values):
        session = as_dict(export.get("info"))
        if not as_text(session.get("id")) or not isinstance(export.get("messages"), list):
            raise SourceError("it has no session id or no list of messages")
        yield from chat_of(session, _exported_messages(export["messages"], reading), reading)
    if problem:
        raise SourceError(problem)


def _exported_messages(items: list[object], reading: Reading) -> list[Message]:
    messages = []
    is_in_order = False
    for number, item in enumerate(map(as_dict, items), 1):
        info = as_dict(item.get("info", item))
        if not (message_id := as_text(info.get("id"))):
            reading.skipped.append(f"message {number}: it has no id")
        elif "info" in item:
            messages.append(Message(message_id, info, [*map(as_dict, as_list(item.get("parts")))]))
        else:
            messages.append(from_version_2(message_id, as_text(item.get("type")), item))
            is_in_order = True
    # 1.x may list them by id.
    if not is_in_order and all(message.created for message in messages):
        messages.sort(key=lambda message: message.created)
    return messages


def read_stored_session(reading: Reading) -> Iterator[Part]:
    """Read a session from the storage folders. Paths come from file names, never from ids."""
    path = reading.path
    name = path.stem
    session_folder = path.parent.parent
    storage = session_folder.parent
    is_oldest_layout = path.parent.name == "info"
    if is_oldest_layout:  # project/<name>/storage/session/{info,message,part}
        message_folder = session_folder / "message" / name
        part_folders = session_folder / "part" / name
        data_folder = storage.parent.parent.parent
    else:  # storage/{session,message,part}
        message_folder = storage / "message" / name
        part_folders = storage / "part"
        data_folder = storage.parent
    if _was_migrated(name, data_folder, from_oldest=is_oldest_layout):
        return
    session = _read_record(path, reading.skipped.append) or {}
    session["id"] = as_text(session.get("id")) or clean_text(name, REPLACEMENT_CHARACTER)
    reading.companions.append(message_folder)
    yield from chat_of(session, _stored_messages(message_folder, part_folders, reading), reading)


def _stored_messages(
    message_folder: Path, part_folders: Path, reading: Reading
) -> Iterator[Message]:
    report = reading.skipped.append
    found = []
    for path in _record_files(message_folder):
        if (info := _read_record(path, report)) is None:
            reading.companions.append(path)
            continue
        if info.get("summary") is not True:
            info.pop("summary", None)  # In a user message, this holds whole files.
        message_id = as_text(info.get("id")) or clean_text(path.stem, REPLACEMENT_CHARACTER)
        found.append((Message(message_id, info, []), path))
    found.sort(key=lambda pair: (pair[0].created, pair[0].id))
    for index, (message, path) in enumerate(found):
        folder = part_folders / path.stem
        files = _record_files(folder)
        files.sort(key=lambda file: id_sort_key(file.stem, message.id))
        parts = [part for file in files if (part := _read_record(file, report))]
        is_recent = index >= len(found) - _WATCHED_MESSAGES
        is_incomplete = not parts or len(parts) < len(files)
        if is_recent or is_incomplete:
            reading.companions += [path, folder, *files]
        yield Message(message.id, message.info, parts)


def _was_migrated(session_id: str, data_folder: Path, from_oldest: bool) -> bool:
    """Whether an upgrade copied the session to a newer layout, and left this copy behind."""
    projects = data_folder.glob("storage/session/*") if from_oldest else ()
    if any((project / f"{session_id}.json").exists() for project in projects):
        return True
    for database in data_folder.glob("opencode*.db"):
        # With our own `Reading`, every write to the database would have this file read again.
        database_reading = Reading(database, lambda key, data: None)
        with suppress(SourceError, OSError), open_read_only(database_reading) as db:
            if Tables(db, database_reading.skipped.append).has_session(
                clean_text(session_id, REPLACEMENT_CHARACTER)
            ):
                return True
    return False


def _record_files(folder: Path) -> list[Path]:
    files = (file for file in folder.glob("*.json") if not file.name.startswith("."))
    return [file for file in files if file.is_file() and not file.is_symlink()]


def _read_record(path: Path, report: Callable[[str], None]) -> Json | None:
    problems: list[str] = []
    file = InputFile.from_path(path)
    if isinstance(record := file.read_json(problems.append), dict):
        return record
    report(problems[0] if problems else f"{file.name}: not a JSON object")
    return None
