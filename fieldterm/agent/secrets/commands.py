"""The slash command `/redact`."""

from collections import Counter

from fieldterm.agent.secrets.chat_secrets import LAYERS, ChatSecrets
from fieldterm.agent.secrets.saved import save_secret
from fieldterm.errors import FieldtermError

_USAGE = (
    "Write /redact on|off, /redact LAYER on|off, /redact block on|off or /redact forget NAME."
    " /redact lists the layers."
)


async def redact_command(secrets: ChatSecrets, argument: str) -> str:
    match argument.split():
        case []:
            return _report(secrets)
        case ["forget", name]:
            if name not in secrets.variables:
                raise FieldtermError(f"This repository has no secret named {name}.")
            save_secret(secrets.root, name, None)
            secrets.forget(name)
            return f"Commands no longer get ${name}."
        case ["on" | "off" as state]:
            secrets.switches["all"] = state == "on"
        case [name, "on" | "off" as state] if name in LAYERS or name == "block":
            secrets.switches[name] = state == "on"
        case _:
            raise FieldtermError(_USAGE)
    secrets.refresh()
    return _report(secrets)


def _report(secrets: ChatSecrets) -> str:
    redaction = "on" if secrets.requests else "off"
    files = "blocked" if secrets.blocks_files else "not blocked"
    lines = [f"Redaction before logging is {redaction}. Credential files are {files}."]
    if secrets.variables:
        lines.append(f"Commands get: {', '.join(secrets.variables)}")
    sources = [f"{name} {counts.total()}" for name, counts in secrets.counts.items() if counts]
    if sources:
        lines.append(f"Replaced, by source: {', '.join(sources)}")
    totals = sum(secrets.counts.values(), Counter[str]())
    for layer, about in LAYERS.items():
        state = "on" if layer in secrets.layers else "off"
        lines.append(f"{layer:<16}{state:<4}{totals[layer]:>4}  {about}")
    return "\n".join(lines)
