"""The settings file. A mistake in it is reported, and the default stands in for that setting."""

import os
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from fieldterm.errors import FieldtermError, describe
from fieldterm.files import read_text, write_atomically
from fieldterm.folders import config_folder

VERSION = 1
ApprovalMode = Literal["default", "always-ask", "write", "yolo", "unattended"]
Seconds = Annotated[float, Meta(ge=1, le=86_400)]
KeyStore = Literal["file", "keychain"]
LoadMode = Literal["default", "all", "minimal", "lean"]
_FROM_ENVIRONMENT = {
    name: f"FIELDTERM_{name.upper()}"
    for name in (
        "theme",
        "embedding_model",
        "claims_model",
        "model",
        "api_base",
        "voice_model",
        "speech_voice",
        "ssh_command",
    )
}
Role = Literal["default", "smol", "slow", "plan"]
MediaKind = Literal["image", "speech", "music", "video"]
Thinking = Literal["", "off", "minimal", "low", "medium", "high"]
"""How much a model thinks. Empty leaves it to the model."""
SearchEngineName = Literal["duckduckgo", "brave", "tavily"]
_Text = Annotated[str, Meta(min_length=1)]


class RoleModel(Struct, forbid_unknown_fields=True):
    """A model of a role's chain that needs more than its name."""

    model: _Text
    api_base: str = ""
    thinking: Thinking = ""


class StreamRule(Struct, forbid_unknown_fields=True):
    """When a response matches a pattern, it is stopped, and the model is told `text`."""

    name: _Text
    patterns: Annotated[list[_Text], Meta(min_length=1)]
    text: _Text
    thinking: bool = False
    """Watch the model's thinking too."""


class PromptFile(Struct, forbid_unknown_fields=True):
    """The file that holds a prompt. A relative path starts at the settings' folder."""

    file: _Text


