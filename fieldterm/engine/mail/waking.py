"""Chooses the models and permissions of a turn that a message starts."""

from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fieldterm.agent.conversation import Conversation
from fieldterm.agent.mail.directory import options_path
from fieldterm.agent.mail.message import Message
from fieldterm.agent.providers.models import Models, choose_models
from fieldterm.agent.types import Permissions
from fieldterm.engine.saved_options import options_to_save, with_keys_found_again
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically
from fieldterm.settings import load_settings

VERSION = 1
_MODES_THAT_APPROVE = ("yolo", "unattended")


class _Saved(Struct):
    models: Models
    permissions: Permissions
    version: int = VERSION


class WakeOptions:
    """`is_watched` says whether an app could ask a person."""

    def __init__(self, chat: Conversation, is_watched: Callable[[], bool]) -> None:
        self._chat = chat
        self._is_watched = is_watched
        self._saved: tuple[Models, Permissions] | None = None

    def save(self, address: str) -> None:
        """Keep those of the chat's latest turn, if they have changed. A script is not kept."""
        chat = self._chat
        if chat.models.main and self._saved != (chat.models, chat.permissions):
            saved = _Saved(*options_to_save(chat))
            write_atomically(options_path(address), msgspec.json.encode(saved))
            self._saved = chat.models, chat.permissions

    def choose(self, message: Message, address: str) -> tuple[Models, Permissions]:
        """Use the latest turn's, else those that were saved, else the settings' model."""
        chat = self._chat
        models, permissions = chat.models, chat.permissions
        if models.label and message.kind in ("child", "parent"):
            return models, permissions
        if not models.label:
            models, permissions = _restored(address)
        permissions = replace(permissions, attended=self._is_watched())
        if message.is_from_outside:
            # A flag approved what the person asked for then, and not what others ask for now.
            permissions = replace(permissions, yes=False, allow_remote=False)
            if permissions.mode in _MODES_THAT_APPROVE:
                permissions.mode = None
                chat.session.approvals.follow_flag(None)
        return models, permissions


def _restored(address: str) -> tuple[Models, Permissions]:
    try:
        saved = msgspec.json.decode(read_text(options_path(address)), type=_Saved)
    except (OSError, FieldtermError, msgspec.DecodeError):
        saved = None
    if saved is None or saved.version > VERSION:
        return choose_models(load_settings()), Permissions()
    return with_keys_found_again(saved.models), saved.permissions
