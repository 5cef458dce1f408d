"""A session's messages as a chat."""

import re
from collections.abc import Iterable, Iterator

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, ChatInfo, Node, Usage
from fieldterm.chatlog.sources.opencode.blocks import blocks_of
from fieldterm.chatlog.sources.opencode.detect import SOURCE
from fieldterm.chatlog.sources.opencode.records import Json, Message
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.chat_names import project_of
from fieldterm.chatlog.sources.shared.coerce import as_amount, as_count, as_dict, as_text, as_time
from fieldterm.chatlog.sources.shared.user_answers import make_answer_node
from fieldterm.chatlog.tool_text import split_tool_text

_PLACEHOLDER_TITLE = re.compile(r"(?:New|Child) session - \d{4}-\S*(?: \(fork #\d+\))?")
_FORK_TITLE = re.compile(r"\(fork #\d+\)$")
_WORKTREE = re.compile(r"[/\\]opencode[/\\]worktree[/\\]")
_SHELL_NOTICE = "The following tool was executed by the user"
_CHARS_A_PART = 16 << 20


def chat_of(session: Json, messages: Iterable[Message], reading: Reading) -> Iterator[Part]:
    """A straight line of nodes, one for each message that has something to show or to count."""
    info, undo = _info(session), as_dict(session.get("revert"))
    nodes: list[Node] = []
    seen: set[str] = set()
    last: str | None = None
    chars, is_undone, awaits_brief = 0, False, bool(info.parent)
    for message in messages:
        if message.id in seen:
            continue
        seen.add(message.id)
        is_cut = message.id == undo.get("messageID")
        is_undone |= is_cut and not _keeps_a_part(message, undo)
        blocks, usage = blocks_of(message, not awaits_brief, reading), _usage(message)
        awaits_brief &= message.info.get("role") != "user"
        if not info.folder:  # The oldest sessions do not record it, but their replies do.
            _place(info, as_text(as_dict(message.info.get("path")).get("cwd")))
        if blocks or usage:
            if nodes and (command := _typed_command(nodes[-1], blocks)):
                typed = [Block("user", f"!{command}")]
                nodes.append(Node(short_id(f"{message.id}:command"), last, typed, message.created))
                last = nodes[-1].id
            if chars > _CHARS_A_PART:
                yield Part(info, nodes, more=True)
                nodes, chars = [], 0
            model = as_text(message.info.get("modelID"))
            nodes.append(Node(short_id(message.id), last, blocks, message.created, model, usage))
            if answer := make_answer_node(nodes[-1]):
                nodes.append(answer)
            last = nodes[-1].id
            chars += sum(len(block.body) for block in blocks)
            info.head = info.head if is_undone else last
            info.updated = max(info.updated, message.changed)
        is_undone |= is_cut
    if nodes:
        yield Part(info, nodes)


def _typed_command(before: Node, blocks: list[Block]) -> str:
    """1.x files a person's shell command as a notice, followed by a call of the model's."""
    is_announced = [block.body for block in before.blocks] == [_SHELL_NOTICE]
    if not (is_announced and blocks and blocks[0].tool):
        return ""
    return as_text(split_tool_text(blocks[0])[0].get("command"))


def _keeps_a_part(message: Message, undo: Json) -> bool:
    """A node cannot be split without moving addresses, so one that is partly undone stays whole."""
    ids = [part.get("id") for part in message.parts if part.get("type") != "step-start"]
    return bool(undo.get("partID")) and ids[:1] != [undo["partID"]]


def _info(session: Json) -> ChatInfo:
    session_id, title = as_text(session.get("id")), as_text(session.get("title")).strip()
    parent, time = as_text(session.get("parentID")), as_dict(session.get("time"))
    info = ChatInfo(
        id=chat_id(SOURCE, session_id),
        source=SOURCE,
        source_id=session_id,
        name="",
        title="" if _PLACEHOLDER_TITLE.fullmatch(title) else title,
        parent=chat_id(SOURCE, parent) if parent else "",
        created=as_time(time.get("created")),
        updated=as_time(time.get("updated")),
        forked=bool(session.get("fork") or _FORK_TITLE.search(title)),
    )
    _place(info, as_text(session.get("directory")))
    # OpenCode keeps worktrees in its own data folder, so their paths do not name the repository.
    if _WORKTREE.search(info.folder) and (repository := as_text(session.get("repository"))):
        info.aliases, info.project = (info.name,), project_of(repository, info.project)
        info.name = f"{info.project}/{info.name.rpartition('/')[2]}"
    return info


def _place(info: ChatInfo, folder: str) -> None:
    info.folder, info.project = folder, project_of(folder, SOURCE)
    short = info.source_id.removeprefix("ses_")[:8]
    info.name = f"{info.project}/{'agent-' if info.parent else ''}{short}"


def _usage(message: Message) -> Usage | None:
    tokens = as_dict(message.info.get("tokens"))
    sent, output, reasoning = (as_count(tokens.get(k)) for k in ("input", "output", "reasoning"))
    read, written = (as_count(as_dict(tokens.get("cache")).get(k)) for k in ("read", "write"))
    if not (sent or output or reasoning or read or written):
        return None
    # A fork's copy has a new id, and only its time, model and amounts to be known by.
    model = as_text(message.info.get("modelID"))
    key = short_id(f"{SOURCE}:{message.created or message.id}:{model}:{sent}:{output}:{read}")
    if as_count(tokens.get("total")) != sent + output + read + written:
        output += reasoning  # Otherwise the total shows that `output` includes it.
    return Usage(key, sent, output, read, written, as_amount(message.info.get("cost")))
