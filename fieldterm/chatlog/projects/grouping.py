"""Decides which folders are one repository. The rules run in order, the surest first."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from fieldterm.chatlog.projects.distinctive import is_distinctive_branch, is_distinctive_path
from fieldterm.chatlog.projects.folders import (
    folder_key,
    is_general_folder,
    main_folder_of_worktree,
    parents_of,
)
from fieldterm.chatlog.projects.groups import Group, Groups, Index
from fieldterm.chatlog.store.project_records import WorkingFolder

PLENTY_OF_PATHS = 48
"""Beyond this many, further paths of a folder's own do not count against those that it shares."""
_PATHS_PER_SHARED_PATH = 4
_MIN_SHARED_PATHS = 3
_MAX_PAIRS_FOR_ONE_COMMIT = 25_000
"""With more pairs of abbreviated hashes than this, a single match may be chance."""
_MAX_SUB_FOLDER_DEPTH = 4
_MIN_CLONES_FOR_SIMILAR_NAME = 3
_GIT_EVIDENCE = ("origin", "remote", "commit", "top folder")
_MANIFESTS = ("package.json", "pyproject.toml", "go.mod", "Cargo.toml", "pom.xml", "Gemfile")
_THIRD_PARTY = re.compile(r"/(?:vendor|third_party|node_modules|external|deps)/")


def group_folders(folders: Iterable[WorkingFolder], chosen_names: Mapping[str, str]) -> Groups:
    """`chosen_names` has the project that a correction chose for a folder, by the folder's key."""
    groups = Groups(folders, chosen_names)
    _join_corrected(groups, chosen_names)
    _join_checkouts(groups)
    _join_by_remotes(groups)
    _join_by_commits(groups)
    _join_sub_folders(groups)
    _join_by_paths(groups)
    _join_small_groups(groups)
    return groups


def root_of(folder: WorkingFolder, groups: Groups) -> str:
    """The top folder of the checkout or the worktree that holds a folder."""
    if tops := _values(folder, "top folder"):
        return max(tops, key=len)
    group = groups.of(folder)
    main_folder = main_folder_of_worktree(folder.path)
    root = folder
    for parent in _folders_above(folder, groups):
        if groups.of(parent) is group and main_folder_of_worktree(parent.path) == main_folder:
            root = parent
    # A sub-folder's paths are known to the rest of its project with the sub-folder before them.
    own_paths = _values(root, "path")
    for ending in _endings(root.path):
        longer_paths = {f"{ending}/{path}" for path in own_paths} - own_paths
        if not longer_paths.isdisjoint(group.evidence["distinctive path"]):
            return root.path.removesuffix(f"/{ending}")
    return root.path


def _join_corrected(groups: Groups, chosen_names: Mapping[str, str]) -> None:
    first_with_name: dict[str, WorkingFolder] = {}
    for key, folder in groups.folders.items():
        if name := chosen_names.get(key):
            groups.join(first_with_name.setdefault(name, folder), folder)
    # Later sub-folders follow a folder that was split off, whatever else they have in common.
    for folder in groups.folders.values():
        for parent in _folders_above(folder, groups):
            if parent.key in chosen_names and _is_sub_folder(folder, parent):
                groups.join_unless_contradicted(parent, folder)


def _join_checkouts(groups: Groups) -> None:
    """Join the folders that the disk, or a worktree's path, shows to belong to one checkout."""
    first_in_checkout: dict[str, WorkingFolder] = {}
    for folder in groups.folders.values():
        tops = {*_values(folder, "top folder"), *_values(folder, "main folder")}
        tops.add(main_folder_of_worktree(folder.path))
        for top in sorted(tops - {""}):
            key = folder_key(folder.host, top)
            first = first_in_checkout.setdefault(key, groups.folders.get(key, folder))
            groups.join(first, folder)


def _join_by_remotes(groups: Groups) -> None:
    first_with_remote: dict[str, WorkingFolder] = {}
    remotes = [(group, sorted(group.evidence["remote"])) for group in _candidates(groups)]
    for group, names in remotes:
        for name in names:
            groups.join(first_with_remote.setdefault(name, group.folders[0]), group.folders[0])


