"""Withholds and redacts the text of one request. Every text in a request passes through here."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from fieldterm.agent.secrets.chat_secrets import RequestRedactor
from fieldterm.agent.templates import prompt
from fieldterm.chatlog.redaction import Redactor


@dataclass(frozen=True)
class Disclosure:
    """What a request may hold, given where it goes. The default suits a local model."""

    is_remote: bool = False
    """Secrets are redacted from a remote request, whoever wrote them."""
    allows_archive_text: bool = True
    secrets: frozenset[str] = frozenset()
    """Values known to be secret, besides those that a `Redactor` finds by itself."""
    layers: RequestRedactor | None = None
    """The chat's own redaction, which applies wherever the request goes."""
    _cache: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    """A cache, since each round sends the same texts again."""

    def withholds(self, from_archive: bool) -> bool:
        return from_archive and not self.allows_archive_text

    def text(self, text: str, from_archive: bool = False) -> str:
        if self.withholds(from_archive):
            return prompt("withheld")
        if self.layers:
            text = self.layers.text(text)
        if not self.is_remote:
            return text
        if text not in self._cache:
            self._cache[text] = self._redactor.text(text)
        return self._cache[text]

    def json(self, text: str, from_archive: bool = False) -> str:
        """Like `text`, but the strings are decoded first, since escapes can disguise a secret."""
        if self.withholds(from_archive):
            return prompt("withheld")
        if self.layers:
            text = self.layers.json(text)
        if not self.is_remote:
            return text
        if text not in self._cache:
            self._cache[text] = _redact_json(self._redactor, text)
        return self._cache[text]

    def declaration(self, tool: Any) -> Any:
        """Redact a tool's declaration. A box's tool may have a secret in its text or defaults."""
        if not self.is_remote:
            return tool
        if isinstance(tool, dict):
            return {key: self.declaration(value) for key, value in tool.items()}
        if isinstance(tool, list):
            return [self.declaration(value) for value in tool]
        return self.text(tool) if isinstance(tool, str) else tool

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self.secrets)


def _redact_json(redactor: Redactor, text: str) -> str:
    """JSON that holds no secret is returned unchanged, to the byte."""
    try:
        value = msgspec.json.decode(text)
        redacted = redactor.value(value)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return redactor.text(text)
    return text if redacted == value else msgspec.json.encode(redacted).decode()
