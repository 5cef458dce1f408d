"""A series: the chats whose names match a glob, joined end to end as one chat."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import PurePath

from fieldterm.chatlog.addresses import split_address, split_range
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.projects.overview import chats_of_project
from fieldterm.chatlog.sources.shared.chat_names import worktree_aliases
from fieldterm.lenses.as_chat import with_counts
from fieldterm.lenses.globs import Glob, escape_glob
from fieldterm.lenses.time_span import split_span

_WHOLE_PROJECT = "project:"


class Series(Chat):
    """A chat whose current branch is its members' current branches, one after another.

    Their other branches are kept too, so that a citation still resolves after a rewind. The
    members' nodes are modified and not copied, so the members must not be used afterwards.
    """

    def __init__(self, info: ChatInfo, chats: Sequence[Chat]) -> None:
        branches = [chat.path_to(chat.head) for chat in chats]
        current = join_branches(zip((chat.info for chat in chats), branches, strict=True))
        self._joined = {node.id: node for node in current}
        self._members = [chat.info for chat in chats]
        self._member_number: dict[str, int] = {}
        """Maps a node's id to the index of the member that it came from."""

        previous_end = None
        for number, (chat, branch) in enumerate(zip(chats, branches, strict=True)):
            # History that was copied from an earlier member belongs to that member.
            own_nodes = [node for node in branch if self._joined[node.id] is node]
            for node in own_nodes:
                self._member_number[node.id] = number
            for node in _nodes_off_branch(chat, branch):
                self._add_side_node(node, chat, number, previous_end)
            if own_nodes:
                previous_end = own_nodes[-1].id

        nodes = sorted(self._joined.values(), key=lambda node: self._member_number[node.id])
        super().__init__(with_counts(info, current), nodes)
        self.info.branches = len(self.tips())

    def _add_side_node(self, node: Node, chat: Chat, number: int, previous_end: str | None) -> None:
        """Add a node from an abandoned branch of member `number`, which follows `previous_end`."""
        existing = self._joined.get(node.id)
        if existing is not None:
            if _is_copy(node, existing):
                return
            node.id = f"{node.id}~{chat.info.id}"

        # `chat.nodes` is keyed by the original ids, so this finds the id that the parent has now.
        parent_id = chat.nodes[node.parent].id if node.parent else None
        if parent_id is None or self._member_number.get(parent_id, number) < number:
            # The branch starts this member, or leaves from history that an earlier one holds.
            parent_id = previous_end
        node.parent = parent_id
        self._joined[node.id] = node
        self._member_number[node.id] = number

    def member_chats(self) -> list[Chat]:
        """Return each member's part of the current branch, with the addresses that it has here."""
        chats = []
        path = self.path_to(self.head)
        for number, nodes in groupby(path, lambda node: self._member_number[node.id]):
            chat = self.subset([block for node in nodes for block in node.blocks])
            chat.info = self._members[number]
            chats.append(chat)
        return chats

    def locate(self, address: str) -> tuple[Node, int]:
        """Find a block. `<id>~<member id>` still works after the clash of ids has gone."""
        node_id, index = split_address(address)
        plain_id, _, member_id = node_id.rpartition("~")
        has_lost_suffix = node_id not in self.nodes and plain_id in self.nodes
        if has_lost_suffix and self._members[self._member_number[plain_id]].id == member_id:
            address = f"{plain_id}.b{index}"
        return super().locate(address)

    def resolve(self, item: str) -> list[Block]:
        """Resolve an address or a range.

        A range from an abandoned branch into a later member follows that branch to its end, and
        then goes on with the next member.
        """
        first, last = split_range(item)
        start_node, start_index = self.locate(first)
        end_node, end_index = self.locate(last)
        member = self._member_number[start_node.id]
        if start_node.id in self.on_head or member >= self._member_number[end_node.id]:
            return super().resolve(item)

        side_branch = [start_node]
        while children := self.children.get(side_branch[-1].id):
            side_branch.append(children[-1])
        later_nodes = []
        parent = end_node.parent
        while parent and self._member_number[parent] > member:
            later_nodes.append(self.nodes[parent])
            parent = self.nodes[parent].parent
        nodes = [*side_branch, *reversed(later_nodes)]
        blocks = [block for node in nodes for block in node.blocks]
        return [*blocks[start_index:], *end_node.blocks[: end_index + 1]]


