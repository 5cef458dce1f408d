"""How a person chooses a role, and sees each role's chain of models."""

from fieldterm.agent.providers.models import ROLES, Model, Models
from fieldterm.errors import FieldtermError


def with_named_role(models: Models, name: str) -> Models:
    """A role that a person asks for must be set, so that no other model answers unnoticed."""
    role = next((role for role in ROLES if role == name), None)
    if role is None:
        raise FieldtermError(f"There is no role '{name}'. The roles are {', '.join(ROLES)}.")
    if role != "default" and not models.role_chain(role):
        raise FieldtermError(f"The role {role} has no model. Set `roles.{role}` in the settings.")
    return models.for_role(role)


def describe_roles(models: Models) -> str:
    lines = []
    for role in ROLES:
        is_set = role == "default" or models.role_chain(role)
        chain = models.for_role(role).main_and_fallback() if is_set else []
        lines.append(f"{role}: {', then '.join(map(_describe_model, chain)) or 'not set'}")
    return "\n".join([*lines, "/role NAME TEXT sends one message to a role."])


def _describe_model(model: Model) -> str:
    details = []
    if model.spare_keys:
        details.append(f"{len(model.all_keys)} keys")
    if model.thinking:
        details.append(f"thinking {model.thinking}")
    return f"{model.name} ({', '.join(details)})" if details else model.name
