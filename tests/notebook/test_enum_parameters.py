"""Every `enum` in a tool's schema has a `type`, whether a box or the agent declares the tool."""

import enum
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator

from fieldterm.agent.tools.definition import tool
from fieldterm.notebook.kernel.signatures import convert_arguments, function_schema


class Tide(enum.Enum):
    HIGH = "high"
    LOW = "low"


class Knots(enum.IntEnum):
    SLOW = 2
    FAST = 9


@dataclass
class Reading:
    tide: Tide


def box_tool_schema(kind, **default):
    def function(choice: kind): ...

    function.__defaults__ = tuple(default.values())
    return function_schema(function)["properties"]["choice"]


def agent_tool_schema(kind, **default):
    async def function(use, choice: kind): ...

    function.__defaults__ = tuple(default.values())
    return tool(function, "tests").schema["properties"]["choice"]


def enums_in(schema):
    if isinstance(schema, dict):
        if "enum" in schema:
            yield schema
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from enums_in(part)


@pytest.mark.parametrize("declare", [box_tool_schema, agent_tool_schema])
@pytest.mark.parametrize(
    ("kind", "types", "good", "bad"),
    [
        (Literal["high", "low"], {"string"}, "low", "mid"),
        (Literal[1, 2], {"integer"}, 2, 3),
        (Literal["auto", 1], {"string", "integer"}, 1, "1"),
        (Literal["high", None], {"string", "null"}, None, "low"),
        (Tide, {"string"}, "high", "HIGH"),
        (Knots, {"integer"}, 9, 3),
        (Tide | None, {"string"}, "low", "mid"),
        (list[Annotated[Tide, "which"]], {"string"}, ["low"], ["mid"]),
        (Reading, {"string"}, {"tide": "low"}, {"tide": "mid"}),
    ],
)
def test_an_enum_has_the_type_of_its_values(declare, kind, types, good, bad):
    schema = declare(kind)
    assert {found.get("type") for found in enums_in(schema)} == types
    validator = Draft202012Validator({"properties": {"choice": schema}})
    assert validator.is_valid({"choice": good}) and not validator.is_valid({"choice": bad})


@pytest.mark.parametrize("kind", [Literal["high", "low"] | None, Literal["high", "low", None]])
def test_an_optional_enum_of_the_agent_leaves_out_null(kind):
    assert agent_tool_schema(kind, default=None) == {"type": "string", "enum": ["high", "low"]}


def test_a_box_tool_receives_enum_members_not_their_values():
    class Size(enum.Enum):
        SMALL = (1, 2)

    def function(tide: Literal[Tide.LOW], size: Size, exact: Literal[1, True]): ...

    properties = function_schema(function)["properties"]
    assert properties["tide"] == {"type": "string", "enum": ["low"]}
    assert properties["size"] == {"type": "array", "enum": [[1, 2]]}
    given = convert_arguments(function, {"tide": "low", "size": [1, 2], "exact": True})
    assert given["tide"] is Tide.LOW and given["size"] is Size.SMALL and given["exact"] is True
