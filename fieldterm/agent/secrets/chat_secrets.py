"""One chat's secrets, and the redaction of what it logs and sends."""

import asyncio
import io
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from fieldterm.agent.repo.access import read_file
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.secrets.guards import credential_file_in, refuse_written_marks
from fieldterm.agent.secrets.saved import saved_secrets
from fieldterm.agent.tools.approvals import RefusedError
from fieldterm.agent.tools.definition import JsonObject, Preview, Tool, ToolResult
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.redaction.names import classify_name, is_secret
from fieldterm.chatlog.redaction.vendors import are_rules_loading, compile_rules_in_background
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_bytes
from fieldterm.settings import Settings

if TYPE_CHECKING:
    from fieldterm.chatlog.redaction.layers import LayeredRedactor

LAYERS = {
    "known": "values that fieldterm knows to be secret",
    "credential-file": "values read from .env, .netrc and the like",
    "vendor": "tokens that match a vendor's rule",
    "prefix": "tokens with a prefix such as ghp_",
    "pem": "private keys between BEGIN and END",
    "asn1": "private keys without those lines",
    "connection": "passwords in URLs, headers and commands",
    "keyword": 'values beside words such as "password"',
    "entropy": "long random words",
    "personal": "email addresses, phone and card numbers",
}
PERSONS_WORDS = "your messages"
_UNNOTICED_WAIT_SECONDS = 0.5
_T = TypeVar("_T")


class RequestRedactor:
    """Redacts the texts of requests. Each round sends the same ones, so they are remembered."""

    def __init__(self, redactor: "LayeredRedactor", exempt: set[str]) -> None:
        self.redactor = redactor
        self._exempt = exempt
        self._cache: dict[str, str] = {}

    def text(self, text: str) -> str:
        if text not in self._cache:
            self._cache[text] = self.redactor.text(text, Counter())
        return self._cache[text]

    def json(self, text: str) -> str:
        """The strings are decoded first, since escapes can disguise a secret."""
        if text in self._exempt:
            return self.redactor.known.hide(text)
        if text not in self._cache:
            self._cache[text] = self._redact_json(text)
        return self._cache[text]

    def _redact_json(self, text: str) -> str:
        counts: Counter[str] = Counter()
        try:
            redacted = self.redactor.value(msgspec.json.decode(text), counts)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return self.redactor.text(text, counts)
        return msgspec.json.encode(redacted).decode() if counts else text


