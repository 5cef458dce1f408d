"""Small builders that tests share."""

import json
from dataclasses import dataclass

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.sources import read_head, reader_for
from fieldterm.chatlog.sources.reader import Reading


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@dataclass
class Read:
    chats: list[Chat]
    reading: Reading
    blobs: dict[str, bytes]

    @property
    def chat(self):
        (only,) = self.chats
        return only


def read_file(path):
    """What the reader that claims this file makes of it, with no archive involved."""
    blobs, infos, nodes = {}, {}, {}
    reading = Reading(path, blobs.__setitem__)
    for part in reader_for(path, read_head(path)).read(reading):
        infos[part.info.id] = part.info
        nodes.setdefault(part.info.id, []).extend(part.nodes)
    return Read([Chat(infos[key], nodes[key]) for key in infos], reading, blobs)


def said(blocks):
    return [(block.kind, block.text) for block in blocks]


def make_chat(*nodes, head=None, name="test/chat"):
    """A chat from `(id, parent, block, ...)`, each block a Block or `(kind, text)`."""
    built = [
        Node(node_id, parent, [b if isinstance(b, Block) else Block(*b) for b in blocks])
        for node_id, parent, *blocks in nodes
    ]
    head = head or (built[-1].id if built else None)
    return Chat(ChatInfo(id=name, source="test", source_id=name, name=name, head=head), built)
