"""A child's output: how much is kept, how much the parent sees, and whether it fits a schema."""

import re
from typing import Any, NamedTuple

import msgspec

from fieldterm.agent.templates import prompt_from
from fieldterm.agent.tools.definition import JsonObject
from fieldterm.agent.truncation import safe_cut
from fieldterm.chatlog.redaction import Redactor
from fieldterm.errors import FieldtermError

MAX_KEPT_BYTES = 500_000
MAX_KEPT_LINES = 5000
MAX_SHOWN_CHARS = 5000
_FENCED = re.compile(r"```\w*\n(.*)```", re.DOTALL)


class Answer(NamedTuple):
    """How one run of a child has ended."""

    text: str = ""
    problem: str = ""
    has_replied: bool = True
    from_archive: bool = False
    was_stopped: bool = False


def kept_part(text: str, redactor: Redactor) -> str:
    chars_by_bytes = len(text.encode()[:MAX_KEPT_BYTES].decode(errors="ignore"))
    chars_by_lines = len("\n".join(text.split("\n", MAX_KEPT_LINES)[:MAX_KEPT_LINES]))
    return text[: safe_cut(redactor, text, min(chars_by_bytes, chars_by_lines))]


def output_page(text: str, offset: int, redactor: Redactor) -> JsonObject:
    start = safe_cut(redactor, text, offset)
    end = safe_cut(redactor, text, start + MAX_SHOWN_CHARS)
    page = {"output": text[start:end]}
    if end < len(text):
        counts = {"shown": f"{end - start:,}", "total": f"{len(text):,}", "offset": end}
        page["more"] = prompt_from("children.md", "more_output", **counts)
    return page


def check_schema(schema: JsonObject) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise FieldtermError(f"That is not a JSON Schema: {error.message[:300]}") from None


def without_fence(text: str) -> str:
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[1].strip() if fenced else text


def schema_problem(text: str, schema: JsonObject) -> str:
    """Return why the text is not JSON that fits the schema, or "" if it is."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        value: Any = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        return str(error)
    # With no registry of its own, the validator would fetch any URL that a `$ref` names.
    validator = Draft202012Validator(schema, registry=Registry())
    try:
        mismatch = best_match(validator.iter_errors(value))
    except Unresolvable as error:
        raise FieldtermError(f"The schema refers to {error.ref}, which is not in it.") from None
    return f"{mismatch.json_path}: {mismatch.message[:300]}" if mismatch else ""
