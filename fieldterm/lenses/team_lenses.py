"""Reading the lenses that a team's members pushed. Nothing in them is trusted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store.lens_interface import LensStore, TeamLens
from fieldterm.errors import AmbiguousNameError, FieldtermError, NotFoundError
from fieldterm.lenses import names
from fieldterm.lenses.files import LensFiles
from fieldterm.lenses.record import Lens, decode_record, make_lens
from fieldterm.lenses.team_names import by_team_id, personal_series, root_as_pushed

_READ_ONLY = (
    "The team's lenses can only be read. Write the lens in your own archive,"
    " and `fieldterm team push` sends it."
)


class TeamLenses:
    def __init__(self, store: LensStore) -> None:
        self._store = store

    def all(self) -> dict[str, TeamLens]:
        """Every lens, without its text, by its id in the team."""
        return by_team_id(self._store.lenses(text=False))

    def over(self, chat_ids: Sequence[str], *, text: bool) -> dict[str, TeamLens]:
        """The lenses of the stacks that these chats, series or lenses are in, by their ids."""
        roots = [root_as_pushed(names.root_chat_of(chat_id)) for chat_id in chat_ids]
        return by_team_id(self._store.lenses(roots, text=text))

    def read(self, chat: ChatInfo, name: str) -> Lens | None:
        lens_id = f"{chat.id}#{names.checked_name(name)}"
        lenses = self.over([chat.id], text=True)
        if lens_id in lenses:
            return read_team_lens(lenses[lens_id])
        if others := _personal_ids(lens_id, lenses):
            raise NotFoundError(
                f"{chat.name} is a series of everyone's chats. The lens is {' or '.join(others)}"
            )
        return None

    def personal_name(self, name: str) -> str:
        """If only one person has the lens `series:GLOB#LENS`, return the id that it has here."""
        root = names.root_chat_of(name)
        if not root.startswith(names.SERIES) or root_as_pushed(root) != root:
            return name
        found = _personal_ids(name, self.over([root], text=False))
        if len(found) > 1:
            raise AmbiguousNameError("\n  ".join([f"'{name}' names {len(found)} lenses:", *found]))
        return found[0] if found else name

    def lens_over_series(self, series: str) -> TeamLens | None:
        """A lens over `series:by:PERSON:GLOB`, which says whose it is and what its members are."""
        if root_as_pushed(series) == series:
            return None
        for lens_id, lens in self.over([series], text=False).items():
            if lens_id == f"{series}#{lens.name}":
                return lens
        raise NotFoundError(f"Nobody has pushed a lens over {series}.")

    def of_members(self, chat_ids: Sequence[str], name: str, person: str = "") -> dict[str, Lens]:
        """Each chat's lens of this name, if it has one. With `person`, only their own counts."""
        found = {}
        for lens_id, lens in self.over(chat_ids, text=True).items():
            if person:
                is_wanted = (lens.person, lens.chat, lens.name) == (person, lens.root, name)
            else:
                is_wanted = lens_id == f"{lens.root}#{name}"
            if is_wanted:
                found[lens.root] = read_team_lens(lens)
        return found


class NoLensFiles(LensFiles):
    """Stands in for the lens files of a team's archive, so that nothing is written to them."""

    def locked(self) -> NoReturn:
        raise FieldtermError(_READ_ONLY)

    def path(self, chat: ChatInfo, name: str) -> NoReturn:
        raise FieldtermError(_READ_ONLY)


def read_team_lens(lens: TeamLens) -> Lens:
    """It keeps the name that its author gave it, of which the addresses of its blocks are made."""
    record = decode_record(lens.record.encode(), f"{lens.person}'s lens '{lens.name}'")
    return replace(make_lens(lens.name, lens.markup, record), person=lens.person)


def _personal_ids(lens_id: str, lenses: dict[str, TeamLens]) -> list[str]:
    """The ids that a lens over a series has in the team, for each person who pushed one."""
    if not lens_id.startswith(names.SERIES):
        return []
    candidates = {personal_series(lens_id, lens.person) for lens in lenses.values()}
    return sorted(candidates & lenses.keys())
