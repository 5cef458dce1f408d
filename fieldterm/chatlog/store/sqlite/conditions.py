"""Translates the structs of `queries` into SQL conditions and FTS5 expressions."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import get_args

from fieldterm.chatlog.host_paths import HOSTS_FOLDER
from fieldterm.chatlog.model import Kind
from fieldterm.chatlog.store.columns import json_text
from fieldterm.chatlog.store.conditions import Condition, all_of, name_conditions, negated
from fieldterm.chatlog.store.index_entries import searchable, tag
from fieldterm.chatlog.store.queries import ME, ChatFilter, Term, TextQuery

TOKENIZER = "unicode61 remove_diacritics 2"
"""How FTS5 splits both the indexed text and the terms of an expression into words."""
_FOLDER_OF_CHAT = "project_chats JOIN project_folders USING (folder)"
PROJECT = f"coalesce((SELECT project FROM {_FOLDER_OF_CHAT} WHERE chat = chats.id), chats.project)"
"""A chat's project. Until its folder is placed in one, that is the name that its reader gave."""
_MAX_HASH_LENGTH = 64
_SELECT_WORK = "SELECT DISTINCT chat, chunk, position, time FROM"


def is_in(column: str, values: Sequence[str]) -> Condition:
    """The values are passed as JSON, because a statement can have only so many parameters."""
    return Condition(f"{column} IN (SELECT value FROM json_each(?))", [json_text(values)])


def chat_condition(chats: ChatFilter) -> Condition:
    """The filter as a condition on the `chats` table."""
    conditions = [
        *name_conditions(chats.sources, partial(_has_name, "source")),
        *name_conditions(chats.projects, _is_in_project),
        *name_conditions(chats.hosts, _is_from_host),
        *name_conditions(chats.people, lambda name: Condition("?", [name.lower() == ME])),
        *name_conditions(chats.files, lambda path: _in_chat_or_below(_edits_of(path))),
        *name_conditions(chats.branches, _was_on_branch),
        *name_conditions(chats.commits, lambda name: _in_chat_or_below(_commits_named(name))),
    ]
    if chats.ids is not None:
        conditions.append(is_in("chats.id", chats.ids))
    if chats.excluded_ids:
        conditions.append(negated(is_in("chats.id", chats.excluded_ids)))
    if chats.updated_after is not None:
        conditions.append(Condition("updated >= ?", [chats.updated_after]))
    if chats.created_before is not None:
        conditions.append(
            Condition("coalesce(nullif(created, 0), updated) < ?", [chats.created_before])
        )
    return all_of(conditions)


def work_rows(chats: ChatFilter) -> Condition:
    """A SELECT of where the edits and commits are that the filter names. It must name some."""
    selects = [*map(_edits_of, chats.files.included), *map(_commits_named, chats.commits.included)]
    return Condition(
        " UNION ".join(select.sql for select in selects),
        [value for select in selects for value in select.values],
    )


def match_expression(query: TextQuery) -> str:
    """The query as an FTS5 expression. Every term is quoted, so typed text is never syntax."""
    groups = [[phrase(term) for term in terms] for terms in query.term_groups]
    groups += [_quoted_tags(tags) for tags in query.tag_groups]
    if not groups:  # FTS5 has no way to say "everything", but every block has a kind.
        groups = [_quoted_tags(tag("kind", kind) for kind in get_args(Kind))]
    required = " AND ".join(f"({' OR '.join(group)})" for group in groups)
    excluded = [phrase(term) for term in query.excluded_terms] + _quoted_tags(query.excluded_tags)
    if excluded:
        return f"({required}) NOT ({' OR '.join(excluded)})"
    return required


def phrase(term: Term) -> str:
    """One term as an FTS5 expression."""
    escaped = searchable(term.text).replace('"', '""')
    return f'"{escaped}"*' if term.prefix else f'"{escaped}"'


def _quoted_tags(tags: Iterable[str]) -> list[str]:
    return [f'"{name}"' for name in tags]


def _has_name(column: str, name: str) -> Condition:
    """If any chat has exactly this name, only that name matches. Otherwise it is a prefix."""
    return Condition(
        f"CASE WHEN EXISTS (SELECT 1 FROM chats WHERE {column} = ? COLLATE NOCASE)"
        f" THEN {column} = ? COLLATE NOCASE ELSE instr(lower({column}), lower(?)) = 1 END",
        [name, name, name],
    )


