"""Choosing what `team push` shares: the projects, a preview of their chats, and the question."""

import argparse
from collections.abc import Callable

from msgspec.structs import replace

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.connection import members_of, open_team_archive
from fieldterm.chatlog.team.ledger import Ledger
from fieldterm.chatlog.team.push import closed_projects, has_news, not_given_message
from fieldterm.chatlog.team.selection import Family, chosen_families
from fieldterm.chatlog.team.settings import TeamSettings, changing_team_settings
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.cli.shared.command import confirm, print_json, print_text, warn
from fieldterm.errors import FieldtermError, NotFoundError
from fieldterm.lenses.push import preview_lenses
from fieldterm.lenses.push.report import LensPush

_CHATS_SHOWN = 8
_LINE_WIDTH = 79


def proposed_settings(
    archive: Archive, saved: TeamSettings, args: argparse.Namespace
) -> TeamSettings:
    """The settings as the arguments would leave them."""
    proposed = replace(saved, projects=dict(saved.projects))
    if args.auto is not None:
        proposed.automatic = args.auto
    if args.images is not None:
        proposed.images = args.images
    local_names = set(archive.recent_projects(1 << 30))
    for name in args.projects:
        if name not in local_names:
            raise NotFoundError(f"No project is named '{name}'. `fieldterm projects` lists them.")
        if args.team_name and saved.projects.get(name, args.team_name) != args.team_name:
            raise FieldtermError(
                f"{name} is pushed as '{saved.projects[name]}'. To move it, first run"
                f" `fieldterm team unshare {name}`."
            )
    if added := [name for name in args.projects if name not in saved.projects]:
        proposed.projects |= _team_names(archive, added, args.team_name)
    if not proposed.projects:
        warn("No project is chosen. `fieldterm team push PROJECT` chooses one.")
    for name in proposed.projects.keys() - local_names:
        warn(f"No project is named '{name}' any more, so nothing is pushed for it.")
    return proposed


def _team_names(archive: Archive, projects: list[str], given_name: str | None) -> dict[str, str]:
    """The team's project for each of ours: that of the same name, or of the same repository."""
    from fieldterm.chatlog.team.clones import matching_projects

    with open_team_archive(archive.folder) as team:
        granted = members_of(team).my_projects()
        names = {project: given_name or project for project in projects}
        if not given_name and not set(projects) <= set(granted):
            matches = matching_projects(archive, team)
            names |= {name: matches.get(name, name) for name in projects if name not in granted}
        closed = closed_projects(team, names.values())
    if closed:
        others = f" You have: {', '.join(granted)}. Use --as to push to one." if granted else ""
        raise FieldtermError(not_given_message(min(closed)) + others)
    return names


def save_with_consent(
    archive: Archive, saved: TeamSettings, proposed: TeamSettings, *, ask: bool
) -> None:
    """Save the choice. If it shares more than before, first show what will go, and ask."""
    added = {name: to for name, to in proposed.projects.items() if name not in saved.projects}
    adds_images = proposed.images and not saved.images
    if added or adds_images:
        shown = proposed if adds_images else replace(proposed, projects=added)
        _describe(archive, shown, chosen_families(archive, shown), warn, _CHATS_SHOWN)
        _explain(shown, warn)
        if ask and not confirm("Push these chats, and these projects' later ones?"):
            raise FieldtermError("nothing was pushed; --yes agrees without asking")
    with changing_team_settings(archive.folder) as settings:
        if settings.url != saved.url:
            raise FieldtermError("another team was joined meanwhile, so nothing was pushed")
        settings.projects |= added
        settings.automatic, settings.images = proposed.automatic, proposed.images


def preview(archive: Archive, settings: TeamSettings, *, as_json: bool) -> None:
    """List every chat and lens that has something new."""
    ledger = Ledger(archive.folder, settings.url)
    families = [
        family
        for family in chosen_families(archive, settings)
        if has_news(family, settings, ledger)
    ]
    try:
        lenses = preview_lenses(archive, settings)
    except FieldtermError as error:
        warn(f"Lenses are not listed. {error}")
        lenses = LensPush()
    if as_json:
        chats = [
            {
                "id": chat.id,
                "name": chat.name,
                "title": chat.title,
                "project": settings.projects[chat.project],
            }
            for family in families
            for chat in family
        ]
        print_json({"chats": chats, "lenses": lenses})
        return
    _describe(archive, settings, families, print_text, None)
    if lenses.sent or lenses.held_back or lenses.removed:
        print_text("\nLenses")
    for name in lenses.sent:
        print_text(f"  {name}")
    for name, reason in lenses.held_back.items():
        print_text(f"  {name} is held back: {reason}.")
    if lenses.removed:
        print_text(f"  {lenses.removed} to be removed from the team")
    _explain(settings, print_text)


def _describe(
    archive: Archive,
    settings: TeamSettings,
    families: list[Family],
    show: Callable[[str], None],
    limit: int | None,
) -> None:
    kept_back = list(filter(None, map(archive.get, settings.kept_back)))
    show(f"To {settings.url}")
    for project, team_name in settings.projects.items():
        own = [family for family in families if family[0].project == project]
        heading = project if project == team_name else f"{project}, as {team_name}"
        show(f"\n{heading}: {_size(own)}")
        for family in own[:limit]:
            show(_chat_line(family[0]))
        if limit is not None and len(own) > limit:
            show(f"  and {len(own) - limit} more, which --dry-run lists")
        if count := sum(chat.project == project for chat in kept_back):
            show(f"  {format_count(count, 'chat')} kept back")


def _explain(settings: TeamSettings, show: Callable[[str], None]) -> None:
    show("\nEveryone who was given a project can read its chats, with their tool output.")
    show("Your lenses over these chats go too, unless they quote any other chat.")
    if settings.images:
        show("Secrets in text are masked. Images are sent as they are, with all that they show.")
    else:
        show("Secrets that are recognised are masked. Images and your labels stay here.")
    show("`fieldterm team keep CHAT` keeps a chat back.")


def _size(families: list[Family]) -> str:
    if not families:
        return "no chat has anything new"
    size = format_count(len(families), "chat")
    if sub_agents := sum(len(family) - 1 for family in families):
        size += f" and {format_count(sub_agents, 'sub-agent')}"
    chars = sum(chat.chars for family in families for chat in family)
    return f"{size}, with {megabytes(chars)} of text"


def _chat_line(chat: ChatInfo) -> str:
    from fieldterm.chatlog.views import local_time

    start = f"  {local_time(chat.updated):<10}  {chat.name}  "
    return start + one_line(chat.title, max(20, _LINE_WIDTH - len(start)))


def megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 100_000 else f"{size / 1e3:.1f} kB"
