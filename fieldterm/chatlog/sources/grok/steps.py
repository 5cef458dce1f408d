"""The thinking and tool calls that come before a reply."""

import re
from typing import Any

from fieldterm.chatlog.model import Block, Family
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import decode_or_keep, text_or_json
from fieldterm.chatlog.sources.shared.web_links import describe_pages
from fieldterm.chatlog.tool_text import add_result, call_block

TOOL_CARD = re.compile(
    r"<xai:tool_usage_card>(?:(?!</?xai:tool_usage_card>).)*+</xai:tool_usage_card>", re.DOTALL
)
_THINKING_TAGS = ("header", "summary", "thinking", "decision")
_FAMILIES: dict[str, Family] = {
    "search": "web",
    "browse": "web",
    "read": "reading",
    "code": "computing",
}


def step_blocks(response: dict[str, Any]) -> list[Block]:
    steps = [as_dict(step) for step in as_list(response.get("steps"))]
    traces = [response, *map(as_dict, as_list(response.get("agent_thinking_traces")))]
    thoughts = (TOOL_CARD.sub("", as_text(each.get("thinking_trace"))).strip() for each in traces)
    blocks = [Block("thinking", thought) for thought in dict.fromkeys(thoughts) if thought]
    whole_trace = "\n".join(block.text for block in blocks)
    # A result may be in a later step than its call.
    results = {
        as_text(result.get("tool_usage_card_id")): result
        for step in steps
        for result in map(as_dict, as_list(step.get("tool_usage_results")))
    }
    has_results = bool(results)
    for step in steps:
        tagged = as_dict(step.get("tagged_text"))
        texts = (as_text(tagged.get(tag)).strip() for tag in _THINKING_TAGS)
        if thought := "\n\n".join(text for text in texts if text not in whole_trace):
            blocks.append(Block("thinking", thought))
        for call_id, name, arguments in _calls(step):
            family = next((f for word, f in _FAMILIES.items() if word in name.lower()), None)
            blocks.append(call_block(name, family or "other", arguments))
            if call_id in results:
                add_result(blocks[-1], _result_text(results[call_id]))
    # The message repeats the hits of its calls, so they are used only if the calls have none.
    if not has_results:
        pages = as_list(response.get("web_search_results")) or [
            page for step in steps for page in as_list(step.get("web_search_results"))
        ]
        if found := describe_pages(pages or response.get("cited_web_search_results")):
            blocks.append(Block("context", f"Search results:\n\n{found}"))
    return blocks


def _calls(step: dict[str, Any]) -> list[tuple[str, str, object]]:
    """Return each call's id, name and arguments, from the markup only if they are not parsed."""
    calls: list[tuple[str, str, object]] = []
    for card in map(as_dict, as_list(step.get("tool_usage_cards"))):
        for name, arguments in as_dict(card.get("tool")).items():
            inner = as_dict(arguments).get("args", arguments)
            calls.append((as_text(card.get("tool_usage_card_id")), name, inner))
    if calls:
        return calls
    for card in TOOL_CARD.findall(as_text(as_dict(step.get("tagged_text")).get("tool_usage_card"))):
        arguments = _element(card, "tool_args").removeprefix("<![CDATA[").removesuffix("]]>")
        name = _element(card, "tool_name") or "unknown"
        calls.append((_element(card, "tool_usage_card_id"), name, decode_or_keep(arguments)))
    return calls


def _element(markup: str, name: str) -> str:
    return markup.partition(f"<xai:{name}>")[2].partition(f"</xai:{name}>")[0].strip()


def _result_text(result: dict[str, Any]) -> str:
    value: object = {key: each for key, each in result.items() if key != "tool_usage_card_id"}
    while isinstance(value, dict) and len(value) == 1:  # Wrappers that only name the type.
        (value,) = value.values()
    return describe_pages(value) or text_or_json(value or None)
