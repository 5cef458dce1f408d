"""The tables that llm wrote up to 0.31, where one row is a prompt and its reply."""

from typing import Any

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.llm.tables import Row, Tables, cell_text
from fieldterm.chatlog.sources.llm.tree import CALL_COLUMNS, Tree
from fieldterm.chatlog.sources.shared.coerce import as_count
from fieldterm.chatlog.sources.shared.json_text import decode_or_keep

_COLUMNS = f"{CALL_COLUMNS} system prompt response reasoning"


def add_responses(ids: list[Any], tree: Tree, tables: Tables) -> list[str | None]:
    """Returns the node in which each response ends."""
    ends: list[str | None] = []
    tip, standing = None, ""
    for row_id in ids:
        if not (row := tables.one("responses", _COLUMNS, "id", row_id)):
            continue
        key = cell_text(row_id)
        # A result is stored with the next response, the one that was given it.
        unpaired = [
            block for result in _results(tables, row) for block in tree.answer(key, tip, result)
        ]
        tip = tree.add(f"{key}:results", tip, unpaired, row)
        parts = map(tree.fragment, _linked(tables, "system_fragments", "fragment_id", row))
        system = "\n".join([*parts, cell_text(row["system"])]).strip()
        if system and system != standing:
            tip, standing = tree.add(f"{key}:system", tip, [Block("context", system)], row), system
        fragments = map(tree.fragment, _linked(tables, "prompt_fragments", "fragment_id", row))
        attached = _linked(tables, "prompt_attachments", "attachment_id", row)
        request = tree.request(cell_text(row["prompt"]), list(fragments), attached)
        tip = tree.add(f"{key}:prompt", tip, request, row)
        tip = tree.add(f"{key}:response", tip, _reply(f"{key}:response", row, tree, tables), row)
        tree.charge(tip, row)
        ends.append(tip)
    return ends


def _reply(key: str, row: Row, tree: Tree, tables: Tables) -> list[Block]:
    said = (
        Block("thinking", cell_text(row["reasoning"]).strip()),
        Block("reply", cell_text(row["response"]).strip()),
    )
    blocks = [block for block in said if block.body]
    for call in tables.grouped(
        "tool_calls", "name arguments tool_call_id", "response_id", row["id"]
    ):
        arguments = decode_or_keep(cell_text(call["arguments"]))
        blocks.append(tree.call(key, call | {"arguments": arguments}))
    return blocks


def _results(tables: Tables, row: Row) -> list[Row]:
    columns = "id name output tool_call_id exception"
    results = tables.grouped("tool_results", columns, "response_id", row["id"])
    for result in results:
        ids = _linked(tables, "tool_results_attachments", "attachment_id", result, "tool_result_id")
        result |= {"output": cell_text(result["output"]), "attachments": [{"id": i} for i in ids]}
    return results


def _linked(
    tables: Tables, table: str, column: str, row: Row, by: str = "response_id"
) -> list[Any]:
    links = tables.select(table, f"{column} order", by, row["id"])
    return [link[column] for link in sorted(links, key=lambda link: as_count(link["order"]))]
