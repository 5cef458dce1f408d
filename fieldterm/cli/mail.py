"""`fieldterm mail`: list the agent's chats, send one a message, or read what waits for it."""

import argparse
import os
import sys

from fieldterm.agent.mail import directory
from fieldterm.agent.mail.inbox import Inbox
from fieldterm.agent.mail.message import Message, check_text
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.files import decode_text
from fieldterm.notebook.locations import IN_BOX_VARIABLE

_ACTIONS = {
    "list": "list the chats that are alive or have mail waiting",
    "send": "send a chat a message, which starts a turn there",
    "read": "print the mail that a chat has not taken yet",
}
_CHAT_HELP = "a chat's name or address, as `fieldterm mail list --all` shows them"


def configure(parser: argparse.ArgumentParser) -> None:
    group = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions = {
        name: group.add_parser(name, help=purpose, description=purpose)
        for name, purpose in _ACTIONS.items()
    }
    actions["list"].add_argument("--all", action="store_true", help="list the stopped ones too")
    actions["read"].add_argument("to", metavar="CHAT", help=_CHAT_HELP)
    send = actions["send"]
    send.add_argument("to", metavar="CHAT", help=_CHAT_HELP)
    send.add_argument("text", metavar="TEXT", help="the message; - reads it from standard input")
    send.add_argument("--no-wake", action="store_true", help="leave it for the chat's next turn")
    send.add_argument(
        "--from",
        dest="sender",
        default="",
        metavar="NAME",
        help="send it as this program, not as a person, so that it is marked as untrusted",
    )
    for action in actions.values():
        add_json_flag(action)


def run(args: argparse.Namespace) -> int:
    {"list": _list, "send": _send, "read": _read}[args.action](args)
    return 0


def _list(args: argparse.Namespace) -> None:
    rows = directory.listings(args.all)
    if args.json:
        print_json(rows)
    elif rows:
        print_text(directory.format_listings(rows))
    elif args.all:
        warn("No chat has an address yet. One gets it with its first message to the agent.")
    else:
        warn("No chat is alive or has mail waiting. --all lists the others.")


def _send(args: argparse.Namespace) -> None:
    from fieldterm.engine.mail.sending import send

    is_piped = args.text == "-"
    text = decode_text(sys.stdin.buffer.read() if is_piped else os.fsencode(args.text), "the text")
    check_text(text)
    sender = decode_text(os.fsencode(args.sender), "--from")
    if not sender and IN_BOX_VARIABLE in os.environ:
        sender = "a box or a command"
    message = Message(
        kind="agent" if sender else "person",
        sender_name=sender,
        text=text.strip(),
        wakes=not args.no_wake,
    )
    receipt = send(message, directory.resolve(args.to))
    if args.json:
        print_json(receipt)
    else:
        print_text(receipt.summary)


def _read(args: argparse.Namespace) -> None:
    from fieldterm.chatlog.sources.shared.coerce import as_time
    from fieldterm.chatlog.text import iso_time
    from fieldterm.chatlog.views import local_time

    messages = Inbox(directory.resolve(args.to).address).messages()
    if args.json:
        print_json([_as_json(each) | {"time": iso_time(as_time(each.time))} for each in messages])
        return
    if not messages:
        warn("No mail is waiting.")
    for message in messages:
        sender = message.sender_name or message.sender
        who = f"{message.kind} {sender}".strip()
        print_text(f"{local_time(as_time(message.time), '%Y-%m-%d %H:%M:%S')}  {who}")
        print_text("\n".join(f"  {line}" for line in message.text.splitlines()))


def _as_json(message: Message) -> dict[str, object]:
    fields = ("id", "kind", "sender", "sender_name", "text", "hops")
    return {name: getattr(message, name) for name in fields}
