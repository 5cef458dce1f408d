"""`fieldterm lens`: check, write, draft, update, read, rename, delete and list lenses."""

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
from fieldterm.cli.shared import lens_briefings, lens_removal
from fieldterm.cli.shared.agent import add_model_flags
from fieldterm.cli.shared.archive import add_team_flag, current_archive
from fieldterm.cli.shared.command import (
    LENS_NAME_HELP,
    add_chat_argument,
    add_json_flag,
    print_json,
    print_text,
    warn,
)
from fieldterm.cli.shared.lens_story import add_story_arguments, print_story, story_request
from fieldterm.cli.shared.model_jobs import write_lens
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import decode_text, read_text
from fieldterm.lenses.checks import CheckReport, check_lens
from fieldterm.lenses.drafts import KINDS, save_draft
from fieldterm.lenses.jobs import is_model_written
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import parse_lens
from fieldterm.lenses.names import checked_name
from fieldterm.lenses.requests import LensRequest

Action = Callable[[Library, argparse.Namespace], int]


def configure(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="ACTION", required=True)

    def add_action(name: str, action: Action, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(lens_action=action)
        add_json_flag(command)
        return command

    check = add_action("check", _check, "check a lens against a chat, without saving it")
    add_chat_argument(check)
    _add_file_argument(check)
    check.add_argument(
        "--claims",
        action="store_true",
        help="also have a local model judge each sentence against what it cites",
    )
    check.add_argument(
        "--yes", action="store_true", help="download the model for --claims without asking"
    )

    write = add_action("write", _write, "check a lens and save it")
    _add_lens_arguments(write)
    _add_file_argument(write)

    draft = add_action("draft", _draft, "draft and save a lens, offline or with a model")
    _add_lens_arguments(draft)
    draft.add_argument(
        "--kind",
        choices=KINDS,
        default=KINDS[0],
        help="the kind of offline draft (default: %(default)s)",
    )
    _add_brief_flag(draft)
    _add_job_flags(draft)

    update = add_action("update", _update, "extend a lens over what is new or changed")
    _add_lens_arguments(update)
    update.add_argument(
        "--offline", action="store_true", help="use no model, even if one wrote the lens"
    )
    _add_job_flags(update)

    refine = add_action("refine", _refine, "have a model change a lens as you ask")
    _add_lens_arguments(refine)
    refine.add_argument("change", metavar="TEXT", help="the change, such as 'name the files'")
    _add_job_flags(refine)

    story = add_action("story", _story, "tell what was done in a project, or on some days")
    add_story_arguments(story)
    _add_brief_flag(story)
    _add_job_flags(story)

    handover = add_action("handover", lens_briefings.handover, "brief the next agent on a chat")
    add_chat_argument(handover)
    lens_briefings.add_thread_flag(handover)

    corrections = add_action(
        "corrections", lens_briefings.corrections, "list what you keep telling a project's agents"
    )
    corrections.add_argument("project", metavar="PROJECT", help="the project's name")

    read = add_action("read", _read, "print a lens's markup")
    _add_lens_arguments(read)

    rename = add_action("rename", lens_removal.rename, "rename a lens, keeping those over it valid")
    _add_lens_arguments(rename)
    rename.add_argument("new_name", metavar="NEW", help="its new name")
    delete = add_action("delete", lens_removal.delete, "delete a lens, and those over it")
    _add_lens_arguments(delete)
    for removal in (rename, delete):
        removal.add_argument("--yes", action="store_true", help="do not ask about lenses over it")

    listing = add_action("list", _list, "list the lenses over a chat, or all of them")
    add_chat_argument(listing, optional=True)

    parser.set_defaults(team=False)
    for reading in (check, read, listing):
        add_team_flag(reading)


def _add_lens_arguments(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser)
    parser.add_argument("name", metavar="NAME", help=LENS_NAME_HELP)


def _add_file_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the lens's markup; - reads standard input")


def _add_brief_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--brief", metavar="TEXT", help="use a model, and tell it what to cover")


def _add_job_flags(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    parser.add_argument(
        "--no-tools", action="store_true", help="for a model that cannot call tools"
    )
    parser.add_argument("--yes", action="store_true", help="do not ask before a large job")


def run(args: argparse.Namespace) -> int:
    action: Action = args.lens_action
    with current_archive(team=True) if args.team else Archive.open() as archive:
        return action(Library(archive), args)


def _check(library: Library, args: argparse.Namespace) -> int:
    chat = library.open_chat(args.chat)
    markup = _read_markup(args.file)
    unsupported = None
    if args.claims:
        from fieldterm.cli.shared.lens_claims import check_claims

        found = check_claims(chat, markup, may_download=args.yes)
        unsupported = [{"block": item.block, "text": item.text} for item in found]
    return _print_report(
        args,
        check_lens(chat, markup),
        passed="The lens passes",
        refused="The lens fails its check",
        unsupported=unsupported,
    )


def _write(library: Library, args: argparse.Namespace) -> int:
    chat = library.open_chat(args.chat)
    markup = _read_markup(args.file)
    is_confirmation = _is_same_as_stale_lens(library, chat, checked_name(args.name), markup)
    versions_before = library.previous_versions(chat, args.name)
    report = library.save(chat, args.name, markup, from_scratch=is_confirmation)
    if report.ok and is_confirmation:
        warn("The lens was stale; saving it unchanged marks it as up to date.")
    elif report.ok:
        lens = library.read(chat, args.name)
        for reason in library.review(chat, lens, grounding=False).reasons:
            warn(f"still stale: {reason}; write the same text again if it is still right")
    return _print_saved(library, args, chat, report, versions_before)


def _update(library: Library, args: argparse.Namespace) -> int:
    lens = library.read(library.open_chat(args.chat), args.name)
    by_model = bool(args.model or args.script or is_model_written(lens)) and not args.offline
    return _run_request(library, args, LensRequest("update", args.chat, args.name), by_model)


def _refine(library: Library, args: argparse.Namespace) -> int:
    return _run_request(
        library, args, LensRequest("refine", args.chat, args.name, args.change), by_model=True
    )


def _story(library: Library, args: argparse.Namespace) -> int:
    by_model = bool(args.brief or args.model or args.script)
    return _run_request(library, args, story_request(args, by_model), by_model)


def _run_request(
    library: Library, args: argparse.Namespace, request: LensRequest, by_model: bool
) -> int:
    catch_up(library.archive)
    result = write_lens(library, args, request, by_model)
    report = result.report or CheckReport(ok=True, problems=[], ungrounded=[], stats={})
    if args.json:
        job_fields = {"top": result.top, "saved": result.saved, "spend": result.spend}
        print_json(msgspec.structs.asdict(report) | job_fields)
    _print_warnings(report)
    if request.kind == "story" and not args.json:
        print_story(library, result)
    elif not args.json:
        print_text("\n".join(f"Saved {name}" for name in result.saved) or "It is up to date.")
    return 0


def _draft(library: Library, args: argparse.Namespace) -> int:
    if args.brief:
        return _run_request(
            library, args, LensRequest("draft", args.chat, args.name, args.brief), by_model=True
        )
    if args.model or args.script:
        args.usage_error("a model needs a --brief")
    chat = library.open_chat(args.chat)
    versions_before = library.previous_versions(chat, args.name)
    report = save_draft(library, chat, args.name, args.kind)
    return _print_saved(library, args, chat, report, versions_before)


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
            "blocks": [
                {"role": block.role, "sources": block.sources, "text": block.text}
                for block in lens.blocks
            ],
            "stale": review.stale,
            "reasons": review.reasons,
            "record": lens.record,
        }
        | ({"person": lens.person} if lens.person else {})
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
        if entry.person:
            names["person"] = entry.person
        rows.append({**names, "stale": bool(reasons), "reasons": reasons})
        if not args.json:
            staleness = f"  stale: {'; '.join(reasons)}" if reasons else ""
            person = f"  by {one_line(entry.person, 40)}" if entry.person else ""
            print_text(f"{entry.chat_name}#{entry.name}{person}{staleness}")
    if args.json:
        print_json(rows)
    elif not rows and args.team:
        warn("No lenses yet. `fieldterm team push` sends those over the chats that you share.")
    elif not rows:
        warn("No lenses yet. `fieldterm lens draft CHAT NAME` makes one.")
    return 0


def _read_markup(file: str) -> str:
    if file == "-":
        return decode_text(sys.stdin.buffer.read(), "standard input")
    try:
        return read_text(Path(file).expanduser())
    except OSError as error:
        raise FieldtermError(describe(error)) from None


def _is_same_as_stale_lens(library: Library, chat: Chat, name: str, markup: str) -> bool:
    try:
        saved = library.read(chat, name)
    except FieldtermError:
        return False
    return saved.blocks == parse_lens(markup) and library.review(chat, saved, grounding=False).stale


def _print_saved(
    library: Library,
    args: argparse.Namespace,
    chat: Chat,
    report: CheckReport,
    versions_before: list[Path],
) -> int:
    for path in library.previous_versions(chat, args.name)[len(versions_before) :]:
        warn(f"The previous version of '{args.name}' is kept as {path}")
    if report.ok:
        warn(f"Wrote {library.path(chat, args.name)}")
    passed = f"Saved {chat.info.name}#{args.name}"
    return _print_report(args, report, passed=passed, refused="Nothing was saved")


def _print_report(
    args: argparse.Namespace,
    report: CheckReport,
    *,
    passed: str,
    refused: str,
    unsupported: list[dict[str, object]] | None = None,
) -> int:
    """Print the outcome of a check, and return the exit code."""
    fields = msgspec.structs.asdict(report)
    warning_counts = f"{len(report.ungrounded)} ungrounded"
    if unsupported is not None:
        fields["unsupported"] = unsupported
        warning_counts += f", {len(unsupported)} unsupported"
    if args.json:
        print_json(fields)
    _print_warnings(report)
    if not report.ok:
        warn(f"{refused}: {format_count(len(report.problems), 'problem')}.")
    elif not args.json:
        stats = report.stats
        blocks = format_count(int(stats["blocks"]), "block")
        print_text(
            f"{passed}: {blocks} citing {stats['citedBlocks']} of "
            f"{stats['chatBlocks']}, compression {stats['compression']}, "
            f"{warning_counts}."
        )
    return 0 if report.ok else 1


def _print_warnings(report: CheckReport) -> None:
    for problem in report.problems:
        warn(f"problem: {problem}")
    for detail in report.ungrounded:
        text = one_line(detail.text, 200)
        warn(f"ungrounded: block {detail.block} says this, but its sources do not: {text}")
