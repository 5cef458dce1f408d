"""Combines the conditions that a back end makes from the structs of `queries`."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from fieldterm.chatlog.store.queries import NameFilter


class Condition(Struct):
    """Part of a statement, with the values of its parameters."""

    sql: str
    values: Sequence[Any] = ()


def all_of(conditions: Sequence[Condition]) -> Condition:
    return _join(" AND ", conditions) if conditions else Condition("TRUE")


def negated(condition: Condition) -> Condition:
    return Condition(f"NOT ({condition.sql})", condition.values)


def _join(operator: str, conditions: Sequence[Condition]) -> Condition:
    sql = operator.join(f"({condition.sql})" for condition in conditions)
    return Condition(sql, [value for condition in conditions for value in condition.values])


def name_conditions(names: NameFilter, has_name: Callable[[str], Condition]) -> list[Condition]:
    conditions = [negated(has_name(name)) for name in names.excluded]
    if names.included:
        conditions.append(_join(" OR ", [has_name(name) for name in names.included]))
    return conditions
