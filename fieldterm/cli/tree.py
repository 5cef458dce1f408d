"""`fieldterm tree`: show a chat's branches."""

import argparse
from typing import Any

from fieldterm.chatlog.branches import tree_rows
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.views import format_chat_counts
from fieldterm.cli.shared.archive import add_team_flag, current_chat
from fieldterm.cli.shared.command import add_chat_argument, add_json_flag, print_json, print_text


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser)
    add_team_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with current_chat(args.chat, team=args.team, needs="text") as (_, chat):
        if args.json:
            print_json(_chat_as_json(chat))
        else:
            _print_tree(chat)
    return 0


def _print_tree(chat: Chat) -> None:
    print_text(f"# {chat.info.title}\n{format_chat_counts(chat.info)}")
    print_text("● current branch  ○ abandoned\n")
    for row in tree_rows(chat):
        mark = "●" if row.node.id in chat.on_head else "○"
        if row.block:
            text = f"[{row.block.address}] {one_line(row.block.text, 70)}"
            if row.block.dropped:
                text += " (no longer in the source)"
        else:
            text = one_line(row.node.label, 70) or "(empty branch)"
        print_text(f"{row.guide}{mark} {text}")


def _chat_as_json(chat: Chat) -> dict[str, Any]:
    nodes = [
        {
            "id": node.id,
            "parent": node.parent,
            "on_head": node.id in chat.on_head,
            "blocks": [_block_as_json(block) for block in node.blocks],
        }
        for node in chat.nodes.values()
    ]
    return {"id": chat.info.id, "head": chat.head, "nodes": nodes}


def _block_as_json(block: Block) -> dict[str, Any]:
    fields: dict[str, Any] = {"address": block.address, "kind": block.kind, "text": block.text}
    optional_fields = {
        "failed": block.failed,
        "dropped": block.dropped,
        "sub_agent": block.tool and block.tool.child,
        "images": [
            {"media_type": image.media_type, "caption": image.caption} for image in block.images
        ],
    }
    return fields | {key: value for key, value in optional_fields.items() if value}
