"""Chooses a turn's models and finds their keys. A client sends them with each message."""

import os
import re
import secrets
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fieldterm.agent.accounts.named import (
    NamedProvider,
    SignIn,
    is_loopback,
    read_provider,
    shadowing_problem,
)
from fieldterm.agent.accounts.tokens import access_token
from fieldterm.chatlog.redaction import secrets_in_environment
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text
from fieldterm.provider_keys import saved_keys
from fieldterm.settings import (
    MediaKind,
    Role,
    RoleModel,
    Seconds,
    Settings,
    Thinking,
    load_settings,
)

ROLES: tuple[Role, ...] = get_args(Role)
SCRIPTED = "scripted"
"""The name that stands for the model when a script is played."""
NO_MODEL = (
    "No model is set up. Type /model in a chat in the app, set `model` in the settings, or pass"
    " --model (such as anthropic/claude-sonnet-5 or ollama_chat/qwen3)."
)
_OLLAMA_SERVER = "http://localhost:11434"
_EXAMPLE_SERVER = "http://localhost:8080/v1"


class Provider(NamedTuple):
    """One of the choices on the screen that sets up a model."""

    label: str
    prefix: str
    example: str
    variable: str = ""
    """The environment variable that holds its key."""
    server: str = ""


PROVIDERS = (
    Provider("Anthropic", "anthropic", "claude-sonnet-5", "ANTHROPIC_API_KEY"),
    Provider("OpenAI", "openai", "gpt-5.5", "OPENAI_API_KEY"),
    Provider("OpenRouter", "openrouter", "anthropic/claude-sonnet-5", "OPENROUTER_API_KEY"),
    Provider("Ollama", "ollama_chat", "qwen3", server=_OLLAMA_SERVER),
    Provider("An OpenAI-compatible server", "openai", "", server=_EXAMPLE_SERVER),
)
_USUAL_DOMAINS = {
    "anthropic": "anthropic.com",
    "cerebras": "cerebras.ai",
    "deepseek": "deepseek.com",
    "fireworks_ai": "fireworks.ai",
    "gemini": "googleapis.com",
    "groq": "groq.com",
    "mistral": "mistral.ai",
    "openai": "openai.com",
    "openrouter": "openrouter.ai",
    "xai": "x.ai",
}
"""Any other provider, such as Azure, is taken to be wherever `api_base` says."""
_LITELLM_NAME_BY_OPENROUTER_MAKER = {
    "google": "gemini",
    "mistralai": "mistral",
    "moonshotai": "moonshot",
    "qwen": "dashscope",
    "x-ai": "xai",
    "z-ai": "zai",
}


class Model(Struct, omit_defaults=True):
    name: str
    """The name as litellm writes it, usually `provider/model`."""
    api_base: str = ""
    key: str = ""
    spare_keys: list[str] = []
    """They take over, in order, from a key that has met a limit."""
    thinking: Thinking = ""
    account: str = ""
    """The named provider that it was chosen from."""
    sign_in: SignIn | None = None
    """With this, `key` is an access token, which can be refreshed."""

    def __repr__(self) -> str:
        return f"Model({self.name!r})"  # Never the key.

    @property
    def provider(self) -> str:
        prefix, slash, _ = self.name.partition("/")
        if slash:
            return prefix
        if prefix.startswith("claude"):
            return "anthropic"
        if prefix.startswith("gpt") or self.api_base:
            return "openai"
        return prefix

    @property
    def is_ollama(self) -> bool:
        return self.provider.startswith("ollama")

    @property
    def is_claude(self) -> bool:
        return "claude" in self.name or self.provider == "anthropic"

    @property
    def key_variable(self) -> str:
        return f"{self.provider.upper()}_API_KEY"

    @property
    def all_keys(self) -> list[str]:
        return [self.key, *self.spare_keys]

    @property
    def may_have_provider_key(self) -> bool:
        """Whether its server is the provider's own, or is on this machine."""
        domain = _USUAL_DOMAINS.get(self.provider)
        if not (self.api_base and domain and self.is_remote):
            return True
        url = urlsplit(self.api_base)
        return url.scheme == "https" and f".{url.hostname}".endswith(f".{domain}")

    @property
    def price_list_names(self) -> list[str]:
        """The names that it may have in litellm's price list, the likeliest first."""
        unprefixed = self.name.partition("/")[2]
        names = [self.name, unprefixed]
        if self.provider == "openrouter":
            # Its names are MAKER/MODEL:VARIANT, with dots where Anthropic has hyphens.
            maker, _, model = unprefixed.partition(":")[0].rpartition("/")
            maker = _LITELLM_NAME_BY_OPENROUTER_MAKER.get(maker, maker)
            without_variant = self.name.partition(":")[0]
            names += [without_variant, f"{maker}/{model}", model, model.replace(".", "-")]
        return names

    @property
    def destination(self) -> str:
        """The server or provider that gets its requests. Saved keys and consent are kept by it."""
        return urlsplit(self.api_base).netloc.rpartition("@")[2] or self.provider

    @property
    def is_remote(self) -> bool:
        if self.is_ollama and self.name.endswith("cloud"):  # The local server passes these on.
            return True
        return not is_loopback(urlsplit(self.api_base).hostname or "")

    @property
    def name_in_settings(self) -> str:
        return f"{self.account}/{self.name.partition('/')[2]}" if self.account else self.name


