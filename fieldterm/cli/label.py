"""`fieldterm label`: rename, star or tag a chat."""

import argparse

from msgspec.structs import replace

from fieldterm.chatlog.store.labels import Label, parse_tags
from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.archive import current_archive
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chat", metavar="CHAT", help="a chat's name or id, or the start of one")
    parser.add_argument("--title", metavar="TEXT", help="set the title; '' restores the original")
    parser.add_argument(
        "--star", action=argparse.BooleanOptionalAction, help="add or remove a star"
    )
    parser.add_argument("--tag", metavar="TAG", action="append", default=[], help="add a tag")
    parser.add_argument("--untag", metavar="TAG", action="append", default=[], help="remove a tag")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    added = parse_tags(args.tag)
    removed = parse_tags(args.untag)

    def edit(label: Label) -> Label:
        return replace(
            label,
            title=label.title if args.title is None else one_line(args.title, 200),
            starred=label.starred if args.star is None else args.star,
            tags=tuple(tag for tag in dict.fromkeys(label.tags + added) if tag not in removed),
        )

    with current_archive() as archive:
        chat = archive.find(args.chat)
        if added or removed or args.title is not None or args.star is not None:
            archive.labels.change(chat.id, edit)
            chat = archive.find(chat.id)
    if args.json:
        print_json({key: getattr(chat, key) for key in ("id", "name", "title", "starred", "tags")})
    else:
        print_text(f"{chat.name}  {chat.labelled_title}")
    return 0
