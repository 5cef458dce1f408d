"""The names that lenses have in a team, where two people may have chosen the same one."""

import re
from collections.abc import Iterable
from itertools import count

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.store.lens_interface import TeamLens
from fieldterm.lenses.names import MAX_DEPTH, SERIES, is_lens_name, root_chat_of

_PERSONAL_SERIES = re.compile(rf"{SERIES}by:[\w-]+:", re.ASCII)
_PLAIN_PERSON = re.compile(r"[\w-]{1,24}", re.ASCII)
_MAX_STEM = 30


def personal_series(series: str, person: str) -> str:
    """Return `series:by:PERSON:GLOB`, whose members are those that the series had for them."""
    return f"{SERIES}by:{_short_name(person)}:{series.removeprefix(SERIES)}"


def root_as_pushed(root: str) -> str:
    """Undo `personal_series`. Any other id is returned as it is."""
    match = _PERSONAL_SERIES.match(root)
    return SERIES + root[match.end() :] if match else root


def by_team_id(lenses: Iterable[TeamLens]) -> dict[str, TeamLens]:
    """Give each lens an id of its own. The first to claim a name over a chat keeps it.

    A lens stays on the stack of its own author. One that could not have been pushed by fieldterm,
    or whose stack has a gap, is left out.
    """
    team_ids: dict[tuple[str, str], str] = {}
    """By the person, and the id that the lens has on their machine."""
    named: dict[str, TeamLens] = {}
    for lens in sorted(filter(_is_well_formed, lenses), key=lambda lens: lens.chat.count("#")):
        if lens.chat != lens.root:
            below = team_ids.get((lens.person, lens.chat))
        elif lens.root.startswith(SERIES):
            below = personal_series(lens.root, lens.person)
        else:
            below = lens.root
        if below is not None:
            team_id = _free_id(below, lens, named)
            named[team_id] = lens
            team_ids[lens.person, f"{lens.chat}#{lens.name}"] = team_id
    return named


def _is_well_formed(lens: TeamLens) -> bool:
    if not is_lens_name(lens.name) or lens.chat.count("#") >= MAX_DEPTH:
        return False
    if root_chat_of(lens.chat) != lens.root:
        return False
    return bool(lens.members) if lens.root.startswith(SERIES) else lens.members == [lens.root]


def _free_id(below: str, lens: TeamLens, taken: dict[str, TeamLens]) -> str:
    team_id = f"{below}#{lens.name}"
    numbers = count(2)
    suffix = ""
    while team_id in taken:
        team_id = f"{below}#{lens.name[:_MAX_STEM]}-by-{_short_name(lens.person)}{suffix}"
        suffix = f"-{next(numbers)}"
    return team_id


def _short_name(person: str) -> str:
    """A role's name may hold any character, and a lens's name may not."""
    if _PLAIN_PERSON.fullmatch(person):
        return person
    readable = re.sub(r"[^\w-]", "_", person, flags=re.ASCII)
    return f"{readable[:16]}_{short_id(person)[:6]}"
