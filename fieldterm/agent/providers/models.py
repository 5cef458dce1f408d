"""Which models a turn uses, and their keys. A client works this out and sends it with the turn."""

import ipaddress
import os
import secrets
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from fieldterm.chatlog.redaction import secrets_in_environment
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text
from fieldterm.provider_keys import saved_keys
from fieldterm.settings import Seconds, Settings

SCRIPTED = "scripted"
NO_MODEL = (
    "No model is set up. Type /model in a chat in the app, set `model` in the settings, or pass"
    " --model (such as anthropic/claude-sonnet-5 or ollama_chat/qwen3)."
)


class Provider(NamedTuple):
    label: str
    prefix: str
    example: str
    variable: str = ""
    """Of the environment, that holds its key."""
    server: str = ""


PROVIDERS = (
    Provider("Anthropic", "anthropic", "claude-sonnet-5", "ANTHROPIC_API_KEY"),
    Provider("OpenAI", "openai", "gpt-5.5", "OPENAI_API_KEY"),
    Provider("OpenRouter", "openrouter", "anthropic/claude-sonnet-5", "OPENROUTER_API_KEY"),
    Provider("Ollama", "ollama_chat", "qwen3", server="http://localhost:11434"),
    Provider("An OpenAI-compatible server", "openai", "local", server="http://localhost:8080/v1"),
)
_MAKERS_IN_LITELLM = {
    "google": "gemini",
    "mistralai": "mistral",
    "moonshotai": "moonshot",
    "qwen": "dashscope",
    "x-ai": "xai",
    "z-ai": "zai",
}


class Model(Struct, omit_defaults=True):
    name: str
    """As litellm writes it."""
    api_base: str = ""
    key: str = ""

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    @property
    def provider(self) -> str:
        prefix, slash, _ = self.name.partition("/")
        if slash:
            return prefix
        if prefix.startswith("claude"):
            return "anthropic"
        return "openai" if prefix.startswith("gpt") or self.api_base else prefix

    @property
    def price_list_names(self) -> list[str]:
        """What litellm's table of windows and prices may call it, the likeliest first."""
        names = [self.name, self.name.partition("/")[2]]
        if self.provider == "openrouter":
            # Its names are MAKER/MODEL:VARIANT, with dots where Anthropic has hyphens.
            maker, _, model = names[1].partition(":")[0].rpartition("/")
            maker = _MAKERS_IN_LITELLM.get(maker, maker)
            names += [self.name.partition(":")[0], f"{maker}/{model}", model]
            names.append(model.replace(".", "-"))
        return names

    @property
    def destination(self) -> str:
        """Whom a request goes to. A saved key is for one place, and goes to no other."""
        return urlsplit(self.api_base).netloc.rpartition("@")[2] or self.provider

    @property
    def is_remote(self) -> bool:
        host = urlsplit(self.api_base).hostname or ""
        is_clouds = self.provider.startswith("ollama") and self.name.endswith("cloud")
        try:
            return is_clouds or not (host == "localhost" or ipaddress.ip_address(host).is_loopback)
        except ValueError:
            return True


class ScriptStep(Struct, omit_defaults=True):
    tool: str | None = None
    arguments: dict[str, Any] = {}
    final: str | None = None
    literal: bool = False
    """`${…}` in it is not a reference."""


class Script(Struct):
    steps: list[ScriptStep]
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    """A turn goes on from where the last turn with this id stopped."""


class Models(Struct, omit_defaults=True):
    main: Model | None = None
    fast: Model | None = None
    fallback: Model | None = None
    script: Script | None = None
    silence: Seconds = 120
    """How many seconds a stream may say nothing."""
    context_tokens: int = 0
    """0 leaves it to what litellm knows, and to the server's complaints."""
    calls_tools: bool = True
    most_output: int = 0
    secrets: list[str] = []
    """From the client's environment, to be redacted from archive text."""

    def __repr__(self) -> str:
        return f"Models({self.label!r})"

    def remote_destinations(self, excluding: Container[str] = ()) -> list[str]:
        models = (model for model in (self.main, self.fallback) if model and model.is_remote)
        return list(
            dict.fromkeys(
                model.destination for model in models if model.destination not in excluding
            )
        )

    @property
    def label(self) -> str:
        return SCRIPTED if self.script else self.main.name if self.main else ""

    def all_models(self) -> list[Model]:
        return [model for model in (self.main, self.fast, self.fallback) if model]


def choose_models(
    settings: Settings, name: str = "", api_base: str = "", script: Path | None = None
) -> Models:
    models = _named_models(settings, name, api_base, script)
    models.silence, models.secrets = settings.model_silence_seconds, secrets_in_environment()
    models.context_tokens, models.calls_tools = settings.context_tokens, settings.model_calls_tools
    return models


def _named_models(
    settings: Settings, name: str = "", api_base: str = "", script: Path | None = None
) -> Models:
    """Flags beat the settings. Another provider's model does not use the settings' server."""
    if script:
        return Models(script=read_script(script))
    if not (name or settings.model):
        return Models()
    usual = Model(settings.model, settings.api_base)

    def model(name: str, base: str) -> Model | None:
        same_provider = not usual.name or Model(name, usual.api_base).provider == usual.provider
        return (name and with_key(name, base or usual.api_base * same_provider)) or None

    if name or api_base:  # Nothing may go on to a provider that was not named.
        return Models(model(name or usual.name, api_base))
    return Models(
        model(usual.name, ""),
        model(settings.fast_model, ""),
        model(settings.fallback_model, settings.fallback_api_base),
    )


def with_key(name: str, api_base: str, key: str = "") -> Model:
    """With no `key`: the one saved for its server, its provider's variable, or the one saved."""
    model = Model(name.strip(), api_base.strip())
    if not model.api_base and model.provider.startswith("ollama"):
        model.api_base = os.environ.get("OLLAMA_API_BASE") or PROVIDERS[3].server
    try:
        address = urlsplit(model.api_base)
        is_sound = address.scheme in ("http", "https") and bool(address.hostname)
    except ValueError:
        is_sound = False
    if model.api_base and not is_sound:
        raise FieldtermError(
            f"The server's address (`api_base`) must look like {PROVIDERS[4].server}"
        )
    saved = saved_keys().get(model.destination, "")
    variable = os.environ.get(f"{model.provider.upper()}_API_KEY", "")
    model.key = (key or (saved if model.api_base else "") or variable or saved).strip()
    if not (model.key.isascii() and model.key.isprintable()):
        raise FieldtermError(f"The key for {model.destination} has a character that no key has.")
    return model


def read_script(path: Path) -> Script:
    try:
        steps = msgspec.json.decode(read_text(path), type=list[ScriptStep])
    except (msgspec.DecodeError, RecursionError) as error:
        raise FieldtermError(f"{path} is not a script (a JSON array of steps): {error}") from None
    for number, step in enumerate(steps, 1):
        if step.final is None and not step.tool:
            raise FieldtermError(f"{path}: step {number} has neither `tool` nor `final`")
    return Script(steps)
