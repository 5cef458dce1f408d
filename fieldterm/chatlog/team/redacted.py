"""The form in which the parts of a chat leave this machine."""

import zlib

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fieldterm.chatlog.model import Block, ChatInfo, Image, Node
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sources.work.details import Details, FileDiff, details_of
from fieldterm.chatlog.store.records import ChatDescription


class RedactedNode(Struct):
    node: Node
    """The node that is sent."""
    with_diffs: Node
    """The same, with the log's own diffs. Only paths and hashes of lines are sent from these,
    because a diff may begin in the middle of a secret, where no rule recognises it."""


def redact_node(redactor: Redactor, node: Node, *, images: bool) -> RedactedNode:
    redacted = redactor.node(node)
    blocks_with_diffs = []
    for original, block in zip(node.blocks, redacted.blocks, strict=True):
        block.images = tuple(_shared_image(image, images) for image in block.images)
        if original.tool and original.tool.details:
            details = _redacted_details(redactor, details_of(original.tool))
            blocks_with_diffs.append(_with_details(block, details))
            block.tool = _with_details(block, replace(details, sites=(), packed_diffs=b"")).tool
        else:
            blocks_with_diffs.append(block)
    return RedactedNode(redacted, replace(redacted, blocks=blocks_with_diffs))


def redact_description(redactor: Redactor, info: ChatInfo, project: str) -> ChatDescription:
    """Describe a chat of the team's `project`."""
    return ChatDescription(
        source=info.source,
        source_id=redactor.excerpt(info.source_id),
        name=redactor.excerpt(info.name),
        aliases=tuple(map(redactor.excerpt, info.aliases)),
        title=redactor.title(info.title),
        project=project,
        folder=redactor.excerpt(info.folder),
        parent=info.parent,
        head=info.head,
        forked=info.forked,
        order=redactor.excerpt(info.order),
        path=redactor.excerpt(info.path),
    )


def _shared_image(image: Image, with_bytes: bool) -> Image:
    """The path of an image's file means nothing on another machine."""
    return Image(image.key if with_bytes else "", image.media_type, image.caption)


def _with_details(block: Block, details: Details) -> Block:
    assert block.tool
    packed = b"" if details == Details() else msgspec.msgpack.encode(details)
    return replace(block, tool=replace(block.tool, details=packed))


def _redacted_details(redactor: Redactor, details: Details) -> Details:
    count_before = redactor.count  # These repeat the call's text, where secrets were counted.
    diffs = [_redacted_diff(redactor, diff) for diff in details.diffs]
    sites = tuple(
        replace(site, around=tuple(map(redactor.text, site.around))) for site in details.sites
    )
    commits = tuple(
        replace(
            commit,
            subject=redactor.excerpt(commit.subject),
            branch=redactor.text(commit.branch),
            folder=redactor.text(commit.folder),
        )
        for commit in details.commits
    )
    redactor.count = count_before
    packed_diffs = zlib.compress(msgspec.msgpack.encode(diffs), 0) if diffs else b""
    return Details(details.exit_status, sites, packed_diffs, commits)


def _redacted_diff(redactor: Redactor, diff: FileDiff) -> FileDiff:
    hunks = []
    for hunk in diff.hunks:
        # The marks are taken off, since rules look at how a line begins.
        text = "\n".join(line[1:] for line in hunk.lines)
        redacted = redactor.text(text)
        if redacted != text:
            kept = set(redacted.split("\n"))
            hunk = replace(hunk, lines=tuple(line for line in hunk.lines if line[1:] in kept))
        hunks.append(hunk)
    return replace(diff, hunks=tuple(hunks), path=redactor.text(diff.path))
