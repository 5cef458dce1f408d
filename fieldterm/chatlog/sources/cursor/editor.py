"""One pass over a database of the editor, which calls a chat a composer and a message a bubble."""

from bisect import bisect_right
from collections.abc import Callable, Iterator

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.sources.cursor.bubbles import Bubbles, time_of
from fieldterm.chatlog.sources.cursor.chats import chat_info, in_parts, model_name
from fieldterm.chatlog.sources.cursor.detect import COMPOSERS_KEY, TABS_KEY
from fieldterm.chatlog.sources.cursor.rows import COMPOSER_PREFIX, Json, Rows
from fieldterm.chatlog.sources.cursor.sub_agents import Parents
from fieldterm.chatlog.sources.cursor.workspaces import Workspaces
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.changed_chats import read_changed_chats
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.foreign_database import open_read_only
from fieldterm.chatlog.sources.shared.json_rows import object_in_row
from fieldterm.chatlog.sources.shared.vscode import workspace_folder


def read_editor_database(reading: Reading) -> Iterator[Part]:
    with open_read_only(reading) as db:
        yield from _Database(Rows(db), reading).read()


class _Database:
    def __init__(self, rows: Rows, reading: Reading) -> None:
        self._rows = rows
        self._reading = reading
        self._workspaces = Workspaces(rows, reading.path)
        self._headers: dict[str, Json] = {}
        self._row_ids = rows.row_ids(COMPOSER_PREFIX)
        self._parents = Parents(rows, self._row_ids, reading)

    def read(self) -> Iterator[Part]:
        rows = self._rows
        headers_reading = Reading(self._reading.path, self._reading.store_blob)
        self._read_headers(headers_reading)
        fingerprints = {}
        for chat, row_id in self._row_ids.items():
            bubbles = rows.fingerprint(f"bubbleId:{chat}:")
            fingerprints[chat] = short_id(f"{row_id}:{bubbles}:{self._headers.get(chat)}")
        yield from read_changed_chats(self._reading, fingerprints, self._read_composer)
        self._reading.skipped += headers_reading.skipped
        yield from self._read_inline_chats()

    def _read_headers(self, reading: Reading) -> None:
        listed = self._rows.item("composer.composerHeaders", reading).get("allComposers")
        for header in map(as_dict, as_list(listed)):
            self._keep_header(as_text(header.get("composerId")), header)
        for chat, data in self._rows.header_rows():
            self._keep_header(chat, object_in_row(data, f"the header of {chat}", reading))

    def _keep_header(self, chat: str, header: Json) -> None:
        wanted = ("name", "workspaceIdentifier", "subagentInfo")
        self._headers[chat] = {key: header[key] for key in wanted if header.get(key)}

    def _read_composer(self, chat: str, reading: Reading) -> Iterator[Part]:
        composer = self._rows.record(COMPOSER_PREFIX + chat, reading) | self._headers.get(chat, {})
        prefix = f"bubbleId:{chat}:"
        stored = self._rows.row_ids(prefix)
        inline = _by_id(composer.get("conversation")) | as_dict(composer.get("conversationMap"))
        listed = list(_by_id(composer.get("fullConversationHeadersOnly")) or inline)
        if not (stored or inline):
            return

        def load(bubble: str) -> Json:
            if bubble in stored:
                return self._rows.record(prefix + bubble, reading)
            return as_dict(inline.get(bubble))

        unlisted = sorted(stored.keys() - set(listed), key=lambda bubble: stored[bubble])
        parent = self._parents.parent_of(chat, composer)
        folder = self._workspaces.folder_of(chat, composer)
        if parent and not folder:
            folder = self._workspaces.folder_of(parent, self._headers.get(parent, {}))
        info = _info(chat, composer, folder, parent)
        bubbles = self._bubbles(info, composer, reading)
        yield from in_parts(info, _nodes(info, listed, unlisted, load, bubbles))

    def _read_inline_chats(self) -> Iterator[Part]:
        """Read the chats that a workspace's own database held in 2024."""
        reading = self._reading
        composers = as_list(self._rows.item(COMPOSERS_KEY, reading).get("allComposers"))
        for tab in map(as_dict, as_list(self._rows.item(TABS_KEY, reading).get("tabs"))):
            composers.append(
                {
                    "composerId": tab.get("tabId"),
                    "name": tab.get("chatTitle"),
                    "lastUpdatedAt": tab.get("lastSendTime"),
                    "conversation": tab.get("bubbles"),
                }
            )
        composers = [each for each in map(as_dict, composers) if each.get("conversation")]
        folder = workspace_folder(reading.path.parent, reading) if composers else ""
        for composer in composers:
            chat = as_text(composer.get("composerId"))
            if not chat:
                reading.skipped.append("a chat has no id")
            elif not self._rows.row_ids(f"bubbleId:{chat}:"):
                inline = _by_id(composer["conversation"])
                info = _info(chat, composer, folder)
                bubbles = self._bubbles(info, composer, reading)
                yield from in_parts(
                    info, _nodes(info, list(inline), [], inline.__getitem__, bubbles)
                )

    def _bubbles(self, info: ChatInfo, composer: Json, reading: Reading) -> Bubbles:
        model = model_name(as_dict(composer.get("modelConfig")).get("modelName"))
        return Bubbles(info, model, self._rows, self._workspaces.storage, reading)


def _by_id(bubbles: object) -> dict[str, Json]:
    """Key a list of bubbles by their ids. The oldest have none, and are keyed by position."""
    return {
        as_text(bubble.get("bubbleId")) or as_text(bubble.get("id")) or str(number): bubble
        for number, bubble in enumerate(map(as_dict, as_list(bubbles)))
    }


def _info(chat: str, composer: Json, folder: str, parent: str = "") -> ChatInfo:
    info = chat_info(chat, folder, composer.get("name"), parent)
    info.created = parse_time(composer.get("createdAt"))
    info.updated = parse_time(composer.get("lastUpdatedAt"))
    return info


def _nodes(
    info: ChatInfo,
    listed: list[str],
    unlisted: list[str],
    load: Callable[[str], Json],
    bubbles: Bubbles,
) -> Iterator[Node]:
    """Yield the listed bubbles as the current branch, and then those that a rewind left behind.

    Nothing records the parent of one of those, so it follows the bubble before it in time.
    """
    timeline: list[tuple[float, str]] = []
    for bubble_id in listed:
        for node in bubbles.nodes(bubble_id, load(bubble_id), info.head):
            info.head = node.id
            timeline.append((node.time, node.id))
            yield node

    has_current_branch = info.head is not None
    timeline.sort(key=_time)
    times = {bubble_id: time_of(bubble) for bubble_id in unlisted if (bubble := load(bubble_id))}
    for bubble_id in sorted(times, key=times.__getitem__):
        place = bisect_right(timeline, times[bubble_id], key=_time)
        parent = timeline[place - 1][1] if place else None
        for node in bubbles.nodes(bubble_id, load(bubble_id), parent):
            timeline.insert(place, (node.time, node.id))
            place += 1
            if not has_current_branch:
                info.head = node.id
            yield node


def _time(entry: tuple[float, str]) -> float:
    return entry[0]
