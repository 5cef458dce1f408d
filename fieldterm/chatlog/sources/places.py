"""How a reader says where its program keeps chats."""

from typing import NamedTuple


class Place(NamedTuple):
    """A folder or file in which a program keeps chats."""

    variable: str
    """An environment variable that names the program's folder, in place of `defaults`."""
    below: str
    """The path within the program's folder, or "" for that folder itself.

    In it, `/*/` stands for every folder at that level.
    """
    defaults: tuple[str, ...] = ()
    """Where the program's folder may be when the variable is not set."""
    can_be_pulled: bool = True
    """True if it holds only logs and no database, so that it can be copied from another machine."""