class ScriptStep(Struct, omit_defaults=True):
    """A call of a tool, or with `final`, the reply that ends a turn."""

    tool: str | None = None
    arguments: dict[str, Any] = {}
    final: str | None = None
    literal: bool = False
    """Leave any `${…}` in the arguments as it is."""


class Script(Struct):
    steps: list[ScriptStep]
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    """A turn goes on from where the last turn with this id stopped."""


class Models(Struct, omit_defaults=True):
    """The models of a turn, or the script that replaces them, and the options for asking them."""

    main: Model | None = None
    fast: Model | None = None
    fallback: Model | None = None
    script: Script | None = None
    silence: Seconds = 300
    """How many seconds a stream may send nothing."""
    context_tokens: int = 0
    """The context window. With 0, it comes from litellm's list and from the server's errors."""
    calls_tools: bool = True
    max_output_tokens: int = msgspec.field(default=0, name="most_output")
    secrets: list[str] = []
    """Secret values from the client's environment, which must be redacted too."""
    alternates: list[Model] = []
    """The rest of the main model's chain. They are tried before `fallback`."""
    roles: dict[Role, list[Model]] = {}
    """The chain of each role but the default. That of `smol` begins with `fast`."""
    media: dict[MediaKind, Model] = {}
    """The models of the tools that make media. No chat is sent to them."""

    def __repr__(self) -> str:
        return f"Models({self.label!r})"

    @property
    def label(self) -> str:
        """The name that people see. It is empty if there is no model and no script."""
        if self.script:
            return SCRIPTED
        return self.main.name if self.main else ""

    def all_models(self) -> list[Model]:
        chains = [model for chain in self.roles.values() for model in chain]
        models = (self.main, self.fast, *self.alternates, self.fallback, *chains)
        return [model for model in models if model]

    def main_and_fallback(self) -> list[Model]:
        """Return the models that a turn may ask, in the order in which they are tried."""
        return [model for model in (self.main, *self.alternates, self.fallback) if model]

    def role_chain(self, role: Role) -> list[Model]:
        if role == "smol" and self.fast and role not in self.roles:
            return [self.fast]
        return self.roles.get(role, [])

    def for_role(self, role: Role) -> "Models":
        """Return these models with the role's chain instead of the default one, if it is set."""
        chain = self.role_chain(role)
        return replace(self, main=chain[0], alternates=chain[1:]) if chain else self

    def map(self, change: Callable[[Model], Model]) -> "Models":
        return replace(
            self,
            main=change(self.main) if self.main else None,
            fast=change(self.fast) if self.fast else None,
            fallback=change(self.fallback) if self.fallback else None,
            alternates=[change(model) for model in self.alternates],
            roles={role: [change(model) for model in chain] for role, chain in self.roles.items()},
            media={kind: change(model) for kind, model in self.media.items()},
        )

    def api_keys(self) -> list[str]:
        models = [*self.all_models(), *self.media.values()]
        return [key for model in models for key in model.all_keys]

    def secret_values(self) -> list[str]:
        return [*self.secrets, *self.api_keys()]

    def remote_destinations(self, excluding: Container[str] = ()) -> list[str]:
        """Return where a turn's requests may go, other than this machine."""
        remote = [model.destination for model in self.main_and_fallback() if model.is_remote]
        return [
            destination for destination in dict.fromkeys(remote) if destination not in excluding
        ]


def choose_models(
    settings: Settings, name: str = "", api_base: str = "", script: Path | None = None
) -> Models:
    """Return the models that the flags name, or else those in the settings."""
    default = _role_entries(settings, "default")
    if script:
        models = Models(script=read_script(script))
    elif not name and not default:
        models = Models()
    elif name or api_base:
        # There is no fallback, so that nothing goes to a provider that was not named.
        entry = RoleModel(name, api_base) if name else replace(default[0], api_base=api_base)
        models = Models(main=_configured_model(settings, entry))
    else:
        models = _configured_chains(settings)
    for kind, listed in settings.media_models.items():
        entry = RoleModel(listed) if isinstance(listed, str) else listed
        models.media[kind] = _configured_model(settings, entry)
    models.silence = settings.model_silence_seconds
    models.context_tokens = settings.context_tokens
    models.calls_tools = settings.model_calls_tools
    models.secrets = secrets_in_environment()
    return models


def _role_entries(settings: Settings, role: Role) -> list[RoleModel]:
    """`model` and `fast_model` go to the front of their roles' chains."""
    listed = settings.roles.get(role, [])
    entries = [RoleModel(entry) if isinstance(entry, str) else entry for entry in listed]
    first = {"default": settings.model, "smol": settings.fast_model}.get(role)
    if not first:
        return entries
    same = next((entry for entry in entries if entry.model == first and not entry.api_base), None)
    return [same or RoleModel(first), *(entry for entry in entries if entry is not same)]


