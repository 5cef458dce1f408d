"""`fieldterm lens`: check, write, draft, read and list lenses."""

import argparse
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import counted, one_line
from fieldterm.cli.command import add_chat_argument, add_json_flag, print_json, say, warn
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import decode_text, read_text
from fieldterm.lenses.checking import Report, check_lens
from fieldterm.lenses.drafts import KINDS, save_draft
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import parse_lens
from fieldterm.lenses.names import checked_name

Action = Callable[[Library, argparse.Namespace], int]


def configure(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="ACTION", required=True)

    def add(name: str, action: Action, summary: str, *arguments: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(lens_action=action)
        add_chat_argument(command, optional=not arguments)
        if "name" in arguments:
            command.add_argument("name", metavar="NAME", help="the lens's name")
        if "file" in arguments:
            command.add_argument("file", metavar="FILE", help="lens markup; - reads standard input")
        add_json_flag(command)
        return command

    add("check", _check, "check a lens against a chat, saving nothing", "file")
    add("write", _write, "check a lens and save it", "name", "file")
    draft = add("draft", _draft, "draft a lens from the chat's own sentences and save it", "name")
    draft.add_argument(
        "--kind", choices=KINDS, default=KINDS[0], help="what it tells (default: %(default)s)"
    )
    add("read", _read, "print a lens's markup", "name")
    add("list", _list, "list the lenses over a chat, or all of them")


def run(args: argparse.Namespace) -> int:
    action: Action = args.lens_action
    with Archive.open() as archive:
        return action(Library(archive), args)


def _check(library: Library, args: argparse.Namespace) -> int:
    report = check_lens(library.open_chat(args.chat), _markup(args.file))
    return _tell(args, report, passed="The lens passes", refused="The lens fails its check")


def _write(library: Library, args: argparse.Namespace) -> int:
    chat, markup = library.open_chat(args.chat), _markup(args.file)
    confirming = _is_stale_copy(library, chat, checked_name(args.name), markup)
    kept = library.previous_versions(chat, args.name)
    report = library.save(chat, args.name, markup, afresh=confirming)
    if report.ok and confirming:
        warn("The lens was stale; saving it unchanged marks it as up to date.")
    elif report.ok:
        lens = library.read(chat, args.name)
        for reason in library.review(chat, lens, grounding=False).reasons:
            warn(f"still stale: {reason}; write the same text again if it is still right")
    return _tell_saved(library, args, chat, report, kept)


def _draft(library: Library, args: argparse.Namespace) -> int:
    chat = library.open_chat(args.chat)
    kept = library.previous_versions(chat, args.name)
    return _tell_saved(library, args, chat, save_draft(library, chat, args.name, args.kind), kept)


def _read(library: Library, args: argparse.Namespace) -> int:
    chat = library.open_chat(args.chat)
    lens = library.read(chat, args.name)
    review = library.review(chat, lens, grounding=False)
    for reason in review.reasons:
        warn(f"stale: {reason}")
    if not args.json:
        say(lens.markup.rstrip())
        return 0
    print_json(
        {
            "chat": chat.info.name,
            "chat_id": chat.info.id,
            "name": lens.name,
            "markup": lens.markup,
            "blocks": [{"role": b.role, "sources": b.sources, "text": b.text} for b in lens.blocks],
            "stale": review.stale,
            "reasons": review.reasons,
            "record": lens.record,
        }
    )
    return 0


def _list(library: Library, args: argparse.Namespace) -> int:
    open_chat = lru_cache(maxsize=1)(library.open_chat)
    rows = []
    for entry in library.lenses(open_chat(args.chat).info if args.chat else None):
        try:
            chat = open_chat(args.chat or entry.chat_id)
            reasons = library.review(chat, library.read(chat, entry.name), grounding=False).reasons
        except (FieldtermError, OSError) as error:
            reasons = [describe(error)]
        names = {"chat": entry.chat_name, "chat_id": entry.chat_id, "name": entry.name}
        rows.append({**names, "stale": bool(reasons), "reasons": reasons})
        if not args.json:
            remark = f"  stale: {'; '.join(reasons)}" if reasons else ""
            say(f"{entry.chat_name}#{entry.name}{remark}")
    if args.json:
        print_json(rows)
    elif not rows:
        warn("No lenses yet. `fieldterm lens draft CHAT NAME` makes one.")
    return 0


def _markup(file: str) -> str:
    if file == "-":
        return decode_text(sys.stdin.buffer.read(), "standard input")
    try:
        return read_text(Path(file).expanduser())
    except OSError as error:
        raise FieldtermError(describe(error)) from None


def _is_stale_copy(library: Library, chat: Chat, name: str, markup: str) -> bool:
    try:
        saved = library.read(chat, name)
    except FieldtermError:
        return False
    return saved.blocks == parse_lens(markup) and library.review(chat, saved, grounding=False).stale


def _tell_saved(
    library: Library, args: argparse.Namespace, chat: Chat, report: Report, kept: list[Path]
) -> int:
    for path in library.previous_versions(chat, args.name)[len(kept) :]:
        warn(f"The previous version of '{args.name}' is kept as {path}")
    if report.ok:
        warn(f"Wrote {library.path(chat, args.name)}")
    passed = f"Saved {chat.info.name}#{args.name}"
    return _tell(args, report, passed=passed, refused="Nothing was saved")


def _tell(args: argparse.Namespace, report: Report, *, passed: str, refused: str) -> int:
    if args.json:
        print_json(report)
    for problem in report.problems:
        warn(f"problem: {problem}")
    for detail in report.ungrounded:
        warn(f"ungrounded: block {detail.block} cites nothing with: {one_line(detail.text, 200)}")
    if not report.ok:
        warn(f"{refused}: {counted(len(report.problems), 'problem')}.")
    elif not args.json:
        stats = report.stats
        say(
            f"{passed}: {counted(int(stats['blocks']), 'block')} citing {stats['citedBlocks']} of "
            f"{stats['chatBlocks']}, compression {stats['compression']}, "
            f"{len(report.ungrounded)} ungrounded."
        )
    return 0 if report.ok else 1
