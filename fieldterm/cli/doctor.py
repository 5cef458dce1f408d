"""`fieldterm doctor` reports what is set up, what is missing and what is wrong."""

import argparse
import platform

from msgspec import Struct

from fieldterm import __version__
from fieldterm.agent.providers.models import choose_models
from fieldterm.chatlog.indexing.detail import backlog_size
from fieldterm.chatlog.indexing.run import Skip, all_roots, recorded_skips
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search.model_files import find_model
from fieldterm.chatlog.search.vectors import count_passages
from fieldterm.chatlog.sources import plugin_readers
from fieldterm.chatlog.store import DISK_FULL, Archive
from fieldterm.chatlog.store.sqlite.requirements import (
    file_system_problem,
    sqlite_problem,
    sqlite_version,
)
from fieldterm.chatlog.team.settings import read_team_settings
from fieldterm.chatlog.team.status import team_status
from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared import source_report
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text
from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import data_folder
from fieldterm.logs import log_path
from fieldterm.sandbox.health import SandboxHealth, sandbox_health
from fieldterm.settings import Settings, load_settings, settings_path
from fieldterm.theme_files import load_themes
from fieldterm.voice.speech_status import SpeechStatus, speech_status
from fieldterm.voice.status import VoiceStatus, voice_status


class _Embedding(Struct):
    model: str
    at_hand: bool = False
    """The model is on this machine."""
    passages: int = 0


class _Team(Struct):
    url: str = ""
    """Empty if no team was joined."""
    member: str | None = None
    """The role that logged in. None unless the server was asked, and answered."""


class _Report(Struct, kw_only=True):
    """The fields are the keys of `doctor --json`."""

    version: str
    python: str
    sqlite: str
    data: str
    settings: str
    log: str
    embedding: _Embedding
    model: str
    voice: VoiceStatus
    speech: SpeechStatus
    sandbox: SandboxHealth
    team: _Team
    sources: list[source_report.SourceStatus] = []
    places: list[source_report.PlaceStatus] = []
    skipped: list[Skip] = []
    unknown: dict[str, int] = {}
    notes: list[str] = []
    problems: list[str] = []
    ok: bool = True


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verify", action="store_true", help="also check every page of the archive for damage"
    )
    parser.add_argument("--team", action="store_true", help="also connect to the team's server")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    settings = load_settings()
    report = _Report(
        version=__version__,
        python=platform.python_version(),
        sqlite=sqlite_version(),
        data=str(data_folder()),
        settings=str(settings_path()),
        log=str(log_path()),
        embedding=_Embedding(settings.embedding_model),
        model=settings.model,
        voice=voice_status(settings),
        speech=speech_status(settings),
        sandbox=sandbox_health(),
        team=_Team(),
    )
    problems = [*_settings_problems(settings), sqlite_problem(), file_system_problem(data_folder())]
    problems += report.sandbox.problems
    try:
        with Archive.open() as archive:
            if archive.disk_is_full:
                problems.append(DISK_FULL)
            if args.verify:
                archive.store.verify()
            _describe_archive(archive, report)
            problems.append(archive.labels.problem)
            report.embedding.passages = count_passages(archive)
            report.embedding.at_hand = find_model(settings.embedding_model) is not None
    except (FieldtermError, OSError) as error:
        problems.append(describe(error))
    problems += _check_team(report.team, connect=args.team)
    report.problems = [problem for problem in dict.fromkeys(problems) if problem]
    report.ok = not report.problems
    if args.json:
        print_json(report)
    else:
        _print_report(report)
    return 0 if report.ok else 1


def _settings_problems(settings: Settings) -> list[str]:
    themes = load_themes()
    _, reader_problems = plugin_readers()
    problems = [*settings.problems, *themes.problems, *reader_problems]
    try:
        choose_models(settings)
    except (FieldtermError, OSError) as error:
        problems.append(describe(error))
    if settings.theme not in themes.palettes:
        problems.append(f"There is no theme '{settings.theme}' ({', '.join(themes.palettes)}).")
    return problems


def _check_team(team: _Team, *, connect: bool) -> list[str]:
    """Fill in `team`, and return its problems. A slow server is waited for only on request."""
    try:
        team.url = read_team_settings(data_folder()).url
        if not connect:
            return []
        status = team_status(data_folder())
    except FieldtermError as error:
        return [str(error)]
    team.member = status.member
    return [
        f"This machine pushes to the team's project {name}, which {status.member} does not have."
        for name in status.shared_without_access
    ]


def _describe_archive(archive: Archive, report: _Report) -> None:
    chats = archive.chats()
    report.sources = source_report.source_statuses(chats)
    report.places = source_report.place_statuses(all_roots(archive), chats)
    report.skipped = recorded_skips(archive)
    for (reader, type_name), count in archive.store.files.unknown_types().items():
        report.unknown[f"{reader}: {type_name}"] = count
    report.notes = _notes(archive, chats)


def _notes(archive: Archive, chats: list[ChatInfo]) -> list[str]:
    notes = [f"Set aside as damaged: {path}" for path in archive.store.damaged_copies()]
    if not chats:
        notes.append("No chats yet: run `fieldterm index`, with a PATH for an export.")
    if backlog_size(archive):
        notes.append("Tool output is not all searchable yet: run `fieldterm index`.")
    if without_source := [chat for chat in chats if chat.source_gone]:
        count = format_count(len(without_source), "chat")
        notes.append(f"The archive holds the only copy of {count}: back it up.")
    return notes


def _print_report(report: _Report) -> None:
    settings = report.settings
    if not settings_path().exists():
        settings += " (none; optional)"
    model = report.model or "none (optional; /model in a chat sets one up)"
    print_text(f"fieldterm {report.version}, Python {report.python}, SQLite {report.sqlite}")
    print_text(f"Archive and lenses: {report.data}")
    print_text(f"Settings: {settings}")
    print_text(f"Log file: {report.log}")
    print_text(f"Search by meaning: {_embedding_status(report.embedding)}")
    print_text(f"The agent's model: {model}")
    print_text(f"Team: {_team_summary(report.team)}")
    print_text(f"Voice: {report.voice.summary}")
    print_text(f"Speech: {report.speech.summary}")
    print_text(f"Sandbox for commands: {report.sandbox.commands}")
    print_text(f"Sandbox for boxes: {report.sandbox.boxes}")
    unknown = [f"{name} × {count}" for name, count in report.unknown.items()]
    sections = {
        "Sources": source_report.source_lines(report.sources),
        "To add these, export them and run `fieldterm index PATH`": source_report.export_lines(
            report.sources
        ),
        "Places": source_report.place_lines(report.places),
        "Skipped": [f"{skip.path}: {skip.reason}" for skip in report.skipped],
        "Unknown types (kept or counted)": unknown,
        "Notes": report.notes,
        "Problems": report.problems,
    }
    for heading, lines in sections.items():
        if lines:
            print_text(f"\n{heading}")
        for line in lines:
            print_text(f"  {line}")
    if report.ok:
        print_text("\nNo problems found.")


def _team_summary(team: _Team) -> str:
    if not team.url:
        return "none (optional; see `fieldterm team --help`)"
    if team.member is None:
        return f"{team.url} (`fieldterm doctor --team` tries it)"
    return f"{team.url}, connected as {team.member}"


def _embedding_status(embedding: _Embedding) -> str:
    state = "installed" if embedding.at_hand else "not installed (optional; see `fieldterm embed`)"
    return f"{embedding.model} is {state}; {format_count(embedding.passages, 'passage')} embedded"
