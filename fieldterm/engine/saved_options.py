"""The models and permissions with which a chat goes on after its engine has restarted.

They are saved outside the document, without keys. A document from someone else must not bring a
server or approvals of its own.
"""

from msgspec.structs import replace

from fieldterm.agent.conversation import Conversation
from fieldterm.agent.providers.models import Model, Models, with_key
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.redaction import secrets_in_environment


def options_to_save(chat: Conversation) -> tuple[Models, Permissions]:
    models = chat.models.map(lambda model: replace(model, key="", spare_keys=[]))
    permissions = chat.permissions
    if chat.session.host.hooks("guard"):
        # A restarted engine has no guards, so a `--yes` that relied on them must not hold there.
        permissions = replace(permissions, yes=False, mode=None)
    return replace(models, secrets=[]), permissions


def with_keys_found_again(models: Models) -> Models:
    return replace(models.map(_with_key), secrets=secrets_in_environment())


def _with_key(model: Model) -> Model:
    return replace(with_key(model.name_in_settings, model.api_base), thinking=model.thinking)
