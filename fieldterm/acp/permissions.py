"""Puts the agent's approvals to the editor, as requests for permission."""

from pathlib import Path

import acp
from acp import schema

from fieldterm.acp.content import code_block, hunk_contents, text_content
from fieldterm.agent.decisions import APPROVING, Decision
from fieldterm.agent.types import Approval


async def ask_editor(
    editor: acp.Client, session_id: str, approval: Approval, call_id: str, root: Path
) -> Decision:
    """Return the person's decision. Any answer but one of the options is a no."""
    content = [text_content(code_block(approval.detail))] if approval.detail else []
    for diff in approval.diffs:
        content += hunk_contents(diff, root)
    call = schema.ToolCallUpdate(
        tool_call_id=call_id or approval.id,
        title=approval.question,
        status="pending",
        content=content,
    )
    options = _options(approval)
    try:
        response = await editor.request_permission(
            session_id=session_id, tool_call=call, options=list(options.values())
        )
    except (acp.RequestError, ValueError):  # The editor failed, or its answer is not valid.
        return "no"
    if not isinstance(response.outcome, schema.AllowedOutcome):
        return "no"
    chosen = response.outcome.option_id
    decision: Decision = next((offered for offered in options if offered == chosen), "no")
    if call_id and decision in APPROVING:
        update = schema.ToolCallProgress(tool_call_id=call_id, status="in_progress")
        await editor.session_update(session_id=session_id, update=update)
    return decision


def _options(approval: Approval) -> dict[Decision, schema.PermissionOption]:
    can_remember = not approval.is_once_only
    choices: list[tuple[Decision, str, schema.PermissionOptionKind, bool]] = [
        ("once", "Yes, once", "allow_once", True),
        ("chat", "Yes, always in this chat", "allow_always", can_remember),
        ("always", f"Yes, always {approval.always} here", "allow_always", bool(approval.always)),
        ("no", "No", "reject_once", True),
        ("never", "No, never in this chat", "reject_always", can_remember),
        ("undo", "No, and undo the edits", "reject_once", approval.can_undo),
    ]
    return {
        decision: schema.PermissionOption(option_id=decision, name=name, kind=kind)
        for decision, name, kind, is_offered in choices
        if is_offered
    }
