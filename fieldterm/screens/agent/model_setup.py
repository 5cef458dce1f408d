"""The screen for choosing the agent's provider and models, and testing the connection."""

import os
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Static

from fieldterm.agent.providers.models import PROVIDERS, Model, Provider, with_key
from fieldterm.chatlog.text import escape_controls, format_count, one_line
from fieldterm.engine.protocol import TryModel
from fieldterm.errors import FieldtermError, describe
from fieldterm.provider_keys import key_stores, save_key
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, KeyBar
from fieldterm.screens.widgets.row_list import RowList
from fieldterm.settings import Settings, save_setting

_PREFIXES_THAT_LIST_MODELS = ("openai", "ollama_chat")
_FIELD_LABELS = {
    "model": "Model",
    "server": "Server",
    "key": "Key",
    "fast": "Fast",
    "fallback": "Fallback",
}


class ModelSetup(BaseScreen[None]):
    ABOUT = (
        "The test sends the model one greeting. An API key that you type is kept in keys.toml"
        " beside the settings, readable only by you, or in the keychain if `key_store` says so."
        " /fast uses the fast model, and the fallback"
        " model takes over when the main one keeps failing."
    )
    CSS_PATH = "model_setup.tcss"
    AUTO_FOCUS = "#providers"
    BINDINGS: ClassVar[list[BindingType]] = [
        key(
            "enter",
            "setup.confirm",
            "Go to the fields; from a field, test and save",
            "continue",
            priority=True,
        ),
        key("tab,down", "setup.next", "Go to the next field", "next"),
        key("shift+tab,up", "setup.previous", "Go to the previous field"),
        key("ctrl+l", "setup.list", "Choose among the models that the server has", "list models"),
        key("ctrl+s", "setup.save", "Save without a test", "save untested"),
        key("escape", "screen.back", "Go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.providers: RowList[Provider] = RowList(_provider_row, id="providers")
        self.fields = {name: Input(id=name, password=name == "key") for name in _FIELD_LABELS}
        self._status = Static(id="status")
        self._saved_provider_index = _saved_provider_index(self.services.settings)

    @property
    def _provider(self) -> Provider:
        return PROVIDERS[self.providers.index]

    @property
    def _can_list_models(self) -> bool:
        has_server = bool(self.fields["server"].value.strip())
        return has_server and self._provider.prefix in _PREFIXES_THAT_LIST_MODELS

    def compose(self) -> ComposeResult:
        yield Bar(lambda theme: (Text("Set up a model", theme.strong), Text()), id="title")
        yield self.providers
        for name, label in _FIELD_LABELS.items():
            self.fields[name].cursor_blink = False
            yield Horizontal(Static(label, classes="label"), self.fields[name], classes="field")
        yield self._status
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.providers.show(PROVIDERS, self._saved_provider_index or 0)
        self._reset_fields()

    def on_cursor_canvas_moved(self) -> None:
        self._reset_fields()

    def on_input_changed(self) -> None:
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "list" or self._can_list_models

    def action_next(self) -> None:
        self.focus_next()

    def action_previous(self) -> None:
        self.focus_previous()

    def action_confirm(self) -> None:
        if self.focused is self.providers:
            self.set_focus(self.fields["model"])
        else:
            self.start_worker(self._test_and_save, group="save")

    def action_list(self) -> None:
        self.start_worker(self._choose_from_server, group="save")

    def action_save(self) -> None:
        self.start_worker(self._save_untested, group="save")

    def _reset_fields(self) -> None:
        """Fill the fields with the saved settings, or with the selected provider's defaults."""
        provider = self._provider
        settings = self.services.settings
        prefix = f"{provider.prefix}/"
        values = {
            "model": provider.example,
            "server": provider.server,
            "fallback": settings.fallback_model,
        }
        if self.providers.index == self._saved_provider_index:
            values["model"] = _field_text(settings.model, prefix) or provider.example
            values["server"] = settings.api_base
            values["fast"] = _field_text(settings.fast_model, prefix)
        placeholders = {
            "model": "leave it empty to choose among the server's" if provider.server else "",
            "server": "the provider's own",
            "key": _key_placeholder(provider, Model(prefix, values["server"])),
            "fast": "optional: a quicker model of this provider, for /fast",
            "fallback": "optional: provider/model, for when the main one fails",
        }
        for name, field in self.fields.items():
            field.value = values.get(name, "")
            field.placeholder = placeholders.get(name, "")
        self._show_status(
            "Choose a provider, fill in the fields, and press Enter to test and save."
        )

    def _full_model_name(self, field: str) -> str:
        """Return the model in a field with the provider's prefix, or "" if the field is empty."""
        name = self.fields[field].value.strip()
        prefix = f"{self._provider.prefix}/"
        return prefix + name.removeprefix(prefix) if name else ""

    async def _chosen_model(self) -> Model:
        name = self._full_model_name("model")
        if not name:
            raise FieldtermError("Name a model first.")
        return await self._with_key(name)

    async def _with_key(self, name: str) -> Model:
        server, typed_key = self.fields["server"].value, self.fields["key"].value
        return await self.app.run_with_keys(with_key, name, server, typed_key)

    async def _choose_from_server(self) -> bool:
        """Fill in the model from the server's list. Returns whether one was chosen."""
        from fieldterm.agent.providers.model_list import list_models

        fields = self.fields
        try:
            prefix = f"{self._provider.prefix}/"
            server = await self._with_key(prefix)
            self._show_status(f"Asking {server.destination} for its models… Escape cancels.")
            names = await list_models(server)
        except FieldtermError as error:
            advice = "Check the server's address, or type the model's name."
            self._show_status(f"{describe(error)}\n{advice}", is_error=True)
            return False
        self._show_status(f"{server.destination} has {format_count(len(names), 'model')}.")
        chosen: str | None = names[0]
        if len(names) > 1:
            choices = [Choice(name, name) for name in names]
            chosen = await self.app.push_screen_wait(Picker("Choose a model", choices))
        if chosen:
            fields["model"].value = _field_text(prefix + chosen, prefix)
        return bool(chosen)

    async def _test_and_save(self) -> None:
        needs_name = self._can_list_models and not self._full_model_name("model")
        if needs_name and not await self._choose_from_server():
            return
        try:
            model = await self._chosen_model()
            self._show_status(f"Asking {model.name} at {model.destination}… Escape cancels.")
            reply = await self.services.engine.call(TryModel(model))
        except FieldtermError as error:
            self._show_status(f"That did not work: {describe(error)}", is_error=True)
            return
        await self._save(model, f"{model.name} says: {one_line(reply, 60) or '(nothing)'}")

    async def _save_untested(self) -> None:
        await self._save(await self._chosen_model(), "Saved.")

    async def _save(self, model: Model, confirmation: str) -> None:
        values = {
            "model": model.name,
            "api_base": self.fields["server"].value.strip(),
            "fast_model": self._full_model_name("fast"),
            "fallback_model": self.fields["fallback"].value.strip(),
        }
        if self.fields["key"].value.strip():
            await self.app.run_with_keys(save_key, model.destination, model.key)
        for name, value in values.items():
            await self.app.run_in_thread(save_setting, name, value)
            setattr(self.services.settings, name, value)
        self.app.show_message(confirmation)
        self.action_back()

    def _show_status(self, text: str, is_error: bool = False) -> None:
        theme = self.app.theme_styles
        self._status.update(Text(escape_controls(text), theme.error if is_error else theme.muted))


def _field_text(full_name: str, prefix: str) -> str:
    """Leave out the provider's prefix, unless the server's own name for the model has it too."""
    name = full_name.removeprefix(prefix)
    return full_name if name.startswith(prefix) else name


def _saved_provider_index(settings: Settings) -> int | None:
    model = Model(settings.model, settings.api_base)
    indexes = [index for index, each in enumerate(PROVIDERS) if each.prefix == model.provider]
    if not (model.name and indexes):
        return None
    # A provider's own service is listed before a compatible server that shares its prefix.
    return indexes[-1] if model.api_base else indexes[0]


def _key_placeholder(provider: Provider, model: Model) -> str:
    if provider.variable and os.environ.get(provider.variable):
        return f"${provider.variable} is set, and is used"
    try:
        if model.destination in key_stores():
            return "a key is saved; type to replace it"
    except (FieldtermError, OSError) as error:
        return describe(error)
    if provider.variable:
        return f"paste it here, or set ${provider.variable}"
    return "only if the server needs one"


def _provider_row(provider: Provider, width: int, theme: ThemeStyles) -> list[Text]:
    return [Text(provider.label)]
