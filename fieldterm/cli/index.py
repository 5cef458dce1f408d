import argparse

import msgspec

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.indexing.run import all_roots, rebuild, why_empty
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import counted
from fieldterm.cli.command import add_json_flag, print_json, say, warn
from fieldterm.cli.session import progress_line

_SKIPS_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        help="a log, an export or a folder to read and remember;"
        " with none, the remembered and the usual places",
    )
    parser.add_argument(
        "--quick", action="store_true", help="store everything, but index only requests and replies"
    )
    parser.add_argument(
        "--rebuild",
        action="store_true",
        help="make the search indexes again from the archive alone",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.rebuild and args.paths:
        args.usage_error("--rebuild takes no PATH")
    with Archive.open() as archive, progress_line() as show:
        if args.rebuild:
            report = rebuild(archive, quick=args.quick, on_progress=show)
        else:
            report = index(archive, args.paths, quick=args.quick, on_progress=show)
        roots = all_roots(archive)
    for salvaged in report.salvaged:
        warn(salvaged)
    for skip in report.skipped[:_SKIPS_SHOWN]:
        warn(f"Skipped in {skip.path}: {skip.reason}")
    if len(report.skipped) > _SKIPS_SHOWN:
        warn(f"And {len(report.skipped) - _SKIPS_SHOWN} more; `fieldterm doctor` lists them.")
    if args.json:
        fields = msgspec.to_builtins(report).items()
        print_json({k: v for k, v in fields if k not in ("empty_paths", "salvaged")})
    else:
        agents = f" and {counted(report.sub_agents, 'sub-agent')}" if report.sub_agents else ""
        say(
            f"{counted(report.chats, 'chat')}{agents}, {counted(report.blocks, 'block')}."
            f" Read {counted(report.files_read, 'file')}; skipped {len(report.skipped)}."
        )
    for path in report.empty_paths:
        warn(f"fieldterm: {why_empty(path, report)}")
    if not (args.paths or report.blocks):
        warn(f"No chats yet. Looked in {', '.join(roots)}. Name a log or an export to read it.")
    return 1 if report.empty_paths else 0
