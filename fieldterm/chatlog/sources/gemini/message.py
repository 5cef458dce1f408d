"""One message, in the same shape whether it came from a line, a snapshot or a patch."""

import re
from dataclasses import dataclass, field
from typing import Any

from fieldterm.chatlog.json_values import to_json
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, parse_time

SOURCE = "gemini"
_INJECTED = ("<session_context>", "<hook_context>")
_APPENDED = re.compile(r"^(?:<hook_context>|--- Content from referenced files ---)", re.MULTILINE)
_MASKED = "<tool_output_masked>"

Json = dict[str, Any]


@dataclass(slots=True)
class Message:
    id: str
    type: str
    time: float
    model: str
    tokens: Json
    parts: list[Json]
    displayed_text: str
    """The request as it was typed, if that differs from what was sent."""
    thoughts: list[str]
    tool_calls: list[Json] = field(default_factory=list)
    is_summary: bool = False

    @classmethod
    def from_record(cls, record: Json) -> "Message":
        calls = [as_dict(call) for call in as_list(record.get("toolCalls"))]
        for call in calls:
            if call.get("result"):
                # The display is often far larger than the result. Only an edit's diff is kept.
                call["fileDiff"] = as_dict(call.pop("resultDisplay", None)).get("fileDiff")
        return cls(
            id=as_text(record.get("id")),
            type=as_text(record.get("type")),
            time=parse_time(record.get("timestamp")),
            model=as_text(record.get("model")),
            tokens=as_dict(record.get("tokens")),
            parts=parts_of(record.get("content")),
            displayed_text=_text_of(parts_of(record.get("displayContent")), "\n"),
            thoughts=[text for item in as_list(record.get("thoughts")) if (text := _thought(item))],
            tool_calls=[call for call in calls if call],
        )

    @property
    def text(self) -> str:
        return _text_of(self.parts, "" if self.type == "gemini" else "\n")

    @property
    def thinking(self) -> str:
        """The thoughts, or else the parts in which a snapshot repeats them."""
        in_parts = [as_text(part.get("text")) for part in self.parts if part.get("thought")]
        return "\n\n".join(self.thoughts or in_parts).strip()

    @property
    def calls(self) -> list[Json]:
        return self.tool_calls or parts_under(self.parts, "functionCall")

    @property
    def looks_like_summary(self) -> bool:
        text = self.text
        starts_like_one = text.startswith(("<state_snapshot>", "<scratchpad>"))
        return self.type == "user" and starts_like_one and "</state_snapshot>" in text

    @property
    def may_be_omitted(self) -> bool:
        """Whether a snapshot may leave this message out without meaning that it was undone."""
        if self.type == "user":
            return self.is_summary or self.text.startswith(("/", "?"))
        return self.type != "gemini" or not (self.text or self.calls)

    @property
    def content_key(self) -> tuple[str, ...]:
        """A key that a message shares with its copy under a new id, even with output masked."""
        if words := "".join(self.text.split()):
            return self.type, words
        tools = self.calls or parts_under(self.parts, "functionResponse")
        return self.type, "", *(as_text(tool.get("name")) for tool in tools)

    def typed_and_injected(self) -> tuple[str, str]:
        """Return what the person typed, and what the CLI added before and after it."""
        texts = [text for part in self.parts if (text := as_text(part.get("text")).strip())]
        prepended = [text for text in texts if text.startswith(_INJECTED)]
        sent = "\n".join(text for text in texts if not text.startswith(_INJECTED))
        if self.displayed_text:
            typed, appended = self.displayed_text, sent.removeprefix(self.displayed_text)
        elif match := _APPENDED.search(sent):
            typed, appended = sent[: match.start()], sent[match.start() :]
        else:
            typed, appended = sent, ""
        return typed.strip(), "\n".join([*prepended, appended.strip()]).strip()

    def fill_from(self, copy: "Message") -> None:
        """Fill in what this message lacks from a snapshot's copy, whose output may be masked."""
        self.tokens = copy.tokens or self.tokens
        self.model = self.model or copy.model
        if not (self.text or self.calls or parts_under(self.parts, "functionResponse")):
            self.parts = copy.parts
        if not self.calls:
            self.tool_calls = copy.calls
        calls_by_id = {as_text(call.get("id")): call for call in self.tool_calls}
        for call in copy.tool_calls:
            existing = calls_by_id.get(as_text(call.get("id")))
            if existing is None:
                self.tool_calls.append(call)
            elif not existing.get("result"):
                existing.update(call)

    def patch(self, edit: Json) -> None:
        """Apply an edit, except where it would replace text with a notice that it was masked."""
        if "content" in edit and _MASKED not in to_json(edit["content"]):
            self.parts = parts_of(edit["content"])
        results = {
            as_text(call.get("id")): call for call in map(as_dict, as_list(edit.get("toolCalls")))
        }
        for call in self.tool_calls:
            result = results.get(as_text(call.get("id")), {}).get("result")
            if result and not (call.get("result") and _MASKED in to_json(result)):
                call["result"] = result


def parts_of(content: object) -> list[Json]:
    """Return content as a list of parts, whichever form it was written in."""
    items = content if isinstance(content, list) else [content]
    return [{"text": item} if isinstance(item, str) else as_dict(item) for item in items if item]


def parts_under(parts: list[Json], key: str) -> list[Json]:
    """Return the object under this key, such as `functionCall`, from each part that has one."""
    return [found for part in parts if (found := as_dict(part.get(key)))]


def _text_of(parts: list[Json], separator: str) -> str:
    texts = (as_text(part.get("text")) for part in parts if not part.get("thought"))
    return separator.join(filter(None, texts)).strip()


def _thought(item: object) -> str:
    subject, detail = (as_text(as_dict(item).get(key)) for key in ("subject", "description"))
    return f"**{subject}**\n{detail}".strip() if subject else detail.strip() or as_text(item)
