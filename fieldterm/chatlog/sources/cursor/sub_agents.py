"""Finding a sub-agent's parent, which in some versions only the parent's own row records."""

from fieldterm.chatlog.sources.cursor.rows import COMPOSER_PREFIX, Json, Rows
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text

_EARLIER_CHATS_TRIED = 20


class Parents:
    def __init__(self, rows: Rows, row_ids: dict[str, int], reading: Reading) -> None:
        self._rows = rows
        self._quiet = Reading(reading.path, reading.store_blob)
        self._unread = sorted(row_ids, key=lambda chat: row_ids[chat])
        self._places = {chat: place for place, chat in enumerate(self._unread)}
        self._parents: dict[str, str] = {}

    def parent_of(self, chat: str, composer: Json) -> str:
        if composer.get("isBestOfNSubcomposer"):
            return ""  # One of several models that the person asked at once is no sub-agent.
        named = as_text(as_dict(composer.get("subagentInfo")).get("parentComposerId"))
        parent = named or self._listed_parent(chat)
        return "" if parent == chat else parent

    def _listed_parent(self, chat: str) -> str:
        """A parent's row is written while its sub-agent runs or later, so older rows are spared."""
        while len(self._unread) > max(0, self._places[chat] - _EARLIER_CHATS_TRIED):
            other = self._unread.pop()
            composer = self._rows.record(COMPOSER_PREFIX + other, self._quiet)
            for child in as_list(composer.get("subagentComposerIds")):
                self._parents.setdefault(as_text(child), other)
        return self._parents.get(chat, "")