def _is_in_project(name: str) -> Condition:
    """A project's present name wins over an earlier one, and a whole name over a prefix."""

    def chats_in(folders: str) -> str:
        # Folders are few and chats are many, so the folders are tested first, and only once.
        return f"SELECT chat FROM project_chats WHERE folder IN (SELECT folder FROM {folders})"

    def any_of(chat_ids: str) -> str:
        # A chat that was just removed is listed in its folder until the projects are updated.
        return f"EXISTS ({chat_ids} AND EXISTS (SELECT 1 FROM chats WHERE id = chat))"

    equals = "= ? COLLATE NOCASE"
    is_prefix = "instr(lower({}), lower(?)) = 1"
    named_now = chats_in(f"project_folders WHERE project {equals}")
    named_ever = chats_in(f"project_folders, json_each(names) WHERE value {equals}")
    with_prefix = chats_in(f"project_folders, json_each(names) WHERE {is_prefix.format('value')}")
    # The first test is cheap, and spares most chats the join of the second.
    named_by_reader = f"chats.project {equals} AND {PROJECT} {equals}"

    any_has_name = f"{any_of(named_now)} OR EXISTS (SELECT 1 FROM chats WHERE {named_by_reader})"
    is_known = (
        f"{any_of(named_now)} OR {any_of(named_ever)}"
        f" OR EXISTS (SELECT 1 FROM chats WHERE project {equals})"
    )
    has_prefix = f"{is_prefix.format('chats.project')} OR chats.id IN ({with_prefix})"
    has_name = f"chats.id IN ({named_now}) OR ({named_by_reader})"
    had_name = f"chats.project {equals} OR chats.id IN ({named_ever})"
    sql = (
        f"CASE WHEN NOT ({is_known}) THEN {_lazily(has_prefix)}"
        f" WHEN {any_has_name} THEN {_lazily(has_name)} ELSE {_lazily(had_name)} END"
    )
    return Condition(sql, [name] * sql.count("?"))


def _lazily(condition: str) -> str:
    """After THEN, SQLite evaluates both sides of each AND and OR. After WHEN, it stops early."""
    return f"CASE WHEN {condition} THEN TRUE ELSE FALSE END"


def _is_from_host(name: str) -> Condition:
    """A pulled chat's path has a folder named HOST or USER@HOST."""
    name = name.lower()
    is_pulled = f"instr(path, '/{HOSTS_FOLDER}/')"
    if name == "local":
        return Condition(f"NOT {is_pulled}")
    return Condition(
        f"instr(lower(path), ?) OR ({is_pulled} AND instr(lower(path), ?))",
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
        return Condition(f"{edits} WHERE '/' || full_path GLOB ?", [f"*{_as_glob(ending)}"])
    # Only the first half can use an index, so the second is skipped if a file has the name.
    folder_column = "full_path" if path.startswith("/") else "path"
    return Condition(
        f"{edits} WHERE name = ? AND ? IN (substr('/' || path, ?), substr('/' || full_path, ?))"
        f" UNION {edits} WHERE NOT EXISTS (SELECT 1 FROM edits WHERE name = ?)"
        f" AND instr('/' || {folder_column}, ?)",
        [name, ending, -len(ending), -len(ending), name, ending.removesuffix("/") + "/"],
    )


def _commits_named(commit_hash: str) -> Condition:
    """Selects the commits with this hash. Either it or the stored one may be the abbreviation."""
    commit_hash = commit_hash.lower()[:_MAX_HASH_LENGTH]
    abbreviations = is_in("hash", [commit_hash[: end + 1] for end in range(len(commit_hash))])
    return Condition(
        f"{_SELECT_WORK} commits WHERE {abbreviations.sql} OR hash BETWEEN ? AND ?",
        [*abbreviations.values, commit_hash, f"{commit_hash}g"],  # `g` follows every hex digit.
    )


def _was_on_branch(name: str) -> Condition:
    return Condition(
        "chats.id IN (SELECT chat FROM evidence WHERE kind = 'branch' AND value GLOB ?)",
        [_as_glob(name)],
    )


def _in_chat_or_below(work: Condition) -> Condition:
    """What a sub-agent did also counts for the chats above it."""
    return Condition(
        f"chats.id IN (WITH RECURSIVE found(id) AS (SELECT chat FROM ({work.sql})"
        " UNION SELECT child.parent FROM found CROSS JOIN chats child USING (id))"
        " SELECT id FROM found)",
        work.values,
    )


def _as_glob(pattern: str) -> str:
    """Only `*` and `?` are special, because paths such as `pages/[id].tsx` are common."""
    return pattern.replace("[", "[[]")
