"""`fieldterm index` reads chats into the archive, from this machine and from others."""

import argparse
import gc
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fieldterm.chatlog.hosts.mirror import Mirror
from fieldterm.chatlog.hosts.pull import PullResult
from fieldterm.chatlog.indexing.root_summary import summarise_roots
from fieldterm.chatlog.indexing.run import (
    IndexReport,
    ProgressCallback,
    Skip,
    all_roots,
    empty_report,
    explain_empty_path,
    index,
    rebuild,
)
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.archive import progress_line
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.cli.shared.hosts import pull_named, pull_remembered, split_paths

_MAX_SKIPS_SHOWN = 10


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
        help="make the indexes of words and work again from the archive alone",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.rebuild and args.paths:
        args.usage_error("--rebuild takes no PATH")
    gc.set_threshold(100_000)  # Reading makes many objects and next to no cycles.
    pulls: list[PullResult] = []
    with Archive.open() as archive, progress_line() as show:
        if args.rebuild:
            report = rebuild(archive, quick=args.quick, on_progress=show)
        else:
            report, pulls = _index_and_pull(archive, args.paths, args.quick, show)
        roots = all_roots(archive)
    _warn_of_salvage_and_skips(report)
    if args.json:
        print_json(_as_json(report, pulls))
    else:
        print_text(_summary(report))
    for path in report.empty_paths:
        warn(f"fieldterm: {explain_empty_path(path, report)}")
    if not (args.paths or report.blocks):
        places = summarise_roots(roots)
        warn(f"No chats yet. Looked in {places}. Name a log or an export to read it.")
    # A host that is only remembered may be down without that being a failure.
    named_host_failed = args.paths and any(pull.error for pull in pulls)
    return 1 if report.empty_paths or named_host_failed else 0


def _index_and_pull(
    archive: Archive, paths: list[str], quick: bool, on_progress: ProgressCallback
) -> tuple[IndexReport, list[PullResult]]:
    """This machine's chats are read first, so that no host can keep them waiting."""
    local_paths, paths_by_host = split_paths(paths)
    index_paths = partial(index, archive, quick=quick, on_progress=on_progress)
    names_only_hosts = paths_by_host and not local_paths
    report = empty_report(archive) if names_only_hosts else index_paths(local_paths)
    pulls = pull_named(archive.folder, paths_by_host) if paths else pull_remembered(archive.folder)
    for pull in pulls:
        mirror = Mirror(archive.folder, pull.host)
        _index_pulled(report, pull, mirror, index_paths, was_named=bool(paths))
    return report, pulls


def _index_pulled(
    report: IndexReport,
    pull: PullResult,
    mirror: Mirror,
    index_paths: Callable[[list[Path]], IndexReport],
    was_named: bool,
) -> None:
    """Index what a pull brought, even if it was cut off, and add the outcome to the report."""
    report.skipped += [Skip(f"{pull.host}:{path}", reason) for path, reason in pull.skipped]
    if mirror.files.is_dir():
        latest = index_paths([mirror.files])
        report.chats = latest.chats
        report.sub_agents = latest.sub_agents
        report.blocks = latest.blocks
        report.files_read += latest.files_read
        report.skipped += [skip for skip in latest.skipped if skip not in report.skipped]
    elif was_named and not pull.error:
        pull.error = "no chats were found there"
    if pull.error:
        report.skipped.insert(0, Skip(f"{pull.host}:", pull.error))


def _warn_of_salvage_and_skips(report: IndexReport) -> None:
    for salvaged in report.salvaged:
        warn(salvaged)
    for skip in report.skipped[:_MAX_SKIPS_SHOWN]:
        warn(f"Skipped in {skip.path.removesuffix(':')}: {skip.reason}")
    if len(report.skipped) > _MAX_SKIPS_SHOWN:
        warn(f"And {len(report.skipped) - _MAX_SKIPS_SHOWN} more; `fieldterm doctor` lists them.")


def _as_json(report: IndexReport, pulls: list[PullResult]) -> dict[str, object]:
    result: dict[str, object] = {
        "chats": report.chats,
        "sub_agents": report.sub_agents,
        "blocks": report.blocks,
        "files_read": report.files_read,
        "skipped": report.skipped,
    }
    if pulls:
        result["hosts"] = [
            {"host": pull.host, "files": pull.files, "bytes": pull.bytes} for pull in pulls
        ]
    return result


def _summary(report: IndexReport) -> str:
    chats = format_count(report.chats, "chat")
    if report.sub_agents:
        chats += f" and {format_count(report.sub_agents, 'sub-agent')}"
    return (
        f"{chats}, {format_count(report.blocks, 'block')}."
        f" Read {format_count(report.files_read, 'file')}; skipped {len(report.skipped)}."
    )
