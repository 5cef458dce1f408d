"""A real engine, over its socket. Code is always a constant, and the model is on loopback."""

import json
from contextlib import closing, contextmanager
from typing import get_args

from msgspec import inspect

from fieldterm.agent.providers.models import Model
from fieldterm.agent.types import COMMANDS
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client, connect_to_socket
from fieldterm.engine.shutdown import stop_engine
from fieldterm.notebook.locations import socket_path
from tests.agent.provider_server import ModelReply, Provider
from tests.fuzz.mutation import FLOATS, NUMBERS, TEXTS, spoil_bytes, spoil_text
from tests.fuzz.texts import LENS, library_of_specimens

REQUESTS = [inspect.type_info(kind) for kind in get_args(p.AnyRequest) if kind is not p.Quit]
BOXES = ("a", "b", "c", "")
# Only these may be spoiled. Any other text might be run, or be a path, so it is a constant.
LIKELY = {
    **dict.fromkeys(("box", "name", "parent", "parents", "child", "job", "who"), BOXES),
    **dict.fromkeys(("attempt", "attempts", "stage", "study", "rule", "review"), ("s.a.1",)),
    **dict.fromkeys(("query", "question", "brief", "withheld", "secrets", "reading"), ("toast",)),
    "chat": ("bakery", "bakery#story", "series:**"),
    "range": ("t-1.b0..t-3.b1",),
    "markdown": (LENS,),
    "text": ("Hello", "/continue bakery t-1.b0", *(f"{c} {n}" for c in COMMANDS for n in "1 ")),
}
CONSTANTS = ("", "1", "'é'", "[]", "(")
SCHEMA_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list[str]}


class Requests:
    def __init__(self, tools, model):
        self._tools, self._model = tools, model

    def value(self, random, kind, name=""):
        match kind:
            case inspect.StructType() if kind.cls is Model:
                return self._model
            case inspect.StructType() if kind.cls is p.CallTool:
                return {"op": kind.tag, "yes": True, **self._call(random)}
            case inspect.StructType():
                fields = [f for f in kind.fields if f.required or random.random() < 0.5]
                made = {f.encode_name: self.value(random, f.type, f.name) for f in fields}
                return made | ({kind.tag_field: kind.tag} if kind.tag else {})
            case inspect.UnionType():
                return self.value(random, random.choice(kind.types), name)
            case inspect.ListType():
                return [
                    self.value(random, kind.item_type, name) for _ in range(random.randrange(3))
                ]
            case inspect.LiteralType():
                return random.choice(kind.values)
            case inspect.StrType() if name in LIKELY:
                text = random.choice(LIKELY[name])
                return random.choice((text, text, spoil_text(random, text), random.choice(TEXTS)))
            case inspect.StrType():
                return random.choice(CONSTANTS)
            case inspect.IntType() | inspect.FloatType():
                odd = NUMBERS + FLOATS * isinstance(kind, inspect.FloatType)
                return random.choice(random.choice((odd, (1, 30))))
            case inspect.BoolType():
                return random.random() < 0.5
        return {} if isinstance(kind, inspect.DictType) else None

    def _call(self, random):
        tool, arguments = random.choice(self._tools), {}
        for name, schema in tool.schema.get("properties", {}).items():
            if name in tool.schema.get("required", ()) or random.random() < 0.5:
                stated = SCHEMA_TYPES.get(str(schema.get("type")), str)
                kind = random.choice([stated] * 20 + [*SCHEMA_TYPES.values()])
                arguments[name] = self.value(random, inspect.type_info(kind), name)
        return {"tool": tool.name, "arguments": arguments}

    def line(self, random):
        if random.random() < 0.1:  # A request that only reads, since the spoiling is blind.
            line = b'{"id": 1, "request": {"op": "read_output", "box": "a", "after": 0}}'
            return spoil_bytes(random, line).replace(b"\n", b"")
        kinds = random.choice((REQUESTS, REQUESTS, [inspect.type_info(p.CallTool)]))
        request = self.value(random, random.choice(kinds))
        if request["op"] == "say":
            request["leave"] = request.get("leave", {}) | {"attended": False}
        return json.dumps({"id": random.choice(NUMBERS[:9]), "request": request}).encode()


def ask(lines, line):
    lines.write(line + b"\n")
    lines.flush()
    while (message := json.loads(lines.readline()))["type"] != "answer":
        continue
    return message


@contextmanager
def engine(folder):
    document, provider = folder / "document", Provider()
    provider.otherwise = lambda body: ModelReply("Noted.")
    log = socket_path(document).with_suffix(".log")
    hello = {
        "id": 0,
        "request": {"op": "hello", "version": p.VERSION, "who": "fuzz", "watch": True},
    }

    def attempt(random):
        line, logged = requests.line(random), log.stat().st_size
        with (
            closing(connect_to_socket(document)) as connection,
            connection.makefile("rwb") as lines,
        ):
            connection.settimeout(60)
            assert "result" in ask(lines, json.dumps(hello).encode())
            if random.random() < 0.2:  # Or most requests would name no box.
                new = {"op": "new_box", "name": random.choice(BOXES), "code": "1"}
                ask(lines, json.dumps({"id": 0, "request": new}).encode())
            try:
                answer = ask(lines, line)
            except BaseException as error:
                error.add_note(repr(line[:600]))
                raise
        complaint = log.read_bytes()[logged:].decode()
        assert "Traceback" not in complaint, f"{line[:600]}\n{complaint[-1500:]}"
        assert len(answer.get("error", "")) < 2 * len(line) + 10_000, line[:600]

    try:
        with library_of_specimens(folder), Client.connect(document, "fuzz") as client:
            model = {"name": "openai/elm", "api_base": provider.base("openai"), "key": "unused"}
            requests = Requests(client.call(p.ListTools()), model)
            client.call(p.TryModel(Model(**model)))  # The library is slow to load.
            yield attempt
    finally:
        stop_engine(document)
        provider.stop()
