import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from fieldterm.chatlog.hosts.mirror import Mirror
from fieldterm.chatlog.hosts.pull import PullResult
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.indexing.run import (
    IndexReport,
    Skip,
    all_roots,
    rebuild,
    report_of_nothing,
    why_empty,
)
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.archive import progress_line
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.cli.shared.hosts import pull_named, pull_remembered, split_paths

_SKIPS_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        help="a log, an export or a folder to read and remember; HOST: or HOST:PATH pulls over ssh;"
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
    here, hosts = split_paths(args.paths)
    with Archive.open() as archive, progress_line() as show:
        read = partial(index, archive, quick=args.quick, on_progress=show)
        if args.rebuild:
            report, pulls = rebuild(archive, quick=args.quick, on_progress=show), []
        else:  # This machine's chats first: no host can keep them waiting.
            report = read(here) if here or not hosts else report_of_nothing(archive)
            pulls = (
                pull_named(archive.folder, hosts) if args.paths else pull_remembered(archive.folder)
            )
        for pulled in pulls:
            _add_pull(report, pulled, Mirror(archive.folder, pulled.host), read, bool(hosts))
        roots = all_roots(archive)
    for salvaged in report.salvaged:
        warn(salvaged)
    for skip in report.skipped[:_SKIPS_SHOWN]:
        warn(f"Skipped in {skip.path.removesuffix(':')}: {skip.reason}")
    if len(report.skipped) > _SKIPS_SHOWN:
        warn(f"And {len(report.skipped) - _SKIPS_SHOWN} more; `fieldterm doctor` lists them.")
    if args.json:
        fields = msgspec.to_builtins(report).items()
        pulled_from = [{"host": p.host, "files": p.files, "bytes": p.bytes} for p in pulls]
        shown = {k: v for k, v in fields if k not in ("empty_paths", "salvaged")}
        print_json(shown | ({"hosts": pulled_from} if pulls else {}))
    else:
        agents = f" and {format_count(report.sub_agents, 'sub-agent')}" if report.sub_agents else ""
        print_text(
            f"{format_count(report.chats, 'chat')}{agents}, {format_count(report.blocks, 'block')}."
            f" Read {format_count(report.files_read, 'file')}; skipped {len(report.skipped)}."
        )
    for path in report.empty_paths:
        warn(f"fieldterm: {why_empty(path, report)}")
    if not (args.paths or report.blocks):
        warn(f"No chats yet. Looked in {', '.join(roots)}. Name a log or an export to read it.")
    return 1 if report.empty_paths or (hosts and any(p.error for p in pulls)) else 0


def _add_pull(
    report: IndexReport,
    pulled: PullResult,
    mirror: Mirror,
    read: Callable[[list[Path]], IndexReport],
    was_named: bool,
) -> None:
    """Reads what has come, even from a pull that was cut off."""
    report.skipped += [Skip(f"{pulled.host}:{path}", why) for path, why in pulled.skipped]
    if mirror.files.is_dir():
        more = read([mirror.files])
        report.chats, report.sub_agents, report.blocks = more.chats, more.sub_agents, more.blocks
        report.files_read += more.files_read
        report.skipped += [skip for skip in more.skipped if skip not in report.skipped]
    elif was_named and not pulled.error:
        pulled.error = "no chats were found there"
    if pulled.error:
        report.skipped.insert(0, Skip(f"{pulled.host}:", pulled.error))
