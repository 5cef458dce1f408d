"""The plain structs that tell a `Store` what to search for."""

from msgspec import Struct, field

ME = "me"
"""Among the people of a `ChatFilter`, this names whoever is asking."""
Match = tuple[float, int]
"""A block's score, where lower is better, and a key with which to fetch the block."""


class Term(Struct, frozen=True):
    """A word or a phrase. With `prefix`, its last word may be the start of a longer one."""

    text: str
    prefix: bool = False


class TextQuery(Struct):
    """Conditions on a block's words and tags. With none, every block matches."""

    term_groups: list[list[Term]] = []
    """A block must have at least one term of each group."""
    excluded_terms: list[Term] = []
    tag_groups: list[list[str]] = []
    """A block must have at least one tag of each group (see `index_entries.tag`)."""
    excluded_tags: list[str] = []


class NameFilter(Struct):
    """Allows any of `included`, or every name if that is empty, but none of `excluded`."""

    included: list[str] = []
    excluded: list[str] = []


class ChatFilter(Struct, kw_only=True):
    """Conditions on whole chats.

    Sources, projects, hosts and people ignore case. The name of a source, a project or a person
    that no chat has in full matches as a prefix.
    """

    sources: NameFilter = field(default_factory=NameFilter)
    projects: NameFilter = field(default_factory=NameFilter)
    hosts: NameFilter = field(default_factory=NameFilter)
    """The machines that chats were pulled from. `local` is this machine."""
    people: NameFilter = field(default_factory=NameFilter)
    """The members who pushed chats to a team's archive. A local chat is only by `ME`."""
    files: NameFilter = field(default_factory=NameFilter)
    """Files that a chat changed: a path, its last parts, a folder or a glob."""
    branches: NameFilter = field(default_factory=NameFilter)
    """Git branches that a chat was on: a name or a glob."""
    commits: NameFilter = field(default_factory=NameFilter)
    """Commits that a chat made, by their full or abbreviated hashes."""
    ids: list[str] | None = None
    """None allows every chat."""
    excluded_ids: list[str] = []
    updated_after: float | None = None
    created_before: float | None = None
