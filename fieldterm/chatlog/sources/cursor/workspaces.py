"""Finding the folder that an editor chat worked in. Each version records it somewhere else."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fieldterm.chatlog.sources.cursor.detect import COMPOSERS_KEY
from fieldterm.chatlog.sources.cursor.rows import Json, Rows
from fieldterm.chatlog.sources.reader import Reading, SourceError
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.foreign_database import peek_into
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.sources.shared.vscode import path_of_uri, workspace_folder

_MAX_CONTEXTS_TRIED = 3


class Workspaces:
    def __init__(self, rows: Rows, database: Path) -> None:
        self._rows = rows
        self.storage = database.absolute().parent.parent / "workspaceStorage"
        # Damage in these records costs only a folder's name, so it is not reported.
        self._quiet = Reading(database, lambda key, data: None)
        self._folders: dict[str, str] = {}
        self._unread = self._listed_chats()

    def folder_of(self, chat: str, composer: Json) -> str:
        uri = as_dict(composer.get("workspaceIdentifier")).get("uri")
        return path_of_uri(uri) or self._from_workspace(chat) or self._from_request(chat)

    def _from_workspace(self, chat: str) -> str:
        """Open the workspaces' databases until one lists the chat."""
        while chat not in self._folders and (listed := next(self._unread, None)):
            self._folders.setdefault(*listed)
        return self._folders.get(chat, "")

    def _listed_chats(self) -> Iterator[tuple[str, str]]:
        for path in sorted(self.storage.glob("*/state.vscdb")):
            listed: Json = {}
            with suppress(SourceError, OSError), peek_into(path) as db:
                listed = Rows(db).item(COMPOSERS_KEY, self._quiet)
            if composers := as_list(listed.get("allComposers")):
                folder = workspace_folder(path.parent, self._quiet)
                for composer in composers:
                    yield as_text(as_dict(composer).get("composerId")), folder

    def _from_request(self, chat: str) -> str:
        """Return the top of the file tree that was sent to the model with a request."""
        prefix = f"messageRequestContext:{chat}:"
        for request in list(self._rows.row_ids(prefix))[:_MAX_CONTEXTS_TRIED]:
            context = self._rows.record(prefix + request, self._quiet)
            for layout in as_list(context.get("projectLayouts")):
                listing = as_dict(json_object(as_text(layout)).get("listDirV2Result"))
                if folder := as_text(as_dict(listing.get("directoryTreeRoot")).get("absPath")):
                    return folder
        return ""
