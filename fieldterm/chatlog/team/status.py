"""What this member may read in the team's archive, and what they have chosen to share."""

from pathlib import Path

from msgspec import Struct

from fieldterm.chatlog.team.connection import members_of, open_team_archive
from fieldterm.chatlog.team.settings import joined_team


class TeamProject(Struct):
    name: str
    members: list[str] = []
    """Those who were given it. The administrator needs no grant, and so may not be listed."""
    chats: dict[str, int] = {}
    """How many chats each person has pushed, without sub-agents."""


class TeamStatus(Struct, kw_only=True):
    """The fields are the keys of `team status --json`."""

    url: str
    member: str
    is_administrator: bool
    projects: list[TeamProject]
    shared: dict[str, str]
    """The team's name for each project that this machine pushes, by its name here."""
    kept_back: int
    automatic: bool
    images: bool

    @property
    def shared_without_access(self) -> list[str]:
        """The team's projects that this machine is set to push to, but may not."""
        if self.is_administrator:
            return []
        return sorted(set(self.shared.values()) - {project.name for project in self.projects})


def team_status(folder: Path) -> TeamStatus:
    """Ask the server. Raises FieldtermError if no team was joined, or it cannot be used."""
    settings = joined_team(folder)
    with open_team_archive(folder) as team, team.store.snapshot():
        members = members_of(team)
        grants = members.grants()
        counts = members.chat_counts()
        projects = [
            TeamProject(
                name,
                members=[member for member, given in grants.items() if name in given],
                chats=counts.get(name, {}),
            )
            for name in members.my_projects()
        ]
        return TeamStatus(
            url=settings.url,
            member=members.me(),
            is_administrator=members.is_administrator(),
            projects=projects,
            shared=settings.projects,
            kept_back=len(settings.kept_back),
            automatic=settings.automatic,
            images=settings.images,
        )