class Settings(Struct):
    theme: str = "dark"
    images: bool = True
    """False shows every picture as its caption."""
    keys: dict[str, str] = {}
    """Keys, separated by commas, by the id of the action."""
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    """For search by meaning: a model's name on Hugging Face, or a folder."""
    claims_model: str = "cross-encoder/nli-MiniLM2-L6-H768"
    """For checking a lens's sentences: a model's name on Hugging Face, or a folder."""
    engine_idle_minutes: float = 30
    """An engine with no client and nothing running stops after this long."""
    mail_wakes: bool = True
    """Mail may start a turn, and an engine to run it."""
    model: str = ""
    """The agent's model, as litellm names it."""
    fast_model: str = ""
    fallback_model: str = ""
    api_base: str = ""
    """The server of `model`, and of the other two if they have its provider."""
    fallback_api_base: str = ""
    model_silence_seconds: Seconds = 300
    context_tokens: Annotated[int, Meta(ge=0)] = 0
    model_calls_tools: bool = True
    allow_remote: tuple[str, ...] = ()
    """The providers and servers that may have archive text without a question."""
    ask_before: tuple[Literal["code", "files", "network"], ...] = ("code", "files", "network")
    """The kinds of action for which the agent needs a person's approval."""
    voice_model: str = ""
    """A faster-whisper model's name or folder. Empty chooses by the device and the language."""
    voice_language: str = "en"
    voice_device: Literal["auto", "cpu", "cuda"] = "auto"
    voice_recorder: str = ""
    """A command that writes 16 kHz, 16-bit mono audio to stdout."""
    voice_seconds: Annotated[float, Meta(ge=1, le=600)] = 120
    voice_hold: bool = False
    voice_send: bool = False
    voice_headphones: bool = False
    """The microphone cannot hear spoken replies, so it stays open and speech interrupts them."""
    speak_replies: bool = False
    """Speak the agent's replies outside conversation mode too."""
    speech_voice: str = "en_US-ljspeech-medium"
    """A Piper voice's name, or its .onnx file."""
    speech_command: str = ""
    """A command that speaks the text on its stdin, in place of Piper."""
    speech_player: str = ""
    """A command that plays the WAV file on its stdin."""
    low_bandwidth: bool | None = None
    """Unset, it is on over SSH."""
    clipboard: Literal["auto", "file"] = "auto"
    ssh_command: str = "ssh"
    remote_fieldterm: str = "fieldterm"
    problems: list[str] = []
    """What was wrong with the file. Not a setting."""
    image_protocol: Literal["auto", "kitty", "sixel", "blocks"] = "auto"
    bell: bool = True
    """Ring the terminal's bell when the agent needs an approval or ends a turn."""
    tools: dict[str, bool] = {}
    """Whether each of the agent's tools is on, by its name or a glob."""
    mcp_servers: dict[str, dict[str, Any]] = {}
    language_servers: dict[str, dict[str, Any]] = {}
    """In both, a server's table is checked when it is used."""
    prompts: dict[str, str | PromptFile] = {}
    """What replaces each of our prompts, by `FILE` or `FILE.SECTION`."""
    load_tools: LoadMode = "default"
    """Which tools the model is shown from the start."""
    other_skills: Literal["read", "ask", "deny"] = "read"
    """What to do with the skills in other programs' folders."""
    max_sub_agents: Annotated[int, Meta(ge=0, le=32)] = 0
    """How many of a chat's sub-agents run at once. 0 means 32, or 4 for a model on this machine."""
    auto_compact: bool = True
    """Summarise the agent's older messages when its context is nearly full."""
    auto_memory: bool = True
    """Let the fast model extract facts from summaries, and merge facts once a day."""
    media_models: dict[MediaKind, _Text | RoleModel] = {}
    """The model that makes each kind of media. A kind with no model has no tool."""
    roles: dict[Role, list[_Text | RoleModel]] = {}
    """The chain of models for each role, in the order in which they are tried."""
    thinking: Thinking = ""
    key_variables: dict[str, str] = {}
    """The environment variable that holds a server's key, by the server's host."""
    label_pictures: bool = True
    """False sends a model only the current turn's pictures, with no labels."""
    stream_rules: list[StreamRule] = []
    approval_mode: ApprovalMode = "default"
    approve: dict[str, Literal["allow", "ask", "deny"]] = {}
    """What to do about the calls that match each pattern, whatever the mode."""
    redact: Literal["repository", "on", "off"] = "repository"
    """Which chats have secrets redacted before they are logged."""
    redact_layers: dict[str, bool] = {}
    redact_allow: tuple[str, ...] = ()
    """Globs of values that look like secrets, but are none."""
    block_credential_files: bool = False
    sandbox: str = "workspace"
    """The profile that confines the agent's commands."""
    box_sandbox: str = "off"
    """The profile that confines boxes and tasks."""
    commands: dict[str, Any] = {}
    """The commands that the agent may run by name. Each is checked when a turn begins."""
    name_boxes: bool = False
    """Let a new box go unnamed, and send its code to the fast model after its first good run."""
    draft_documentation: bool = False
    """Send a definition that has no docstring to the fast model, when its docs are asked for."""
    a2a_servers: dict[str, dict[str, Any]] = {}
    """Other agents, by name. A table is checked when it is used."""
    a2a_name: Annotated[str, Meta(pattern=r"\A[^@\s]{0,80}\Z")] = ""
    """What this machine is called in the mail that it sends. Empty is its host name."""
    key_store: KeyStore = "file"
    providers: dict[str, dict[str, Any]] = {}
    """Providers under names of the person's own. A table is checked when it is used."""
    web: bool = False
    """Give the agent `web_search` and `web_fetch`."""
    web_allow_private: tuple[str, ...] = ()
    """The private hosts, with or without a port, and networks that the web tools may reach."""
    web_search_engines: tuple[SearchEngineName, ...] = ("duckduckgo", "brave", "tavily")
    web_search_urls: dict[SearchEngineName, str] = {}
    browser: bool = False
    browser_scripts: bool = False
    """Let the agent evaluate its own JavaScript in the browser's page."""
    browser_program: str = ""


