import argparse
import os
import platform
import sqlite3
from collections import Counter
from typing import Any

import msgspec

from fieldterm import __version__
from fieldterm.agent.providers.models import choose_models
from fieldterm.chatlog.indexing.detail import backlog_size
from fieldterm.chatlog.indexing.run import all_roots, recorded_skips
from fieldterm.chatlog.indexing.scan import is_under
from fieldterm.chatlog.search.model_files import find_model
from fieldterm.chatlog.search.vectors import count_passages
from fieldterm.chatlog.sources import plugin_readers
from fieldterm.chatlog.sources.places import usual_places
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.database import DISK_FULL, DamagedArchiveError
from fieldterm.chatlog.store.sqlite.requirements import file_system_problem, sqlite_problem
from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text
from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import data_folder
from fieldterm.settings import load_settings, settings_path
from fieldterm.theme_files import load_themes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verify", action="store_true", help="also read every page of the archive for damage"
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    report: dict[str, Any] = {
        "version": __version__,
        "python": platform.python_version(),
        "sqlite": sqlite3.sqlite_version,
        "data": str(data_folder()),
        "settings": str(settings_path()),
        "embedding": {"model": load_settings().embedding_model, "at_hand": False, "passages": 0},
        "model": load_settings().model,
        "places": [],
        "skipped": [],
        "unknown": {},
        "notes": [],
        "problems": _settings_problems(),
    }
    report["problems"] += filter(None, [sqlite_problem(), file_system_problem(data_folder())])
    try:
        with Archive.open() as archive:
            if archive.disk_is_full:
                report["problems"].append(DISK_FULL)
            if args.verify:
                _verify(archive)
            report |= _about(archive)
            report["problems"] += filter(None, [archive.labels.problem])
            embedding = report["embedding"]
            embedding["passages"] = count_passages(archive)
            embedding["at_hand"] = bool(find_model(embedding["model"]))
    except (FieldtermError, OSError) as error:
        report["problems"].append(describe(error))
    report["problems"] = list(dict.fromkeys(report["problems"]))
    report["ok"] = not report["problems"]
    if args.json:
        print_json(report)
    else:
        _print(report)
    return 0 if report["ok"] else 1


def _settings_problems() -> list[str]:
    settings, themes = load_settings(), load_themes()
    problems = [*settings.problems, *themes.problems, *plugin_readers()[1]]
    try:
        choose_models(settings)
    except (FieldtermError, OSError) as error:
        problems.append(describe(error))
    if settings.theme not in themes.palettes:
        problems.append(f"There is no theme '{settings.theme}' ({', '.join(themes.palettes)}).")
    return problems


def _verify(archive: Archive) -> None:
    (verdict,) = archive.db.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise DamagedArchiveError(" ".join(verdict.split()))


def _about(archive: Archive) -> dict[str, Any]:
    chats = archive.chats()
    unknown: Counter[str] = Counter()
    for reader, counts in archive.db.execute("SELECT reader, unknown FROM files").fetchall():
        unknown.update({f"{reader}: {k}": n for k, n in msgspec.json.decode(counts).items()})
    notes = [f"Set aside as damaged: {path}" for path in archive.folder.glob("archive.damaged*.db")]
    if not chats:
        notes.append("No chats yet: run `fieldterm index`, with a PATH for an export.")
    if backlog_size(archive):
        notes.append("Tool output is not all searchable yet: run `fieldterm index`.")
    if gone := sum(chat.source_gone for chat in chats):
        notes.append(
            f"The archive holds the only copy of {format_count(gone, 'chat')}: back it up."
        )
    places = [
        {
            "path": root,
            "exists": os.path.exists(root),
            "chats": sum(is_under(chat.path, [root]) for chat in chats),
        }
        for root in all_roots(archive)
    ]
    skipped = msgspec.to_builtins(recorded_skips(archive))
    return {"places": places, "skipped": skipped, "unknown": dict(unknown), "notes": notes}


def _print(report: dict[str, Any]) -> None:
    print_text(
        f"fieldterm {report['version']}, Python {report['python']}, SQLite {report['sqlite']}"
    )
    print_text(f"Archive and lenses: {report['data']}")
    print_text(
        f"Settings: {report['settings']}{'' if settings_path().exists() else ' (none; optional)'}"
    )
    embedding = report["embedding"]
    state = "at hand" if embedding["at_hand"] else "not here (optional; see `fieldterm embed`)"
    embedded = format_count(embedding["passages"], "passage")
    print_text(f"Search by meaning: {embedding['model']} is {state}; {embedded} embedded")
    print_text(
        f"The agent's model: {report['model'] or 'none (optional; /model in a chat sets one up)'}"
    )
    usual = set(map(os.path.realpath, usual_places()))
    absent = [p["path"] for p in report["places"] if not p["exists"] and p["path"] in usual]
    sections = {
        "Places": [
            f"{p['path']}: {format_count(p['chats'], 'chat') if p['exists'] else 'not there'}"
            for p in report["places"]
            if p["path"] not in absent
        ]
        + [f"{format_count(len(absent), 'usual place')} not there; --json lists them"]
        * bool(absent),
        "Skipped": [f"{skip['path']}: {skip['reason']}" for skip in report["skipped"]],
        "Unknown types (kept or counted)": [f"{k} × {n}" for k, n in report["unknown"].items()],
        "Notes": report["notes"],
        "Problems": report["problems"],
    }
    for heading, lines in sections.items():
        if lines:
            print_text("\n".join([f"\n{heading}", *(f"  {line}" for line in lines)]))
    if report["ok"]:
        print_text("\nNo problems found.")
