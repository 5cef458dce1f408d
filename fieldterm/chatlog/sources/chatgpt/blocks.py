"""Turning messages into blocks."""

from dataclasses import dataclass
from typing import Any

from fieldterm.chatlog.model import Block, Family, Kind
from fieldterm.chatlog.sources.chatgpt.assets import Assets
from fieldterm.chatlog.sources.chatgpt.message import CUSTOM_INSTRUCTIONS, THINKING, Message
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_text
from fieldterm.chatlog.sources.shared.json_text import decode_or_keep
from fieldterm.chatlog.tool_text import add_result, call_block

# A tool is looked up by its whole name, and then by the part before its first dot.
_FAMILIES: dict[str, Family] = {
    "python": "computing",
    "python_user_visible": "computing",
    "container": "computing",
    "dalle": "looking",
    "image_gen": "looking",
    "t2uay3k": "looking",
    "browser": "web",
    "web": "web",
    "bio": "notes",
    "canmore": "editing",
    "canmore.comment_textdoc": "notes",
    "file_search": "reading",
    "myfiles_browser": "reading",
    "research_kickoff_tool": "agents",
    "api_tool": "tooling",
}
_SPEAKERS: dict[str, Kind] = {"user": "user", "assistant": "reply"}
_PROBLEM_TEXTS = {
    "interrupted": "The reply was interrupted.",
    "max_tokens": "The reply stopped at its length limit.",
}


@dataclass(slots=True)
class BlockBuilder:
    assets: Assets
    reading: Reading

    def message_blocks(self, message: Message) -> list[Block]:
        """Build the blocks of a message that is not a call or a result. A hidden one has none."""
        is_instructions = message.content_type in CUSTOM_INSTRUCTIONS
        if (message.is_hidden and not is_instructions) or not (message.role or message.content):
            return research_report_blocks([message])
        if message.role not in ("user", "assistant", "system"):
            self.reading.unknown[f"role {message.role or '(none)'}"] += 1
        kind = _SPEAKERS.get(message.role, "context")
        if is_instructions:
            kind = "context"
        elif message.content_type in THINKING:
            kind = "thinking"
        elif message.content_type == "system_error":
            kind = "failure"
        text, images = message.text(), message.images(self.assets)
        if kind == "reply" and message.content_type == "code" and text:
            text = _fenced(text, as_text(message.content.get("language")))
        blocks = [Block(kind, text, images=images)] if text or images else []
        extras = message.attachment_note(), message.unknown_content(self.reading.unknown)
        blocks += [Block("context", extra) for extra in extras if extra]
        # This comes last, so that no address moves if a later export has the finished reply.
        if blocks and kind == "reply" and (problem := message.problem):
            ending = _PROBLEM_TEXTS.get(problem, f"The reply did not finish ({problem}).")
            blocks.append(Block("failure", ending))
        return blocks

    def tool_block(self, messages: list[Message]) -> Block:
        """Build one block from a call and its results, or from results whose call is missing."""
        first = messages[0]
        name = first.recipient if first.is_call else (first.author or "tool")
        family = _FAMILIES.get(name) or _FAMILIES.get(name.partition(".")[0], "other")
        texts = [self._all_text(message) for message in messages]
        arguments = _arguments(texts.pop(0), family) if first.is_call else {}
        block = call_block(name, family, arguments)
        if any(texts):
            add_result(block, "\n\n".join(filter(None, texts)))
        block.images = tuple(image for message in messages for image in message.images(self.assets))
        if block.tool:
            block.tool.failed = any(message.problem for message in messages)
            canvas = as_text(arguments.get("name"))
            if family == "editing" and canvas and not block.tool.failed:
                block.tool.changed = (canvas,)
        return block

    def _all_text(self, message: Message) -> str:
        pieces = message.text(), message.unknown_content(self.reading.unknown)
        return "\n".join(filter(None, pieces))


def research_report_blocks(messages: list[Message]) -> list[Block]:
    reports = dict.fromkeys(message.research_report() for message in messages)
    return [Block("reply", research_report) for research_report in reports if research_report]


def _arguments(text: str, family: Family) -> dict[str, Any]:
    if text.lstrip().startswith("{") and isinstance(decoded := decode_or_keep(text), dict):
        return decoded
    key = "code" if family == "computing" else "input"
    return {key: text} if text else {}


def _fenced(code: str, language: str) -> str:
    fence = "~~~~~~" if "```" in code else "```"
    label = language if language.isalnum() and language != "unknown" else ""
    return f"{fence}{label}\n{code}\n{fence}"