def is_over_ssh() -> bool:
    return bool(os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY"))


def ssh_command(settings: Settings) -> list[str]:
    import shlex
    import shutil

    try:
        command = shlex.split(settings.ssh_command)
    except ValueError as error:
        raise FieldtermError(f"The setting ssh_command cannot be read: {error}") from None
    if not (command and shutil.which(command[0])):
        raise FieldtermError(f"`{settings.ssh_command}` was not found. Install OpenSSH's client.")
    return command


def settings_path() -> Path:
    return config_folder() / "settings.toml"


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:  # Also a huge number, or deep nesting.
        raise FieldtermError(f"{path} is not valid TOML: {error}") from None
    version = values.pop("version", VERSION)
    if not isinstance(version, int):
        raise FieldtermError(f"{path}: version must be a whole number, with no quotes")
    if version > VERSION:
        raise FieldtermError(f"{path} has version {version}; this fieldterm reads {VERSION}")
    return values


def load_settings() -> Settings:
    settings, path = Settings(), settings_path()
    try:
        values = read_toml(path) if path.exists() else {}
    except (FieldtermError, OSError) as error:
        values = {}
        settings.problems.append(f"{describe(error)}. The default settings are used.")
    if isinstance(values.get("keys"), dict):
        values["keys"] = _key_map(values["keys"], settings.problems)
    if isinstance(values.get("tools"), dict):
        values["tools"] = flattened(values["tools"])
    if isinstance(values.get("approve"), dict):
        values["approve"] = flattened(values["approve"])
    if isinstance(values.get("prompts"), dict):
        values["prompts"] = _prompt_map(values["prompts"])
    for name, variable in _FROM_ENVIRONMENT.items():
        if os.environ.get(variable):
            values[name] = os.environ[variable]
    types = _types_by_name()
    for name, value in values.items():
        try:
            setattr(settings, name, msgspec.convert(value, types[name], strict=False))
        except KeyError:
            settings.problems.append(f"{path}: there is no setting '{name}'{_hint(name, types)}")
        except msgspec.ValidationError as error:
            settings.problems.append(f"{path}: {name}: {error}")
    return settings


@cache
def _types_by_name() -> dict[str, Any]:
    fields = msgspec.structs.fields(Settings)
    return {field.name: field.type for field in fields if field.name != "problems"}


def _hint(name: str, known: Iterable[str]) -> str:
    import difflib

    near = difflib.get_close_matches(name, list(known), 1)
    return f"; did you mean '{near[0]}'?" if near else "."


def _key_map(table: dict[str, Any], problems: list[str]) -> dict[str, str]:
    keys = {}
    for action, value in flattened(table).items():
        named = value if isinstance(value, list) else [value]
        if all(type(key) in (str, int) for key in named):
            keys[action] = ",".join(map(str, named))
        else:
            problems.append(f"{settings_path()}: keys: {action} must be a key or a list of keys")
    return keys


def _prompt_map(table: dict[str, Any]) -> dict[str, Any]:
    prompts = {}
    for name, value in flattened(table).items():
        if name.endswith(".file"):
            prompts[name.removesuffix(".file")] = {"file": value}
        else:
            prompts[name] = value
    return prompts


def flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads an unquoted `reader.find = "f"` as a table within the table."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


def save_setting(name: str, value: str | bool | list[str]) -> None:
    """Change one setting, and keep the rest of the file as the person wrote it."""
    import tomlkit

    path = settings_path().resolve()  # Dotfiles are often links.
    if path.exists():
        read_toml(path)
    document = tomlkit.parse(read_text(path) if path.exists() else f"version = {VERSION}\n")
    document[name] = value
    write_atomically(path, tomlkit.dumps(document))