def _join_by_commits(groups: Groups) -> None:
    candidates = _candidates(groups)
    index = Index(candidates, lambda group: group.evidence["commit"])
    links = []
    for group in candidates:
        commits = group.evidence["commit"]
        for other, shared in index.matches(commits, group):
            pairs = len(commits) * len(other.evidence["commit"])
            if shared > 1 or pairs <= _MAX_PAIRS_FOR_ONE_COMMIT:
                links.append((group.folders[0], other.folders[0]))
    for link in links:
        groups.join(*link)


def _join_sub_folders(groups: Groups) -> None:
    for folder in groups.folders.values():
        for parent in _folders_above(folder, groups):
            if _is_sub_folder(folder, parent):
                groups.join_unless_contradicted(parent, folder)
                break


def _join_by_paths(groups: Groups) -> None:
    candidates = _candidates(groups)
    index = Index(candidates, lambda group: group.evidence["distinctive path"])
    links = []
    for group in candidates:
        for other, shared in _path_matches(group, _possible_paths(group, "path"), index):
            fewest = min(len(each.evidence["distinctive path"]) for each in (group, other))
            needed = min(fewest, PLENTY_OF_PATHS) // _PATHS_PER_SHARED_PATH
            if shared >= max(needed, _MIN_SHARED_PATHS):
                links.append((group.folders[0], other.folders[0]))
    for link in links:
        groups.join_unless_contradicted(*link)


def _join_small_groups(groups: Groups) -> None:
    """Join each group that has little evidence to the one project that this points to."""
    candidates = _candidates(groups)
    paths = Index(candidates, _known_paths)
    branches = Index(candidates, lambda group: group.evidence["branch"])
    names = Index(candidates, _clone_names)
    links = []
    for group in filter(_is_small, candidates):
        for matches in (
            _matches_by_few_paths(group, paths),
            branches.matches(filter(is_distinctive_branch, group.evidence["branch"]), group),
            _matches_by_name(group, names),
        ):
            if best := _clear_best(group, matches):
                links.append((group.folders[0], best.folders[0]))
                break
    for link in links:
        groups.join_unless_contradicted(*link)


def _is_small(group: Group) -> bool:
    """Whether a group has too little evidence to show that it is a repository of its own."""
    evidence = group.evidence
    if evidence["remote"] or evidence["first commit"] or evidence["top folder"]:
        return False
    return len(evidence["distinctive path"]) <= 2 * _MIN_SHARED_PATHS


def _matches_by_few_paths(group: Group, index: Index) -> list[tuple[Group, int]]:
    """The groups that know at least half of its files, or the folders that they are in."""
    paths = _possible_paths(group, "path")
    if not group.evidence["elsewhere"]:
        paths |= _possible_paths(group, "mention")
    paths |= _deep_folders(paths)
    for folder in group.folders:
        paths |= _deep_folders(f"{ending}/" for ending in _endings(folder.path))
    # One short path is too easily the same by chance.
    deep_paths = [path for path in paths if path.count("/") >= 2]
    has_deep_match = {other for other, _ in index.matches(deep_paths, group)}
    return [
        (other, shared)
        for other, shared in _path_matches(group, paths, index)
        if 2 * shared >= len(group.evidence["distinctive path"])
        and (shared > 1 or other in has_deep_match)
    ]


def _path_matches(group: Group, paths: set[str], index: Index) -> list[tuple[Group, int]]:
    """A group is a sub-folder only of a repository, and not of a folder that looked into it."""
    own_paths = group.evidence["path"] | group.evidence["mention"]
    same_top = {other for other, _ in index.matches(own_paths | _deep_folders(own_paths), group)}
    return [
        (other, shared)
        for other, shared in index.matches(paths, group)
        if other in same_top or any(map(_is_in_repository, other.folders))
    ]


