"""Choosing the agent's provider and models, and testing the connection."""

import os
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Static

from fieldterm.agent.providers.models import PROVIDERS, Model, Provider, with_key
from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError, describe
from fieldterm.provider_keys import save_key, saved_keys
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, KeyBar
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.row_list import RowList
from fieldterm.settings import save_setting

_FIELDS = {"model": "Model", "server": "Server", "key": "Key", "fast": "Fast", "other": "Fallback"}


class ModelSetup(BaseScreen[None]):
    ABOUT = (
        "The test sends the model one greeting. A key that you type is kept in keys.toml beside the"
        " settings, readable only by you. /fast uses the fast model; the fallback takes over when"
        " the main one keeps failing."
    )
    CSS_PATH = "model_setup.tcss"
    AUTO_FOCUS = "#providers"
    BINDINGS: ClassVar[list[BindingType]] = [
        key(
            "enter", "setup.confirm", "Go to the fields; there, test and save", "go on", first=True
        ),
        key("tab,down", "setup.next", "Go to the next field", "next"),
        key("shift+tab,up", "setup.previous", "Go to the previous field"),
        key("ctrl+s", "setup.save", "Save without a test", "save untested"),
        key("escape", "screen.back", "Go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.providers: RowList[Provider] = RowList(_provider_line, id="providers")
        self.fields = {name: Input(id=name, password=name == "key") for name in _FIELDS}
        self.verdict = Static(id="verdict")

    def compose(self) -> ComposeResult:
        yield Bar(lambda ink: (Text("Set up a model", ink.strong), Text()), id="title")
        yield self.providers
        for name, label in _FIELDS.items():
            self.fields[name].cursor_blink = False
            yield Horizontal(Static(label, classes="label"), self.fields[name], classes="field")
        yield self.verdict
        yield KeyBar()

    def on_mount(self) -> None:
        settings = self.app.settings
        now = Model(settings.model, settings.api_base)
        fitting = [n for n, provider in enumerate(PROVIDERS) if provider.prefix == now.provider]
        self._saved = fitting[-1 if now.api_base else 0] if fitting and now.name else None
        self.providers.show(PROVIDERS, self._saved or 0)
        self._fill()

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        self._fill()

    def action_next(self) -> None:
        self.focus_next()

    def action_previous(self) -> None:
        self.focus_previous()

    def action_confirm(self) -> None:
        if self.focused is self.providers:
            self.set_focus(self.fields["model"])
        else:
            self.attempt(self._test, group="test")

    def action_save(self) -> None:
        self.attempt(lambda: self._save(self._chosen(), "Saved."), group="test")

    def _fill(self) -> None:
        provider, settings = PROVIDERS[self.providers.index], self.app.settings
        is_saved = self.providers.index == self._saved

        def short(name: str) -> str:
            return name.removeprefix(f"{provider.prefix}/") * is_saved

        values = {
            "model": short(settings.model) or provider.example,
            "server": settings.api_base if is_saved else provider.server,
            "fast": short(settings.fast_model),
            "other": settings.fallback_model,
        }
        hints = {
            "server": "the provider's own",
            "key": _key_hint(provider, Model(f"{provider.prefix}/", values["server"])),
            "fast": "optional: a quicker model of this provider, for /fast",
            "other": "optional: provider/model, for when the main one fails",
        }
        for name, field in self.fields.items():
            field.value, field.placeholder = values.get(name, ""), hints.get(name, "")
        self._tell("Choose a provider, fill in the fields, and press Enter to test and save.")

    def _full_name(self, field: str) -> str:
        name, provider = self.fields[field].value.strip(), PROVIDERS[self.providers.index]
        return name and f"{provider.prefix}/{name.removeprefix(f'{provider.prefix}/')}"

    def _chosen(self) -> Model:
        if not (name := self._full_name("model")):
            raise FieldtermError("Name a model first.")
        return with_key(name, self.fields["server"].value, self.fields["key"].value)

    async def _test(self) -> None:
        try:
            model = self._chosen()
            self._tell(f"Asking {model.name} at {model.destination}… Escape gives up.")
            said = await self.app.engine.call(p.TryModel(model))
        except FieldtermError as error:
            self._tell(f"That did not work: {describe(error)}", failed=True)
            return
        await self._save(model, f"{model.name} says: {one_line(said, 60) or '(nothing)'}")

    async def _save(self, model: Model, news: str) -> None:
        values = {
            "model": model.name,
            "api_base": self.fields["server"].value.strip(),
            "fast_model": self._full_name("fast"),
            "fallback_model": self.fields["other"].value.strip(),
        }
        if self.fields["key"].value.strip():
            await self.app.in_thread(save_key, model.destination, model.key)
        for name, value in values.items():
            await self.app.in_thread(save_setting, name, value)
            setattr(self.app.settings, name, value)
        self.app.tell(news)
        if self.is_active:
            self.dismiss()

    def _tell(self, words: str, failed: bool = False) -> None:
        self.verdict.update(
            Text(escape_controls(words), self.app.ink.error if failed else self.app.ink.muted)
        )


def _key_hint(provider: Provider, model: Model) -> str:
    if provider.variable and os.environ.get(provider.variable):
        return f"${provider.variable} is set, and is used"
    try:
        if model.destination in saved_keys():
            return "one is saved; type to replace it"
    except (FieldtermError, OSError) as error:
        return describe(error)
    return f"paste it here, or set ${provider.variable}" if provider.variable else "if it needs one"


def _provider_line(provider: Provider, width: int, ink: ThemeStyles) -> list[Text]:
    return [Text(provider.label)]
