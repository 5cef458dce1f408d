"""One message, in the same shape whether a line, a snapshot or a patch stated it."""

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
    shown: str
    """The request as it was typed, where that differs from what was sent."""
    thoughts: list[str]
    tool_calls: list[Json] = field(default_factory=list)
    is_summary: bool = False

    @classmethod
    def of(cls, record: Json) -> "Message":
        calls = [as_dict(call) for call in as_list(record.get("toolCalls"))]
        for call in calls:
            if call.get("result"):
                call.pop("resultDisplay", None)  # Often far larger than the result.
        return cls(
            id=as_text(record.get("id")),
            type=as_text(record.get("type")),
            time=parse_time(record.get("timestamp")),
            model=as_text(record.get("model")),
            tokens=as_dict(record.get("tokens")),
            parts=parts_of(record.get("content")),
            shown=_text_of(parts_of(record.get("displayContent")), "\n"),
            thoughts=[text for item in as_list(record.get("thoughts")) if (text := _thought(item))],
            tool_calls=[call for call in calls if call],
        )

    @property
    def text(self) -> str:
        return _text_of(self.parts, "" if self.type == "gemini" else "\n")

    @property
    def thinking(self) -> str:
        """A snapshot repeats `thoughts` as parts."""
        in_parts = [as_text(part.get("text")) for part in self.parts if part.get("thought")]
        return "\n\n".join(self.thoughts or in_parts).strip()

    @property
    def calls(self) -> list[Json]:
        return self.tool_calls or inner(self.parts, "functionCall")

    @property
    def looks_like_summary(self) -> bool:
        text = self.text
        opens = text.startswith(("<state_snapshot>", "<scratchpad>"))
        return self.type == "user" and opens and "</state_snapshot>" in text

    @property
    def is_aside(self) -> bool:
        """A snapshot may leave it out without meaning that it was undone."""
        if self.type == "user":
            return self.is_summary or self.text.startswith(("/", "?"))
        return self.type != "gemini" or not (self.text or self.calls)

    @property
    def likeness(self) -> tuple[str, ...]:
        """Equal for a message and its copy under a new id, even with tool output masked."""
        if words := "".join(self.text.split()):
            return self.type, words
        tools = self.calls or inner(self.parts, "functionResponse")
        return self.type, "", *(as_text(tool.get("name")) for tool in tools)

    def typed_and_injected(self) -> tuple[str, str]:
        texts = [text for part in self.parts if (text := as_text(part.get("text")).strip())]
        opening = [text for text in texts if text.startswith(_INJECTED)]
        sent = "\n".join(text for text in texts if not text.startswith(_INJECTED))
        if self.shown:
            typed, rest = self.shown, sent.removeprefix(self.shown)
        else:
            cut = appended.start() if (appended := _APPENDED.search(sent)) else len(sent)
            typed, rest = sent[:cut], sent[cut:]
        return typed.strip(), "\n".join([*opening, rest.strip()]).strip()

    def fill_from(self, restated: "Message") -> None:
        """A snapshot's copy may be masked, so it only supplies what this one lacks."""
        self.tokens, self.model = restated.tokens or self.tokens, self.model or restated.model
        if not (self.text or self.calls or inner(self.parts, "functionResponse")):
            self.parts = restated.parts
        if not self.calls:
            self.tool_calls = restated.calls
        own = {as_text(call.get("id")): call for call in self.tool_calls}
        for call in restated.tool_calls:
            had = own.get(as_text(call.get("id")))
            if had is None:
                self.tool_calls.append(call)
            elif not had.get("result"):
                had.update(call)

    def patch(self, edit: Json) -> None:
        if "content" in edit and _MASKED not in to_json(edit["content"]):
            self.parts = parts_of(edit["content"])
        results = {as_text(c.get("id")): c for c in map(as_dict, as_list(edit.get("toolCalls")))}
        for call in self.tool_calls:
            result = results.get(as_text(call.get("id")), {}).get("result")
            if result and not (call.get("result") and _MASKED in to_json(result)):
                call["result"] = result


def parts_of(content: object) -> list[Json]:
    items = content if isinstance(content, list) else [content]
    return [{"text": item} if isinstance(item, str) else as_dict(item) for item in items if item]


def inner(parts: list[Json], key: str) -> list[Json]:
    return [found for part in parts if (found := as_dict(part.get(key)))]


def _text_of(parts: list[Json], between: str) -> str:
    texts = (as_text(part.get("text")) for part in parts if not part.get("thought"))
    return between.join(filter(None, texts)).strip()


def _thought(item: object) -> str:
    subject, detail = (as_text(as_dict(item).get(key)) for key in ("subject", "description"))
    return f"**{subject}**\n{detail}".strip() if subject else detail.strip() or as_text(item)
