import argparse
from typing import Any

from fieldterm.chatlog.branches import tree_rows
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.views import format_chat_counts
from fieldterm.cli.shared.archive import current_archive, open_chat
from fieldterm.cli.shared.command import add_chat_argument, add_json_flag, print_json, print_text


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with current_archive() as archive:
        chat = open_chat(archive, args.chat)
        if args.json:
            nodes = [
                {
                    "id": node.id,
                    "parent": node.parent,
                    "on_head": node.id in chat.on_head,
                    "blocks": [_as_json(block) for block in node.blocks],
                }
                for node in chat.nodes.values()
            ]
            print_json({"id": chat.info.id, "head": chat.head, "nodes": nodes})
            return 0
        print_text(
            f"# {chat.info.title}\n{format_chat_counts(chat.info)}\n● current branch  ○ abandoned\n"
        )
        for row in tree_rows(chat):
            mark = "●" if row.node.id in chat.on_head else "○"
            if row.block:
                words = (
                    one_line(row.block.text, 70) + " (no longer in the source)" * row.block.dropped
                )
                print_text(f"{row.guide}{mark} [{row.block.address}] {words}")
            else:
                print_text(f"{row.guide}{mark} {one_line(row.node.label, 70) or '(empty branch)'}")
    return 0


def _as_json(block: Block) -> dict[str, Any]:
    fields: dict[str, Any] = {"address": block.address, "kind": block.kind, "text": block.text}
    extras = {
        "failed": block.failed,
        "dropped": block.dropped,
        "sub_agent": block.tool and block.tool.child,
        "images": [{"media_type": i.media_type, "caption": i.caption} for i in block.images],
    }
    return fields | {key: value for key, value in extras.items() if value}