def _configured_chains(settings: Settings) -> Models:
    chains: dict[Role, list[Model]] = {}
    for role in ROLES:
        if entries := _role_entries(settings, role):
            chains[role] = [_configured_model(settings, entry) for entry in entries]
    main, *alternates = chains.pop("default")
    models = Models(main=main, alternates=alternates, roles=chains)
    if "smol" in chains:
        models.fast = chains["smol"][0]
    if settings.fallback_model:
        fallback = RoleModel(settings.fallback_model, settings.fallback_api_base)
        models.fallback = _configured_model(settings, fallback)
    return models


def _configured_model(settings: Settings, entry: RoleModel) -> Model:
    """The settings' `api_base` serves only the models of the main model's provider."""
    name, api_base = entry.model, entry.api_base
    default = _role_entries(settings, "default")
    main = Model(default[0].model if default else "", settings.api_base)
    has_main_provider = not main.name or Model(name, main.api_base).provider == main.provider
    has_named_provider = name.partition("/")[0] in settings.providers
    if not api_base and has_main_provider and not has_named_provider:
        api_base = main.api_base
    model = with_key(name, api_base, settings=settings)
    model.thinking = entry.thinking or settings.thinking
    return model


def with_key(name: str, api_base: str, key: str = "", settings: Settings | None = None) -> Model:
    """Return a checked model with this key, or with those that are found for it."""
    settings = settings or load_settings()
    model = Model(name.strip(), api_base.strip())
    if "/" in model.name and model.provider in settings.providers:
        model = _at_named_provider(model, settings)
    if model.is_ollama and not model.api_base:
        model.api_base = os.environ.get("OLLAMA_API_BASE") or _OLLAMA_SERVER
    if model.api_base and not _is_http_url(model.api_base):
        raise FieldtermError(f"The server's address (`api_base`) must look like {_EXAMPLE_SERVER}")
    model.key, *model.spare_keys = [key.strip()] if key else _find_keys(model, settings) or [""]
    if not all(key.isascii() and key.isprintable() for key in model.all_keys):
        raise FieldtermError(f"The key for {model.destination} has a character that no key has.")
    return model


def named_provider(settings: Settings, name: str) -> NamedProvider:
    """litellm's whole list of names is slow to load, so that is checked when a request is sent."""
    if name in _USUAL_DOMAINS or any(name == provider.prefix for provider in PROVIDERS):
        raise FieldtermError(shadowing_problem(name))
    return read_provider(settings, name)


def _at_named_provider(model: Model, settings: Settings) -> Model:
    account, _, name = model.name.partition("/")
    provider = named_provider(settings, account)
    if model.api_base not in ("", provider.api_base):
        raise FieldtermError(f"{account} has its own server, so it takes no other `api_base`.")
    return Model(
        f"{provider.api}/{name}", provider.api_base, account=account, sign_in=provider.sign_in
    )


def _find_keys(model: Model, settings: Settings) -> list[str]:
    """The environment beats a key saved for a provider, but not one saved for a server."""
    place = model.account or model.destination

    def saved() -> list[str]:  # Called only when needed, since the keychain may be locked.
        return _numbered_values(saved_keys(place), place)

    if model.sign_in:
        return [access_token(model.account)]
    if model.account:
        variable = named_provider(settings, model.account).key_variable
        return (_numbered_values(os.environ, variable) if variable else []) or saved()
    if variable := settings.key_variables.get(model.destination, ""):
        return _numbered_values(os.environ, variable) or saved()
    if not model.may_have_provider_key:
        return saved()
    from_environment = _numbered_values(os.environ, model.key_variable)
    if model.api_base:
        return saved() or from_environment
    return from_environment or saved()


def _numbered_values(values: Mapping[str, str], name: str) -> list[str]:
    """Return the distinct values of `NAME`, `NAME_2`, `NAME_3` and so on. Gaps are allowed."""
    numbered = re.compile(rf"{re.escape(name)}(?:_([0-9]{{1,4}}))?")
    matches = [match for other in values if (match := numbered.fullmatch(other))]
    matches.sort(key=lambda match: int(match[1] or 0))
    found = (values[match[0]].strip() for match in matches)
    return list(dict.fromkeys(value for value in found if value))


def _is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname)
    except ValueError:
        return False


def read_script(path: Path) -> Script:
    try:
        steps = msgspec.json.decode(read_text(path), type=list[ScriptStep])
    except (msgspec.DecodeError, RecursionError) as error:
        raise FieldtermError(f"{path} is not a script (a JSON array of steps): {error}") from None
    for number, step in enumerate(steps, 1):
        if step.final is None and not step.tool:
            raise FieldtermError(f"{path}: step {number} has neither `tool` nor `final`")
    return Script(steps)
