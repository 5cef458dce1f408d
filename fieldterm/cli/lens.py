"""`fieldterm lens`: check, write, draft, update, read and list lenses."""

import argparse
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import msgspec

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.indexing import catch_up
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.cli.shared.agent import add_model_flags
from fieldterm.cli.shared.command import (
    add_chat_argument,
    add_json_flag,
    print_json,
    print_text,
    warn,
)
from fieldterm.cli.shared.jobs import write_lens
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import decode_text, read_text
from fieldterm.lenses.checks import CheckReport, check_lens
from fieldterm.lenses.drafts import KINDS, save_draft
from fieldterm.lenses.jobs import STORY_BRIEF, is_model_written
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import parse_lens
from fieldterm.lenses.names import checked_name
from fieldterm.lenses.requests import STORY, LensRequest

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
    draft = add(
        "draft", _draft, "draft and save a lens: offline, or by a model from a brief", "name"
    )
    draft.add_argument(
        "--kind", choices=KINDS, default=KINDS[0], help="what it tells (default: %(default)s)"
    )
    update = add("update", _update, "extend a lens over what is new or changed", "name")
    refine = add("refine", _refine, "have a model change a lens as you say", "name")
    refine.add_argument("change", metavar="TEXT", help="such as: shorter, and name the files")
    story = commands.add_parser("story", help="a lens for each chat of a project, and one over all")
    story.set_defaults(lens_action=_story)
    story.add_argument("project", metavar="PROJECT")
    story.add_argument("--name", default=STORY, help="of the lenses (default: %(default)s)")
    add_json_flag(story)
    for command in (draft, story):
        command.add_argument("--brief", metavar="TEXT", help="what a model should tell of it")
    update.add_argument("--offline", action="store_true", help="even if a model wrote the lens")
    for command in (draft, update, refine, story):
        add_model_flags(command)
        command.add_argument("--no-tools", action="store_true", help="the model writes only prose")
        command.add_argument("--yes", action="store_true", help="do not ask before a large job")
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
    report = library.save(chat, args.name, markup, from_scratch=confirming)
    if report.ok and confirming:
        warn("The lens was stale; saving it unchanged marks it as up to date.")
    elif report.ok:
        lens = library.read(chat, args.name)
        for reason in library.review(chat, lens, grounding=False).reasons:
            warn(f"still stale: {reason}; write the same text again if it is still right")
    return _tell_saved(library, args, chat, report, kept)


def _update(library: Library, args: argparse.Namespace) -> int:
    lens = library.read(library.open_chat(args.chat), args.name)
    by_model = bool(args.model or args.script or is_model_written(lens)) and not args.offline
    return _order(library, args, LensRequest("update", args.chat, args.name), by_model)


def _refine(library: Library, args: argparse.Namespace) -> int:
    return _order(library, args, LensRequest("refine", args.chat, args.name, args.change), True)


def _story(library: Library, args: argparse.Namespace) -> int:
    by_model = bool(args.brief or args.model or args.script)
    brief = args.brief or STORY_BRIEF * by_model
    return _order(library, args, LensRequest("story", args.project, args.name, brief), by_model)


def _order(library: Library, args: argparse.Namespace, order: LensRequest, by_model: bool) -> int:
    catch_up(library.archive)
    written = write_lens(library, args, order, by_model)
    report = written.report or CheckReport(True, [], [], {})
    if args.json:
        more = {"top": written.top, "saved": written.saved, "spend": written.spend}
        print_json(msgspec.structs.asdict(report) | more)
    _warn_of(report)
    if not args.json:
        print_text("\n".join(f"Saved {name}" for name in written.saved) or "It is up to date.")
    return 0


def _draft(library: Library, args: argparse.Namespace) -> int:
    if args.brief:
        return _order(library, args, LensRequest("draft", args.chat, args.name, args.brief), True)
    if args.model or args.script:
        args.usage_error("a model needs a --brief")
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
        print_text(lens.markup.rstrip())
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
            print_text(f"{entry.chat_name}#{entry.name}{remark}")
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
    library: Library, args: argparse.Namespace, chat: Chat, report: CheckReport, kept: list[Path]
) -> int:
    for path in library.previous_versions(chat, args.name)[len(kept) :]:
        warn(f"The previous version of '{args.name}' is kept as {path}")
    if report.ok:
        warn(f"Wrote {library.path(chat, args.name)}")
    passed = f"Saved {chat.info.name}#{args.name}"
    return _tell(args, report, passed=passed, refused="Nothing was saved")


def _tell(args: argparse.Namespace, report: CheckReport, *, passed: str, refused: str) -> int:
    if args.json:
        print_json(report)
    _warn_of(report)
    if not report.ok:
        warn(f"{refused}: {format_count(len(report.problems), 'problem')}.")
    elif not args.json:
        stats = report.stats
        print_text(
            f"{passed}: {format_count(int(stats['blocks']), 'block')} citing {stats['citedBlocks']} of "
            f"{stats['chatBlocks']}, compression {stats['compression']}, "
            f"{len(report.ungrounded)} ungrounded."
        )
    return 0 if report.ok else 1


def _warn_of(report: CheckReport) -> None:
    for problem in report.problems:
        warn(f"problem: {problem}")
    for detail in report.ungrounded:
        warn(f"ungrounded: block {detail.block} cites nothing with: {one_line(detail.text, 200)}")
