"""Sets of folders that are believed to be one repository, and the joining of such sets."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from fieldterm.chatlog.projects.distinctive import is_distinctive_path
from fieldterm.chatlog.store.project_records import WorkingFolder

_MAX_HOLDERS = 8
"""A value leads to only the largest groups that have it, which keeps the work linear."""


class Group:
    """Some folders, with all their evidence."""

    def __init__(self, folder: WorkingFolder, chosen_name: str) -> None:
        self.folders = [folder]
        self.chosen_name = chosen_name
        """The name under which a correction put these folders, or "" if none did."""
        self.evidence: dict[str, set[str]] = defaultdict(set)
        for kind, value in folder.evidence:
            self.evidence["remote" if kind == "origin" else kind].add(value)
        self.evidence["distinctive path"] = set(filter(is_distinctive_path, self.evidence["path"]))

    def contradicts(self, other: "Group") -> bool:
        """Whether both know their remote, or their first commit, and these differ."""
        for kind in ("remote", "first commit"):
            ours, theirs = self.evidence[kind], other.evidence[kind]
            if ours and theirs and ours.isdisjoint(theirs):
                return True
        return False


class Groups:
    """A partition of folders, in which each starts alone. The order of the input has no effect."""

    def __init__(self, folders: Iterable[WorkingFolder], chosen_names: Mapping[str, str]) -> None:
        self.folders = {
            folder.key: folder for folder in sorted(folders, key=lambda folder: folder.key)
        }
        self._by_folder = {
            key: Group(folder, chosen_names.get(key, "")) for key, folder in self.folders.items()
        }

    def of(self, folder: WorkingFolder) -> Group:
        return self._by_folder[folder.key]

    def all(self) -> list[Group]:
        """The groups, those with the most evidence first."""
        return sorted(dict.fromkeys(self._by_folder.values()), key=_size, reverse=True)

    def join(self, first: WorkingFolder, second: WorkingFolder) -> None:
        """Join the groups of two folders, unless corrections keep them apart."""
        kept, absorbed = self.of(first), self.of(second)
        if kept is absorbed or len({kept.chosen_name, absorbed.chosen_name} - {""}) > 1:
            return
        if len(kept.folders) < len(absorbed.folders):
            kept, absorbed = absorbed, kept
        kept.chosen_name = kept.chosen_name or absorbed.chosen_name
        kept.folders += absorbed.folders
        for kind, values in absorbed.evidence.items():
            kept.evidence[kind] |= values
        for folder in absorbed.folders:
            self._by_folder[folder.key] = kept

    def join_unless_contradicted(self, first: WorkingFolder, second: WorkingFolder) -> None:
        if not self.of(first).contradicts(self.of(second)):
            self.join(first, second)


class Index:
    """Finds the groups that have some values. It is not updated when groups are joined."""

    def __init__(self, groups: list[Group], values_of: Callable[[Group], Iterable[str]]) -> None:
        self._ranks = {group: rank for rank, group in enumerate(groups)}
        self._holders: dict[str, list[Group]] = defaultdict(list)
        for group in groups:
            for value in values_of(group):
                if len(self._holders[value]) < _MAX_HOLDERS:
                    self._holders[value].append(group)

    def matches(self, values: Iterable[str], asker: Group) -> list[tuple[Group, int]]:
        """The other groups that have any of the values, with how many they have, most first."""
        counts = Counter(group for value in values for group in self._holders.get(value, ()))
        del counts[asker]
        return sorted(counts.items(), key=lambda match: (-match[1], self._ranks[match[0]]))


def _size(group: Group) -> int:
    return sum(map(len, group.evidence.values()))
