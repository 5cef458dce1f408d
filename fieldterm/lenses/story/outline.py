"""The threads of a series of lenses, with the words and the dates that a story gives them."""

from dataclasses import dataclass
from datetime import date

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import one_line
from fieldterm.lenses import names, series
from fieldterm.lenses.as_chat import lens_node_id, member_label
from fieldterm.lenses.story.captions import chat_title, thread_name
from fieldterm.lenses.story.threads import find_threads
from fieldterm.lenses.time_span import split_span

_PROJECT_CHARS = 40
_REQUESTS_PER_CHAT = 5


@dataclass(frozen=True, slots=True)
class OutlineChat:
    info: ChatInfo
    title: str
    days: list[date]
    """Its first and last day, or nothing if it has no times."""
    lens: list[Block]
    """The blocks of its lens, with the addresses that they have in the series."""


@dataclass(frozen=True, slots=True)
class OutlineThread:
    name: str
    project: str
    """This is empty if all the story's threads are of one project."""
    chats: list[OutlineChat]

    @property
    def full_name(self) -> str:
        return f"{self.project}: {self.name}" if self.project else self.name

    @property
    def days(self) -> list[date]:
        return [day for chat in self.chats for day in chat.days]

    @property
    def size(self) -> int:
        """How much work it was, in requests. Starting a chat counts as several."""
        return sum(_REQUESTS_PER_CHAT + chat.info.user_turns for chat in self.chats)


def outline_of(archive: Archive, lenses: Chat) -> list[OutlineThread]:
    """Return the threads of `series:GLOB@LENS`, oldest first."""
    chats = _members(archive, lenses)
    has_many_projects = len({chat.info.project for chat in chats.values()}) > 1
    outline = []
    for thread in find_threads(archive, [chat.info for chat in chats.values()]):
        members = [chats[info.id] for info in thread.chats]
        largest_first = sorted(members, key=lambda chat: -chat.info.user_turns)
        titles = [chat.title for chat in largest_first]
        blocks = [block for chat in members for block in chat.lens]
        project = Redactor().text(members[0].info.project) if has_many_projects else ""
        name = thread_name(thread.branch, titles, blocks)
        outline.append(OutlineThread(name, one_line(project, _PROJECT_CHARS), members))
    return outline


def _members(archive: Archive, lenses: Chat) -> dict[str, OutlineChat]:
    glob, lens_name = names.split_series(lenses.info.id)
    span, _ = split_span(glob)
    nodes = dict(lenses.nodes)
    members = {}
    for info in series.members(glob, archive.chats(), archive.roots()):
        node_id = lens_node_id(member_label(info, lens_name))
        node = nodes.pop(f"{node_id}~{info.id}", None) or nodes.pop(node_id, None)
        if node and node.blocks:
            title = chat_title(info, node.blocks)
            members[info.id] = OutlineChat(info, title, span.days_of(info), node.blocks)
    return members