def _matches_by_name(group: Group, index: Index) -> list[tuple[Group, int]]:
    """A name counts only for folders that show next to nothing else."""
    if group.evidence["commit"] or len(group.evidence["distinctive path"]) > 1:
        return []
    names = set()
    for folder in group.folders:
        ending = "/".join(_checkout_path(folder).lower().split("/")[-2:])
        names |= {ending, folder.name.lower()}
        names.update(f"*{word}*" for word in re.findall("[a-z]+", ending))
    return index.matches(names, group)


def _clone_names(group: Group) -> set[str]:
    """The `owner/name` of its remotes, and the names under which it was cloned several times."""
    names = {remote.partition("/")[2] for remote in group.evidence["remote"]}
    clones: dict[str, set[str]] = {}
    for folder in group.folders:
        clones.setdefault(folder.name.lower(), set()).add(_checkout_path(folder))
    for name, paths in clones.items():
        if len(paths) > 1:
            names.add(name)
        if len(paths) >= _MIN_CLONES_FOR_SIMILAR_NAME:
            names.add(f"*{name}*")
    return names


def _clear_best(group: Group, matches: list[tuple[Group, int]]) -> Group | None:
    """The best match, unless another is as good. Other small groups count only if alone."""
    matches = [match for match in matches if not _is_small(match[0])] or matches
    if not matches:
        return None
    best, count = matches[0]
    if _is_small(best):
        have_commits = group.evidence["commit"] and best.evidence["commit"]
        return None if have_commits and count == 1 else best
    return None if len(matches) > 1 and matches[1][1] == count else best


def _known_paths(group: Group) -> set[str]:
    paths = group.evidence["distinctive path"]
    return paths | _deep_folders(paths)


def _deep_folders(paths: Iterable[str]) -> set[str]:
    """The distinctive folders, at least three deep, that these files are in."""
    folders = {posixpath.dirname(path) for path in paths if path.count("/") >= 3}
    return {f"{folder}/" for folder in folders if is_distinctive_path(folder)}


def _possible_paths(group: Group, kind: str) -> set[str]:
    """A group's paths. If it may be only a sub-folder, also as seen from the folders above."""
    paths = set(group.evidence[kind])
    if group.evidence["remote"] or group.evidence["top folder"]:
        return paths
    for folder in group.folders:
        values = _values(folder, kind)
        for ending in _endings(folder.path):
            paths.update(f"{ending}/{path}" for path in values)
    return paths


def _endings(path: str) -> Iterator[str]:
    """For /work/shop/web, these are `web` and `shop/web`."""
    for _, parent in zip(range(_MAX_SUB_FOLDER_DEPTH), parents_of(path), strict=False):
        yield path.removeprefix(f"{parent}/")


def _candidates(groups: Groups) -> list[Group]:
    """The groups that can be a repository. What was seen from a home folder says nothing of it."""
    return [
        group
        for group in groups.all()
        if any(folder.path and not is_general_folder(folder.path) for folder in group.folders)
    ]


def _folders_above(folder: WorkingFolder, groups: Groups) -> Iterator[WorkingFolder]:
    for path in parents_of(folder.path):
        if parent := groups.folders.get(folder_key(folder.host, path)):
            yield parent


def _is_sub_folder(folder: WorkingFolder, parent: WorkingFolder) -> bool:
    """Whether `parent` is in a repository, and `folder` is not another one inside it."""
    if _values(folder, "top folder") or _THIRD_PARTY.search(folder.path, len(parent.path)):
        return False
    inner_names = folder.path.removeprefix(parent.path).split("/")
    return _is_in_repository(parent) and _values(parent, "cloned").isdisjoint(inner_names)


def _is_in_repository(folder: WorkingFolder) -> bool:
    """Claude Code reports the branch HEAD outside a repository too."""
    return any(
        kind in _GIT_EVIDENCE
        or (kind == "branch" and value != "HEAD")
        or (kind == "path" and value in _MANIFESTS)
        for kind, value in folder.evidence
    )


def _checkout_path(folder: WorkingFolder) -> str:
    return main_folder_of_worktree(folder.path) or folder.path


def _values(folder: WorkingFolder, kind: str) -> set[str]:
    return {value for each, value in folder.evidence if each == kind}
