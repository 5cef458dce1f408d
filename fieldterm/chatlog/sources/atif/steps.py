"""Turning one step into blocks."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from fieldterm.chatlog.json_values import to_json
from fieldterm.chatlog.model import Block, Image, Kind
from fieldterm.chatlog.sources.atif.calls import reports_failure, tool_block
from fieldterm.chatlog.sources.atif.linked_files import LinkedFiles, references_of, results_of
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.tool_text import add_result, call_block

SPEAKERS: dict[str, Kind] = {
    "user": "user",
    "agent": "reply",
    "assistant": "reply",
    "system": "context",
}
ABSENT_SUB_AGENT = "A sub-agent ran here, but its trajectory is absent: "
# Converters copy the user role from logs in which the program also speaks in it.
_INJECTED = re.compile(
    r"<(environment_context|user_instructions|turn_aborted|session_context|system-reminder"
    r"|task-notification|local-command-stdout|local-command-caveat)>(?:(?!</\1>).)*+</\1>",
    re.DOTALL,
)


def speaker_of(step: dict[str, Any]) -> str:
    return as_text(step.get("source")).strip().lower()


@dataclass(slots=True)
class BlockBuilder:
    """Builds the blocks of one trajectory's steps."""

    linked_files: LinkedFiles
    unknown: Counter[str]
    find_child: Callable[[dict[str, Any]], str]
    """Returns the id of the chat that a sub-agent reference leads to, or ""."""
    is_sub_agent: bool

    def blocks(self, step: dict[str, Any]) -> list[Block]:
        if (speaker := speaker_of(step)) not in SPEAKERS:
            self.unknown[f"source {speaker or '(none)'}"] += 1
        blocks = list(self._blocks(step, SPEAKERS.get(speaker, "context")))
        if step.get("is_copied_context") is True:
            # The original of this step is in an earlier file, and is counted there.
            return [Block("context", block.body, images=block.images) for block in blocks]
        return blocks

    def _blocks(self, step: dict[str, Any], kind: Kind) -> Iterator[Block]:
        management = as_dict(as_dict(step.get("extra")).get("context_management"))
        is_compaction = management.get("type") == "compaction"
        results = results_of(step)
        if reasoning := as_text(step.get("reasoning_content")).strip():
            yield Block("thinking", reasoning)
        text, images = self._content(step.get("message"))
        if text.strip() or images:
            if is_compaction:
                kind = "status" if any(result.get("content") for result in results) else "summary"
            elif kind == "user" and (self.is_sub_agent or _INJECTED.fullmatch(text.strip())):
                kind = "context"
            yield Block(kind, text.strip(), images=images)
        calls = [
            (call.get("tool_call_id"), tool_block(call))
            for call in filter(None, map(as_dict, as_list(step.get("tool_calls"))))
        ]
        blocks_after_calls: list[Block] = []
        answered: set[int] = set()
        for result in results:
            call_id = result.get("source_call_id")
            matches = [index for index, (key, _) in enumerate(calls) if key and key == call_id]
            if matches:  # Ids may repeat, and a call may have several results.
                index = next((index for index in matches if index not in answered), matches[-1])
                answered.add(index)
                blocks_after_calls += self._add_result(calls[index][1], result)
            else:
                blocks_after_calls += self._result_without_call(
                    result, "summary" if is_compaction else "context"
                )
        yield from (block for _, block in calls)
        yield from blocks_after_calls

    def _add_result(self, block: Block, result: dict[str, Any]) -> Iterator[Block]:
        """Add a result to its call. Yields a block for each sub-agent that the call cannot link."""
        text, images = self._content(result.get("content"))
        if text:
            add_result(block, text)
        block.images += images
        references = references_of(result)
        if tool := block.tool:
            if reports_failure(result | as_dict(result.get("extra"))) or reports_failure(
                json_object(text)
            ):
                tool.failed = True
                tool.changed = ()
            if references and not tool.child:
                tool.family = "agents"
                tool.child = self.find_child(references[0])
                if tool.child:
                    references = references[1:]
        yield from map(self._sub_agent_block, references)

    def _result_without_call(self, result: dict[str, Any], kind: Kind) -> Iterator[Block]:
        text, images = self._content(result.get("content"))
        if text.strip() or images:
            yield Block(kind, text, images=images)
        yield from map(self._sub_agent_block, references_of(result))

    def _sub_agent_block(self, reference: dict[str, Any]) -> Block:
        keys = "trajectory_path", "trajectory_id", "session_id"
        name = next(filter(None, (as_text(reference.get(key)) for key in keys)), "unnamed")
        if not (child := self.find_child(reference)):
            return Block("status", ABSENT_SUB_AGENT + name)
        block = call_block("sub-agent", "agents", {"name": name})
        if block.tool:
            block.tool.child = child
        return block

    def _content(self, content: object) -> tuple[str, tuple[Image, ...]]:
        texts, images = [], []
        for part in content if isinstance(content, list) else [content]:
            fields = as_dict(part)
            part_type = as_text(fields.get("type"))
            if isinstance(part, str | None) or part_type == "text":
                texts.append(as_text(fields.get("text", part)))
            elif part_type == "image":
                images.append(self.linked_files.image(as_dict(fields.get("source"))))
            elif part_type == "audio":
                texts.append(f"[audio: {as_text(as_dict(fields.get('source')).get('path'))[:200]}]")
            else:
                if isinstance(content, list):
                    self.unknown[f"part {part_type or '(no type)'}"] += 1
                texts.append(to_json(part))
        return "\n".join(filter(None, texts)), tuple(images)
