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
_COMMIT_HASH = re.compile(r"[0-9a-f]{40}")
_SHELL_NOTICE = "The following tool was executed by the user"
_CHARS_PER_PART = 16 << 20


def chat_of(session: Json, messages: Iterable[Message], reading: Reading) -> Iterator[Part]:
    """Yield a chat with one branch, and a node for each message that has blocks or tokens.

    Messages that the user reverted stay in the chat, after its head.
    """
    info = _info(session)
    revert = as_dict(session.get("revert"))
    nodes: list[Node] = []
    seen: set[str] = set()
    last: str | None = None
    chars = 0
    is_reverted = False
    awaits_task = bool(info.parent)  # A sub-agent's first user message is from its parent.
    for message in messages:
        if message.id in seen:
            continue
        seen.add(message.id)
        is_revert_point = message.id == revert.get("messageID")
        if is_revert_point and not _is_partly_reverted(message, revert):
            is_reverted = True
        blocks = blocks_of(message, from_user=not awaits_task, reading=reading)
        usage = _usage(message)
        if message.info.get("role") == "user":
            awaits_task = False
        if not info.folder:  # The oldest sessions do not record it, but their replies do.
            _set_folder(info, as_text(as_dict(message.info.get("path")).get("cwd")))
        if blocks or usage:
            if nodes and (command := _typed_command(nodes[-1], blocks)):
                typed = [Block("user", f"!{command}")]
                nodes.append(Node(short_id(f"{message.id}:command"), last, typed, message.created))
                last = nodes[-1].id
            if chars > _CHARS_PER_PART:
                yield Part(info, nodes, more=True)
                nodes, chars = [], 0
            model = as_text(message.info.get("modelID"))
            nodes.append(Node(short_id(message.id), last, blocks, message.created, model, usage))
            if answer := make_answer_node(nodes[-1]):
                nodes.append(answer)
            last = nodes[-1].id
            chars += sum(len(block.body) for block in blocks)
            if not is_reverted:
                info.head = last
            info.updated = max(info.updated, message.changed)
        if is_revert_point:
            is_reverted = True
    if nodes:
        yield Part(info, nodes)


def _typed_command(previous: Node, blocks: list[Block]) -> str:
    """Return a shell command that the person ran. 1.x logs it as a notice and a model's call."""
    is_announced = [block.body for block in previous.blocks] == [_SHELL_NOTICE]
    if not (is_announced and blocks and blocks[0].tool):
        return ""
    arguments, _ = split_tool_text(blocks[0])
    return as_text(arguments.get("command"))


def _is_partly_reverted(message: Message, revert: Json) -> bool:
    """Whether a revert keeps some of the message. All is then kept, so that no address moves."""
    ids = [part.get("id") for part in message.parts if part.get("type") != "step-start"]
    return bool(revert.get("partID")) and ids[:1] != [revert["partID"]]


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
    if _COMMIT_HASH.fullmatch(project_id := as_text(session.get("projectID"))):
        info.git_commits = (project_id,)  # A repository's project is named by its first commit.
    _set_folder(info, as_text(session.get("directory")))
    # OpenCode keeps worktrees in its own data folder, so their paths do not name the repository.
    if _WORKTREE.search(info.folder) and (repository := as_text(session.get("repository"))):
        info.aliases = (info.name,)
        info.project = project_of(repository, info.project)
        info.name = f"{info.project}/{info.name.rpartition('/')[2]}"
    return info


def _set_folder(info: ChatInfo, folder: str) -> None:
    """Set the chat's working directory, and the project and name that follow from it."""
    info.folder = folder
    info.project = project_of(folder, SOURCE)
    prefix = "agent-" if info.parent else ""
    info.name = f"{info.project}/{prefix}{info.source_id.removeprefix('ses_')[:8]}"


def _usage(message: Message) -> Usage | None:
    tokens = as_dict(message.info.get("tokens"))
    sent, output, reasoning = (
        as_count(tokens.get(key)) for key in ("input", "output", "reasoning")
    )
    cache_read, cache_write = (
        as_count(as_dict(tokens.get("cache")).get(key)) for key in ("read", "write")
    )
    if not (sent or output or reasoning or cache_read or cache_write):
        return None
    # A fork's copy has a new id, so the key is made from its time, model and amounts.
    model = as_text(message.info.get("modelID"))
    key = short_id(f"{SOURCE}:{message.created or message.id}:{model}:{sent}:{output}:{cache_read}")
    if as_count(tokens.get("total")) != sent + output + cache_read + cache_write:
        output += reasoning  # Otherwise the total shows that `output` includes it.
    return Usage(key, sent, output, cache_read, cache_write, as_amount(message.info.get("cost")))
