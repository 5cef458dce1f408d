"""Translates a `ChatFilter` into SQL conditions."""

from functools import partial

from fieldterm.chatlog.host_paths import HOSTS_FOLDER
from fieldterm.chatlog.store.conditions import Condition, all_of, name_conditions, negated
from fieldterm.chatlog.store.queries import ME, ChatFilter

IS_OWN = 'owner = session_user::text COLLATE "default"'
"""No policy binds the administrator, so a statement about a member's own rows must say so.

A role's name has the collation "C", with which no index on `owner` would be used.
"""
_MAX_HASH_LENGTH = 64
_SELECT_WORK = "SELECT DISTINCT chat, chunk, position, time FROM"


def is_in(column: str, values: list[str]) -> Condition:
    return Condition(f"{column} = ANY (%s::text[])", [values])


def chat_condition(chats: ChatFilter) -> Condition:
    """The filter as a condition on the `chats` table."""
    conditions = [
        *name_conditions(chats.sources, partial(_has_name, "source")),
        *name_conditions(chats.projects, partial(_has_name, "project")),
        *name_conditions(chats.people, _was_pushed_by),
        *name_conditions(chats.hosts, _is_from_host),
        *name_conditions(chats.files, lambda path: _in_chat_or_below(_edits_of(path))),
        *name_conditions(chats.branches, _was_on_branch),
        *name_conditions(chats.commits, lambda name: _in_chat_or_below(_commits_named(name))),
    ]
    if chats.ids is not None:
        conditions.append(is_in("chats.id", chats.ids))
    if chats.excluded_ids:
        conditions.append(negated(is_in("chats.id", chats.excluded_ids)))
    if chats.updated_after is not None:
        conditions.append(Condition("chats.updated >= %s", [chats.updated_after]))
    if chats.created_before is not None:
        created = "coalesce(nullif(chats.created, 0), chats.updated)"
        conditions.append(Condition(f"{created} < %s", [chats.created_before]))
    return all_of(conditions)


def work_rows(chats: ChatFilter) -> Condition:
    """A SELECT of where the edits and commits are that the filter names. It must name some."""
    selects = [*map(_edits_of, chats.files.included), *map(_commits_named, chats.commits.included)]
    return Condition(
        " UNION ".join(select.sql for select in selects),
        [value for select in selects for value in select.values],
    )


def _has_name(column: str, name: str) -> Condition:
    """If any chat has exactly this name, only that name matches. Otherwise it is a prefix."""
    is_equal = f"lower(chats.{column}) = lower(%s)"
    return Condition(
        f"CASE WHEN EXISTS (SELECT FROM chats WHERE {is_equal})"
        f" THEN {is_equal} ELSE starts_with(lower(chats.{column}), lower(%s)) END",
        [name, name, name],
    )


def _was_pushed_by(name: str) -> Condition:
    return Condition(f"chats.{IS_OWN}") if name.lower() == ME else _has_name("owner", name)


def _is_from_host(name: str) -> Condition:
    """A pulled chat's path has a folder named HOST or USER@HOST."""
    name = name.lower()
    is_pulled = f"strpos(chats.path, '/{HOSTS_FOLDER}/') > 0"
    if name == "local":
        return Condition(f"NOT {is_pulled}")
    has_text = "strpos(lower(chats.path), %s) > 0"
    return Condition(
        f"{has_text} OR ({is_pulled} AND {has_text})",
        [f"/{HOSTS_FOLDER}/{name}/", f"@{name}/files/"],
    )


def _edits_of(path: str) -> Condition:
    """Selects the edits of a file, given by the last parts of its path, or of a folder or a glob.

    A name is taken for a folder if it ends in a slash, or if no file has it.
    """
    path = path.removeprefix("./")
    ending = "/" + path.removeprefix("/")
    name = path.rpartition("/")[2]
    edits = f"{_SELECT_WORK} edits"
    if "*" in path or "?" in path:
        return Condition(f"{edits} WHERE '/' || full_path LIKE %s", [_as_like(f"*{ending}")])
    folder_column = "full_path" if path.startswith("/") else "path"
    return Condition(
        f"{edits} WHERE name = %s AND %s IN (right('/' || path, %s), right('/' || full_path, %s))"
        f" UNION {edits} WHERE NOT EXISTS (SELECT FROM edits WHERE name = %s)"
        f" AND strpos('/' || {folder_column}, %s) > 0",
        [name, ending, len(ending), len(ending), name, ending.removesuffix("/") + "/"],
    )


def _commits_named(commit_hash: str) -> Condition:
    """Selects the commits with this hash. Either it or the stored one may be the abbreviation."""
    commit_hash = commit_hash.lower()[:_MAX_HASH_LENGTH]
    abbreviations = is_in("hash", [commit_hash[: end + 1] for end in range(len(commit_hash))])
    return Condition(
        f'{_SELECT_WORK} commits WHERE {abbreviations.sql} OR hash COLLATE "C" BETWEEN %s AND %s',
        [*abbreviations.values, commit_hash, f"{commit_hash}g"],  # `g` follows every hex digit.
    )


def _was_on_branch(name: str) -> Condition:
    return Condition(
        "chats.id IN (SELECT chat FROM evidence WHERE kind = 'branch' AND value LIKE %s)",
        [_as_like(name)],
    )


def _in_chat_or_below(work: Condition) -> Condition:
    """What a sub-agent did also counts for the chats above it."""
    return Condition(
        f'chats.id IN (WITH RECURSIVE found(id) AS (SELECT chat COLLATE "C" FROM ({work.sql}) work'
        " UNION SELECT child.parent FROM found JOIN chats child USING (id))"
        " SELECT id FROM found)",
        work.values,
    )


def _as_like(glob: str) -> str:
    """Only `*` and `?` are special in the glob."""
    return glob.translate(str.maketrans({"\\": r"\\", "%": r"\%", "_": r"\_", "*": "%", "?": "_"}))
