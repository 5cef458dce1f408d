"""Keeps each version of a file that the agent replaces or writes, among the document's blobs."""

from pathlib import Path

from fieldterm.agent.repo.changes import FileChange
from fieldterm.blobs import digest_of, store_blob
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.sources.own.records import FileEdit
from fieldterm.files import decode_bytes

_SUFFIX = ".file"


def version_name(content: bytes | None) -> str:
    """Return the name of the blob for this content, or "" for a file that does not exist."""
    return "" if content is None else digest_of(content) + _SUFFIX


def holds_secret(content: bytes, secrets: KnownSecrets) -> bool:
    text, _ = decode_bytes(content)
    return secrets.hide(text) != text


def keep_versions(document: Path, change: FileChange, secrets: KnownSecrets) -> None:
    """Store both sides of a change, except one that holds a known secret."""
    for content in (change.before, change.after):
        if content is not None and not holds_secret(content, secrets):
            store_blob(document, content, _SUFFIX)


def edit_record(change: FileChange, secrets: KnownSecrets) -> FileEdit:
    path = secrets.hide(change.path)
    return FileEdit(path, version_name(change.before), version_name(change.after))
