"""The tables that llm wrote up to 0.31, where one row is a prompt and its reply."""

from typing import Any

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.llm.tables import Row, Tables, cell_text
from fieldterm.chatlog.sources.llm.tree import CALL_COLUMNS, TreeBuilder
from fieldterm.chatlog.sources.shared.coerce import as_count
from fieldterm.chatlog.sources.shared.json_text import decode_or_keep

_COLUMNS = f"{CALL_COLUMNS} system prompt response reasoning"


def add_responses(ids: list[Any], tree: TreeBuilder, tables: Tables) -> list[str | None]:
    """Add these rows of `responses` to the tree, and return the last node of each."""
    ends: list[str | None] = []
    tip = None
    last_system = ""
    for row_id in ids:
        if not (row := tables.select_one("responses", _COLUMNS, "id", row_id)):
            continue
        key = cell_text(row_id)
        # A result is stored with the next response, the one that was given it.
        unpaired = [
            block for result in _results(tables, row) for block in tree.add_result(key, tip, result)
        ]
        tip = tree.add(f"{key}:results", tip, unpaired, row)
        parts = map(tree.fragment, _linked_ids(tables, "system_fragments", "fragment_id", row))
        system = "\n".join([*parts, cell_text(row["system"])]).strip()
        if system and system != last_system:
            tip = tree.add(f"{key}:system", tip, [Block("context", system)], row)
            last_system = system
        fragments = map(tree.fragment, _linked_ids(tables, "prompt_fragments", "fragment_id", row))
        attached = _linked_ids(tables, "prompt_attachments", "attachment_id", row)
        request_blocks = tree.request_blocks(cell_text(row["prompt"]), list(fragments), attached)
        tip = tree.add(f"{key}:prompt", tip, request_blocks, row)
        tip = tree.add(f"{key}:response", tip, _reply(f"{key}:response", row, tree, tables), row)
        tree.add_usage(tip, row)
        ends.append(tip)
    return ends


def _reply(key: str, row: Row, tree: TreeBuilder, tables: Tables) -> list[Block]:
    texts = (
        Block("thinking", cell_text(row["reasoning"]).strip()),
        Block("reply", cell_text(row["response"]).strip()),
    )
    blocks = [block for block in texts if block.body]
    for call in tables.select_unindexed(
        "tool_calls", "name arguments tool_call_id", "response_id", row["id"]
    ):
        arguments = decode_or_keep(cell_text(call["arguments"]))
        blocks.append(tree.call(key, call | {"arguments": arguments}))
    return blocks


def _results(tables: Tables, row: Row) -> list[Row]:
    columns = "id name output tool_call_id exception"
    results = tables.select_unindexed("tool_results", columns, "response_id", row["id"])
    for result in results:
        ids = _linked_ids(
            tables, "tool_results_attachments", "attachment_id", result, "tool_result_id"
        )
        result |= {
            "output": cell_text(result["output"]),
            "attachments": [{"id": attachment_id} for attachment_id in ids],
        }
    return results


def _linked_ids(
    tables: Tables, table: str, column: str, row: Row, key_column: str = "response_id"
) -> list[Any]:
    """Return the ids that a table of links gives for this row, in their order."""
    links = tables.select(table, f"{column} order", key_column, row["id"])
    return [link[column] for link in sorted(links, key=lambda link: as_count(link["order"]))]