def chats_in(chat: Chat) -> list[Chat]:
    """Return the members of a series, or else the one chat."""
    return chat.member_chats() if isinstance(chat, Series) else [chat]


def members(glob: str, chats: Iterable[ChatInfo], roots: Sequence[str]) -> list[ChatInfo]:
    """Return the chats that match, oldest first, except that Field's chats keep Field's order."""
    ordered = []
    dated = []
    span, glob = split_span(glob)
    for chat in filter(span.includes, _matching(glob, list(chats))):
        if chat.order:
            ordered.append(chat)
        else:
            dated.append(chat)
    ordered.sort(key=lambda chat: (_root_number(chat, roots), chat.order))
    dated.sort(key=_start_time_key)
    return list(heapq.merge(ordered, dated, key=_start_time_key))


def project_glob(project: str, chats: Sequence[ChatInfo]) -> str:
    """Return the plainest glob that matches a project's chats, and no others of these."""
    own = [chat for chat in chats if chat.project == project]
    glob = f"{escape_glob(project)}/**"
    if _matching(glob, chats) == own:
        return glob
    if any(chat.name.startswith(f"{project}/") or chat.project_aliases for chat in own):
        return f"{_WHOLE_PROJECT}{project}"
    # The names of Field's chats do not begin with their project.
    return glob_of_names(own)


def glob_of_names(chats: Iterable[ChatInfo]) -> str:
    return "{" + ",".join(sorted(escape_glob(chat.name) for chat in chats)) + "}"


def _matching(glob: str, chats: Sequence[ChatInfo]) -> list[ChatInfo]:
    project = glob.removeprefix(_WHOLE_PROJECT)
    if project != glob and (found := chats_of_project(project, chats)):
        return found
    pattern = Glob(glob)
    return [
        chat
        for chat in chats
        if any(map(pattern.matches, {chat.name, *chat.project_aliases, *worktree_aliases(chat)}))
    ]


def _nodes_off_branch(chat: Chat, branch: list[Node]) -> list[Node]:
    # Nodes are compared by identity, since joining the branch may have changed their ids.
    on_branch = {id(node) for node in branch}
    return [node for node in chat.nodes.values() if id(node) not in on_branch]


def _root_number(chat: ChatInfo, roots: Sequence[str]) -> int:
    """Return the index of the first indexed path that holds the chat's file, or is beside it."""
    path = PurePath(chat.path)
    for number, root in enumerate(roots):
        if path.is_relative_to(root) or PurePath(root).parent == path.parent:
            return number
    return len(roots)


def _start_time_key(chat: ChatInfo) -> tuple[float, float, str]:
    return chat.created or chat.updated, chat.updated, chat.id


def join_branches(branches: Iterable[tuple[ChatInfo, list[Node]]]) -> list[Node]:
    """Chain the members' branches into one, labelling each first node with its member's name.

    History that a fork shares with an earlier member appears once. Any other node whose id is
    taken becomes `<id>~<member id>`.
    """
    joined: dict[str, Node] = {}
    last_id = None
    for chat, nodes in branches:
        started = False
        for node in nodes:
            if (existing := joined.get(node.id)) is not None:
                if not started and _is_copy(node, existing):
                    continue
                node.id = f"{node.id}~{chat.id}"
            if not started:
                node.label = chat.name
                started = True
            node.parent = last_id
            last_id = node.id
            joined[node.id] = node
    return list(joined.values())


def _is_copy(node: Node, existing: Node) -> bool:
    if node.provisional or node.time != existing.time:
        return False
    return _content(node) == _content(existing)


def _content(node: Node) -> list[tuple[str, str]]:
    return [(block.kind, block.text) for block in node.blocks]
