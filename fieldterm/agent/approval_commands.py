"""The slash commands `/mode` and `/approvals`."""

from fieldterm.agent.approvals.saved import Grant, load_grants, update_grants
from fieldterm.agent.session import Session
from fieldterm.agent.tools.approvals import grant_folder
from fieldterm.agent.types import MODES
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings


async def mode_command(session: Session, argument: str) -> str:
    approvals = session.approvals
    if argument in MODES:
        approvals.choose_mode(argument)
        return f"This chat is in {argument} mode: it {MODES[argument]}."
    if argument:
        raise FieldtermError(f"/mode takes one of: {', '.join(MODES)}.")
    current = approvals.mode or load_settings().approval_mode
    return "\n".join(
        f"{'*' if mode == current else ' '} {mode:<11} {about}" for mode, about in MODES.items()
    )


async def approvals_command(session: Session, argument: str) -> str:
    approvals = session.approvals
    match argument.split():
        case []:
            pass
        case ["reset"]:
            approvals.saved_decisions.clear()
            approvals.forget_turn()
            if grants := _grants_here(session):
                update_grants(remove=grants)
        case ["revoke", number]:
            by_number = {str(index): grant for index, grant in enumerate(_grants_here(session), 1)}
            if number not in by_number:
                raise FieldtermError(f"No lasting answer has the number {number}. See /approvals.")
            update_grants(remove=[by_number[number]])
        case _:
            raise FieldtermError(
                "Write /approvals to look, or /approvals reset to be asked again."
                " /approvals revoke N takes back one lasting answer."
            )
    lines = [
        f"This chat may {action}." if is_allowed else f"This chat may never {action}."
        for action, is_allowed in approvals.saved_decisions.items()
    ]
    lines += [f"Allowed until your next message: {name}" for name in approvals.turn_grants]
    lines += [f"Denied until your next message: {name}" for name in approvals.turn_denials]
    for index, grant in enumerate(_grants_here(session), 1):
        call = f"{grant.tool} {one_line(grant.command, 200)}".strip()
        lines.append(f"{index}. Always allowed in this folder: {call}")
    lines += [f"The settings say {rule}: {name}" for name, rule in load_settings().approve.items()]
    return "\n".join(lines) or "This chat has no saved answers: you are asked each time."


def _grants_here(session: Session) -> list[Grant]:
    folder = grant_folder(session.scope, session.host.folder)
    return [grant for grant in load_grants() if grant.folder == folder]
