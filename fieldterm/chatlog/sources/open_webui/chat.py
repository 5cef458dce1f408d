"""A chat's messages as a tree. Only `parentId` is trusted, as `childrenIds` can be wrong."""

from collections import defaultdict
from collections.abc import Iterator

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, ChatInfo, Node, Usage
from fieldterm.chatlog.sources.open_webui.blocks import Json, blocks_of
from fieldterm.chatlog.sources.open_webui.detect import SOURCE
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.chat_names import short_name
from fieldterm.chatlog.sources.shared.coerce import (
    as_amount,
    as_count,
    as_dict,
    as_list,
    as_text,
    as_time,
    parse_time,
)

_INPUT_KEYS = ("prompt_tokens", "input_tokens", "prompt_eval_count")
_OUTPUT_KEYS = ("completion_tokens", "output_tokens", "eval_count")


def chat_of(item: Json, chat: Json, label: str, reading: Reading) -> Iterator[Part]:
    """`item` is the export's object or the database's row, and `chat` is the JSON within it."""
    messages = _messages(chat, label, reading)
    order = _parents_first(messages)
    if not order:
        return
    source_id = as_text(item.get("id")) or as_text(chat.get("id")) or order[0]
    nodes: list[Node] = []
    if prompt := as_text(as_dict(chat.get("params")).get("system")) or as_text(chat.get("system")):
        nodes.append(Node(short_id(f"{source_id}:system"), None, [Block("context", prompt)]))
    root = nodes[0].id if nodes else None
    # A message with nothing in it has no node, and stands for its nearest ancestor that has one.
    node_ids: dict[str, str | None] = {}
    for key in order:
        message = messages[key]
        parent = node_ids.get(as_text(message.get("parentId")), root)
        blocks, usage = blocks_of(message, reading), _usage(key, message)
        node_ids[key] = parent
        if blocks or usage:
            time, model = as_time(message.get("timestamp")), as_text(message.get("model"))
            nodes.append(Node(short_id(f"{source_id}:{key}"), parent, blocks, time, model, usage))
            node_ids[key] = nodes[-1].id
    if not nodes:
        return
    head = node_ids.get(as_text(as_dict(chat.get("history")).get("currentId")))
    title = as_text(item.get("title")) or as_text(chat.get("title"))
    info = ChatInfo(
        id=chat_id(SOURCE, source_id),
        source=SOURCE,
        source_id=source_id,
        name=f"{SOURCE}/{short_name(source_id)}",
        title="" if title == "New Chat" else title,
        project=SOURCE,
        head=_newest_leaf(nodes) if head in (None, root) else head,
        created=parse_time(item.get("created_at")) or as_time(chat.get("timestamp")),
        updated=max(parse_time(item.get("updated_at")), *(node.time for node in nodes)),
        forked=bool(chat.get("originalChatId")),
    )
    yield Part(info, nodes)


def _messages(chat: Json, label: str, reading: Reading) -> dict[str, Json]:
    messages: dict[str, Json] = {}
    for key, message in as_dict(as_dict(chat.get("history")).get("messages")).items():
        if isinstance(message, dict):
            messages[key] = message
        else:
            reading.skipped.append(f"{label}: message {key[:40]} is not an object")
    if messages:
        return messages
    previous = None
    for number, message in enumerate(map(as_dict, as_list(chat.get("messages")))):
        # An id from the first message's text keeps apart the chats that have no id at all.
        key = as_text(message.get("id")) or short_id(f"{previous}:{number or message}")
        messages.setdefault(key, message | {"parentId": previous})
        previous = key
    return messages


def _parents_first(messages: dict[str, Json]) -> list[str]:
    """Order the messages so that each follows its parent. A cycle is cut where it is first met."""
    children = defaultdict(list)
    roots = []
    for key in sorted(messages, key=lambda key: as_time(messages[key].get("timestamp"))):
        parent = as_text(messages[key].get("parentId"))
        if parent in messages:
            children[parent].append(key)
        else:
            roots.append(key)
    order: dict[str, None] = {}
    stack = [*roots, *messages][::-1]
    while stack:
        key = stack.pop()
        if key not in order:
            order[key] = None
            stack += reversed(children[key])
    return list(order)


def _newest_leaf(nodes: list[Node]) -> str:
    parents = {node.parent for node in nodes}
    leaves = [node for node in reversed(nodes) if node.id not in parents]
    return max(leaves, key=lambda node: node.time).id


def _usage(key: str, message: Json) -> Usage | None:
    """The figures are the provider's own, and one count may be repeated under two names."""
    usage = as_dict(message.get("usage")) or as_dict(message.get("info"))
    sent = max(as_count(usage.get(name)) for name in _INPUT_KEYS)
    output = max(as_count(usage.get(name)) for name in _OUTPUT_KEYS)
    if not (sent or output):
        return None
    details = as_dict(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    cached = min(sent, as_count(details.get("cached_tokens")))
    # A cloned or imported chat has a new id, but its messages keep theirs.
    usage_key = short_id(f"{SOURCE}:{key}:{as_time(message.get('timestamp'))}:{sent}:{output}")
    return Usage(usage_key, sent - cached, output, cached, cost=as_amount(usage.get("cost")))
