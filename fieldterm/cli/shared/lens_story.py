"""The arguments and the output of `fieldterm lens story`."""

import argparse

from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.command import print_text
from fieldterm.cli.shared.filters import add_date_flags
from fieldterm.lenses.jobs import STORY_BRIEF
from fieldterm.lenses.library import Library
from fieldterm.lenses.requests import STORY, LensRequest, LensResult
from fieldterm.lenses.time_span import local_day


def add_story_arguments(parser: argparse.ArgumentParser) -> None:
    project = parser.add_argument(
        "project",
        metavar="PROJECT",
        default="",
        help="the project's name; with --since or --until, leave it out for all projects",
    )
    project.required = False
    parser.add_argument("--name", default=STORY, help="the lenses' name (default: %(default)s)")
    add_date_flags(parser)


def story_request(args: argparse.Namespace, by_model: bool) -> LensRequest:
    if not args.project and args.since is None and args.until is None:
        args.usage_error("give a PROJECT, or --since or --until for all projects")
    request = LensRequest("story", args.project, args.name)
    if by_model:
        request.brief = args.brief or STORY_BRIEF
    if args.since is not None:
        request.since = str(local_day(args.since) or "")
    if args.until is not None:
        request.until = str(local_day(args.until - 1) or "")  # `until` is the moment after the end.
    return request


def print_story(library: Library, result: LensResult) -> None:
    for block in library.open_chat(result.top).branch():
        print_text(block.text.replace("**", "") + "\n")
    if not result.saved:
        print_text(f"It is up to date. The story is {result.top}")
    else:
        saved = format_count(len(result.saved), "lens", "lenses")
        print_text(f"Saved {saved}. The story is {result.top}")
