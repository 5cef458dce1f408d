"""What programs written against a release rely on. It may grow, but nothing in it may change.

public_surface.txt has one released fact on each line. After a release, add the new facts with
`./run-tests tests/test_public_surface.py --add-to-public-surface`. Never remove or edit a line.
"""

import argparse
import dataclasses
import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from fieldterm.chatlog.tool_text import RESULT_MARK
from tests.claude_logs import ClaudeLog

RELEASED = Path(__file__).with_name("public_surface.txt")
PYTHON_NAMES = {
    "fieldterm.chatlog.addresses": "chat_id short_id",
    "fieldterm.chatlog.model": "Block Call ChatInfo Image Node Tool Usage",
    "fieldterm.chatlog.sources.places": "Place",
    "fieldterm.chatlog.sources.reader": (
        "CannotResumeError FoundLens Part Reader Reading SourceError"
    ),
    "fieldterm.chatlog.tool_text": "add_result call_block",
}
REPORTS = [
    "index", "list", "tree tides", "outline tides", "read tides", "search water", "stats",
    "stats tides", "lens draft tides story", "lens list", "lens read tides story", "recall water",
    "label tides --star", "doctor", "box new A", "box run A", "box list", "box history",
    "box output A", "study list", "ask /context", "engine stop",
]  # fmt: skip


@pytest.fixture
def check(request):
    def check(topic, facts):
        current = {f"{topic} {fact}" for fact in facts}
        lines = set(RELEASED.read_text().splitlines())
        if request.config.getoption("--add-to-public-surface"):
            lines |= current
            RELEASED.write_text("".join(f"{line}\n" for line in sorted(lines)))
        released = {line for line in lines if line.startswith(f"{topic} ")}
        assert released
        assert sorted(released - current) == []

    return check


def test_commands_and_flags(check):
    from fieldterm.cli.shared.parsers import COMMANDS, parser_for

    def facts(name, parser):
        yield name
        positions = 0
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for inner, subparser in action.choices.items():
                    yield from facts(f"{name} {inner}", subparser)
                continue
            positions += not action.option_strings
            for flag in action.option_strings or [f"argument {positions}"]:
                yield f"{name} {flag} nargs={action.nargs}"
                if action.nargs == "?" and not action.option_strings:  # It can still be given.
                    yield f"{name} {flag} nargs=None"
                yield from (f"{name} {flag} {choice}" for choice in action.choices or ())

    check("command", (f for name in ["ui", *COMMANDS] for f in facts(name, parser_for(name))))


def test_settings(check):
    from fieldterm.settings import Settings

    check("setting", type_facts("file", msgspec.inspect.type_info(Settings)))


def test_key_ids(check):
    from fieldterm.screens.keys import all_bindings

    check("key", all_bindings())


def test_messages_and_log_lines(check):
    from fieldterm.chatlog.sources.own import records
    from fieldterm.engine import protocol
    from fieldterm.voice import messages

    def subclasses(base):
        for child in base.__subclasses__():
            if not child.__subclasses__():
                yield child
            yield from subclasses(child)

    facts = []
    for name, kinds in [
        ("request", get_args(protocol.AnyRequest)),
        ("event", [*get_args(protocol.Event), protocol.Answer]),
        ("log", subclasses(records.Line)),
        ("voice", subclasses(messages.Start.__base__)),
    ]:
        for kind in kinds:
            facts += type_facts(name, msgspec.inspect.type_info(kind))
    for request in get_args(protocol.AnyRequest):
        result = msgspec.inspect.type_info(request.result_type())
        facts += type_facts(f"result:{request.__struct_config__.tag}", result)
    check("wire", facts)


def type_facts(path, info, within=()):
    """Tags, keys and literal values, as they are encoded. Class names play no part."""
    if isinstance(info, msgspec.inspect.StructType):
        if info.cls in within:
            return
        if info.tag:
            path = f"{path}[{info.tag_field}={info.tag}]"
        yield path
        for place, field in enumerate(info.fields):
            key = place if info.array_like else field.encode_name
            yield from type_facts(f"{path}.{key}", field.type, (*within, info.cls))
        return
    yield path
    if isinstance(info, msgspec.inspect.LiteralType):
        yield from (f"{path}={value}" for value in info.values)
    inner = [*getattr(info, "types", ()), *getattr(info, "item_types", ())]
    inner += [getattr(info, name, None) for name in ("type", "item_type", "value_type")]
    for part in filter(None, inner):
        yield from type_facts(path, part, within)


def test_python_names(check):
    facts = []
    for module, names in PYTHON_NAMES.items():
        for name in names.split():
            value = getattr(import_module(module), name)
            members = getattr(value, "__struct_fields__", None) or getattr(value, "_fields", None)
            if dataclasses.is_dataclass(value):
                members = [field.name for field in dataclasses.fields(value)]
            elif inspect.isfunction(value):
                members = inspect.signature(value).parameters
            by_keyword = name == "ChatInfo"
            facts.append(f"{module}.{name}")
            for place, member in enumerate(members or ()):
                facts.append(f"{module}.{name}({member}{'' if by_keyword else f' at {place}'})")
            facts += [f"{module}.{name}.{member}" for member in vars(value) if member[0] != "_"]
    check("python", facts)


def key_paths(path, value):
    yield path
    if isinstance(value, dict):
        for key, item in value.items():
            yield from key_paths(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from key_paths(f"{path}[]", item)


def test_json_keys(check, home, run, document):
    log = ClaudeLog()
    log.user("When is high water?")
    log.result(log.call("Bash", command="tides"), "12:04")
    log.reply("High water is at noon.", usage=(10, 5))
    log.write(home)
    facts = []
    for report in REPORTS:
        words = report.split()
        if words[0] in ("box", "study", "ask", "engine"):
            words += ["--doc", document]
        facts += key_paths(f"{report}: ", run(*words, "--json").json)
    facts += key_paths("export: ", run("export", "tides", "--format", "json").json)
    check("json", (fact.strip() for fact in facts))


def test_tools(check, run, document, tmp_path):
    """As the agent finds them, without the descriptions, which may be reworded."""

    def describe(names):
        steps = [{"tool": "describe_tools", "arguments": {"names": [name]}} for name in names]
        (script := tmp_path / "script.json").write_text(json.dumps([*steps, {"final": "Done."}]))
        chat = run("ask", "Go", "--doc", document, "--script", script, "--json").json["chat"]
        blocks = [b for node in run("tree", chat, "--json").json["nodes"] for b in node["blocks"]]
        results = [b["text"].partition(RESULT_MARK)[2] for b in blocks if b["kind"] == "tool"]
        return results[-len(names) :]

    (refusal,) = describe(["nothing"])
    names = re.findall(r"\w[\w.]*\w", refusal.partition("There are:")[2])
    results = [
        result for at in range(0, len(names), 20) for result in describe(names[at : at + 20])
    ]
    facts = []
    for result in results:
        (tool,) = json.loads(result.removeprefix("tools: "))
        name, schema = tool["name"], tool["parameters"]
        facts += [f"{name} in {tool['namespace']}", f"{name} needs {schema['required']}"]
        facts.append(f"{name} has effects {tool['effects']}")
        for place, (key, shape) in enumerate(schema["properties"].items()):
            facts.append(f"{name}({key} at {place})")
            if "enum" in shape:
                facts += [f"{name}({key}={value})" for value in shape["enum"]]
            else:
                facts.append(f"{name}({key}: {shape.get('type', 'any')})")
    check("tool", facts)