class ChatSecrets:
    """`known` holds the values that are hidden even while the layers are off."""

    def __init__(self, known: KnownSecrets, on_change: Callable[[], None] = lambda: None) -> None:
        self.known = known
        self.is_waiting_for_rules = False
        """`on_change` is called when this changes."""
        self._on_change = on_change
        self.variables: dict[str, str] = {}
        """The secrets that this checkout's commands get, by name."""
        self.switches: dict[str, bool] = {}
        """What `/redact` has switched: a layer, `all` or `block`. These beat the settings."""
        self.counts: dict[str, Counter[str]] = {}
        """How many secrets each layer has replaced, by the tool that they came from."""
        self.requests: RequestRedactor | None = None
        """None while the layers are off."""
        self.layers: list[str] = []
        self.blocks_files = False
        self._given: dict[str, dict[str, str]] = {}
        self.root = ""
        self._client_secrets: list[str] = []
        self._settings = Settings()
        self._dotenv_secrets: list[str] = []
        self._exempt: set[str] = set()
        self._signature: object = None

    def configure(
        self,
        scope: Scope | None,
        settings: Settings,
        client_secrets: Iterable[str] = (),
        warn: Callable[[str], None] = lambda text: None,
    ) -> None:
        """Take up the checkout and the settings that a message comes with."""
        self.root = scope.root if scope else ""
        self._settings = settings
        self._client_secrets = list(client_secrets)
        self._dotenv_secrets = _dotenv_secrets(scope.root) if scope else []
        self.variables.clear()
        try:
            self.variables |= saved_secrets(self.root) if scope else {}
        except (FieldtermError, OSError) as error:
            warn(f"The saved secrets were not read: {error}")
        self.variables |= self._given.get(self.root, {})
        self.refresh()

    def inherit(self, parent: "ChatSecrets") -> None:
        """Take up the secrets that the person gave another chat, and its `/redact` switches."""
        self.switches = dict(parent.switches)
        self._given = parent._given

    def add(self, name: str, value: str) -> None:
        self._given.setdefault(self.root, {})[name] = value
        self.variables[name] = value
        self.refresh()

    def forget(self, name: str) -> None:
        """Commands no longer get it. Its value stays hidden."""
        self._given.get(self.root, {}).pop(name, None)
        self.variables.pop(name, None)

    def refresh(self) -> None:
        """Apply the switches and the known values. The caches are kept if nothing has changed."""
        settings = self._settings
        self.known.add(*self.variables.values())
        defaults = {
            "personal": False,
            **settings.redact_layers,
            "all": settings.redact == "on" or (settings.redact == "repository" and bool(self.root)),
            "block": settings.block_credential_files,
        }
        switches = defaults | self.switches
        self.blocks_files = switches["block"]
        self.layers = [layer for layer in LAYERS if switches.get(layer, True)]
        known = KnownSecrets([*self.known.values, *self._client_secrets, *self._dotenv_secrets])
        signature = switches["all"], self.layers, known.values, settings.redact_allow
        if signature == self._signature:
            return
        self._signature = signature
        self.requests = None
        if switches["all"]:
            from fieldterm.chatlog.redaction.layers import LayeredRedactor  # Slow to import.

            redactor = LayeredRedactor(known, self.layers, settings.redact_allow)
            self.requests = RequestRedactor(redactor, self._exempt)
            if "vendor" in self.layers:
                compile_rules_in_background()

    async def in_thread(self, redact: Callable[[], _T]) -> _T:
        """Run work that redacts, and make it known if that has to wait for the vendors' rules."""
        timer = asyncio.get_running_loop().call_later(
            _UNNOTICED_WAIT_SECONDS, lambda: self._set_waiting(are_rules_loading())
        )
        try:
            return await asyncio.to_thread(redact)
        finally:
            timer.cancel()
            self._set_waiting(False)

    def _set_waiting(self, is_waiting: bool) -> None:
        if is_waiting != self.is_waiting_for_rules:
            self.is_waiting_for_rules = is_waiting
            self._on_change()

    def check_call(self, tool: Tool, arguments: JsonObject, preview: Preview) -> None:
        """Raise RefusedError if the call would write back a mark, or reach a blocked file."""
        if tool.tier == "write":
            refuse_written_marks(preview.diffs)
        elif self.blocks_files and (path := credential_file_in(arguments, preview.command)):
            raise RefusedError(
                f"Refused: {path} holds credentials, and the person has blocked such files."
                " request_secret asks them for a value."
            )

    def redact_text(self, text: str, source: str) -> str:
        if self.requests is None:
            return text
        return self.requests.redactor.text(text, self.counts.setdefault(source, Counter()))

    async def redact_message(self, text: str) -> str:
        if self.requests is None:
            return text
        return await self.in_thread(partial(self.redact_text, text, PERSONS_WORDS))

    async def redact_result(
        self, tool: Tool, arguments: JsonObject, command: str, result: ToolResult
    ) -> ToolResult:
        """In what a writing tool returns, key-like text is the work itself, so that stays."""
        if self.requests is None or (tool.tier == "write" and result.ok):
            return result
        counts = self.counts.setdefault(tool.name, Counter())
        is_credential_file = bool(credential_file_in(arguments, command)) and result.ok
        redact = self.requests.redactor.value
        data = await self.in_thread(partial(redact, result.data, counts, is_credential_file))
        return replace(result, data=data)

    def exempt_from_requests(self, *texts: str) -> None:
        """Let a writing tool's call and result be sent as they were logged."""
        if self.requests:
            self._exempt.update(texts)


def _dotenv_secrets(root: str) -> list[str]:
    """Return the secrets in a checkout's `.env`, to be hidden wherever they turn up.

    They are not given to commands, since a clone's `.env` could set a variable that runs code.
    """
    secrets = []
    for path in (".env", ".env.local"):
        with suppress(FieldtermError, OSError):
            if Path(root, path).exists() and (data := read_file(Scope(root), path)):
                from dotenv import dotenv_values

                text, _ = decode_bytes(data)
                values = dotenv_values(stream=io.StringIO(text), interpolate=False)
                for name, value in values.items():
                    kind = classify_name(name)
                    if kind and value and is_secret(kind, value, is_literal=True):
                        secrets.append(value)
    return secrets
