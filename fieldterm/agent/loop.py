"""The agent loop. A turn asks the model, runs the tools that it calls, and asks it again.

One response of the model, with its calls, is a round. The turn ends when the model calls no tool,
when a tool's result says to stop, or at the limit on rounds.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from fieldterm.agent.compaction.compactor import Compactor
from fieldterm.agent.context import ContextPart, Warn
from fieldterm.agent.events import Activity, Emit, TurnEvent
from fieldterm.agent.hooks import Hooks
from fieldterm.agent.message_expansion import ExpandMessage, MessageCallLog
from fieldterm.agent.providers.client import ModelClient
from fieldterm.agent.providers.consent import Consent
from fieldterm.agent.providers.failures import ModelError
from fieldterm.agent.steering import Steering
from fieldterm.agent.tools.approvals import Approver
from fieldterm.agent.tools.definition import JsonObject, ToolCancelledError, ToolContext, ToolResult
from fieldterm.agent.tools.dispatcher import call_tool
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.agent.turn_log import CallLog, TurnLog
from fieldterm.agent.types import TurnResult
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import format_count
from fieldterm.errors import FieldtermError, describe
from fieldterm.logs import logger

MAX_ROUNDS = 64
_SKIPPED = {"error": True, "message": "Not run: an earlier call ended the turn."}
_STOPPED = {"error": True, "message": "Stopped. It may have done part of its work."}


@dataclass(frozen=True, kw_only=True)
class TurnSetup:
    """Everything that one turn works with."""

    log: TurnLog
    model: ModelClient
    tools: ToolSet
    build_context: Callable[[Warn], Awaitable[list[ContextPart]]]
    hooks: Hooks
    approver: Approver
    emit: Emit
    cancel_reason: Callable[[], r.Ending] = lambda: "stopped"
    """Returns the ending to record if the turn is cancelled."""
    expand_message: ExpandMessage | None = None
    compactor: Compactor | None = None
    """With none, an overflow drops the oldest turns."""
    refresh_context: Callable[[Warn], Awaitable[list[ContextPart]]] | None = None
    """Returns the context anew if a round's calls have changed it, and otherwise nothing."""
    take_job_reports: Callable[[], str] = str
    """Returns the message about background jobs that have ended since it was last called."""
    write_mail: Callable[[], None] = lambda: None
    """Adds the messages that have arrived to the log."""
    steering: Steering = field(default_factory=Steering)
    clean_up: Callable[[], Awaitable[None]] | None = None
    """Runs when the model is done, and not when the turn asks, waits, fails or is stopped."""


async def run_turn(message: r.Request | r.Wake, setup: TurnSetup) -> TurnResult:
    """Run one turn. It also ends properly, and returns its result, if it fails or is cancelled."""
    log = setup.log
    result = TurnResult(chat=log.tree.info().id, reply="", model=setup.model.models.label)
    with log.chat.locked():
        setup.emit(Activity("starting"))
        log.chat.append(message, sync=True)
        try:
            ending = await _run_rounds(message, setup, result)
            if ending == "done" and setup.clean_up:
                await setup.clean_up()
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            ending = setup.cancel_reason()
            result.problem = "The turn was stopped."
        except ModelError as error:
            ending = "failed"
            result.error_kind = error.kind
            result.problem = log.secrets.hide(f"No answer: {error}")
        except Exception as error:
            if not isinstance(error, FieldtermError):
                logger().exception("A turn failed")
            ending = "failed"
            result.problem = log.secrets.hide(describe(error))
        setup.emit(TurnEvent.ENDING)
        await log.write_end(ending, result)
    logger().info("A turn ended (%s) after %d rounds", ending, result.rounds)
    result.ending = ending
    result.span = log.span_from(message)
    result.tool_calls = log.calls
    result.left_machine = setup.model.sent_archive_text
    return result


async def _run_rounds(message: r.Step, setup: TurnSetup, result: TurnResult) -> r.Ending:
    """Fill in `result` round by round, so that it is right whenever the turn is cut short."""
    log = setup.log
    await log.save_states_before(message)
    context = await setup.build_context(log.warn)
    await _write_invoked_skill(message, setup)
    max_rounds = max(1, min(setup.approver.permissions.rounds, MAX_ROUNDS))
    seen_revisions: dict[str, int] = {}

    while result.rounds < max_rounds:
        log.write_warnings()
        if reports := setup.take_job_reports():
            log.chat.append(r.Steer(*log.chat.next_node(), reports, about_jobs=True))
        setup.write_mail()
        if result.rounds > 0 and log.tree.waiting:
            log.write_queued_messages()
            setup.emit(TurnEvent.QUEUE_DELIVERED)
        setup.steering.begin_round()

        log.write_setup(result.model, context, setup.tools)
        if setup.compactor:
            response = await setup.compactor.respond(context)
        else:
            response = await setup.model.respond(context, setup.tools)
        result.rounds += 1
        result.reply = log.reply_text(response)
        result.cut_short = response.cut_short
        if not response.calls:
            if not result.reply.strip() and not setup.model.models.script:
                log.warn("The model's reply was empty.")
            return "done"

        tool_results = await _run_calls(response, setup, seen_revisions)
        if ending := _requested_ending(tool_results, result):
            return ending
        if setup.refresh_context:
            context = await setup.refresh_context(log.warn) or context

    rounds = format_count(result.rounds, "round")
    result.problem = f"Stopped at the cap of {rounds}. Send a message to go on."
    return "capped"


async def _write_invoked_skill(message: r.Step, setup: TurnSetup) -> None:
    """This is part of the turn, so that a skill's commands can be approved and stopped."""
    if setup.expand_message is None or not isinstance(message, r.Request):
        return
    log = setup.log
    call_log = MessageCallLog(log, message.id, r.ToolCall("", "skill", ""), setup.tools, setup.emit)
    if invoked := await setup.expand_message(message.text, _tool_context(setup, call_log, {})):
        name, text = invoked
        log.chat.append(r.Steer(*log.chat.next_node(), log.secrets.hide(text), skill=name))


async def _run_calls(
    response: r.Replied, setup: TurnSetup, seen_revisions: dict[str, int]
) -> list[ToolResult]:
    """Run a response's calls in order. Those after a question or a wait are skipped."""
    results: list[ToolResult] = []
    for call in response.calls:
        call_log = CallLog(setup.log, response.node, call, setup.tools, setup.emit)
        context = _tool_context(setup, call_log, seen_revisions)
        if any(result.question or result.awaited for result in results):
            call_log.write_result(ToolResult(_SKIPPED), context, seconds=0)
        else:
            results.append(await _run_call(call_log, context, setup))
        await setup.log.save_notes()
    return results


async def _run_call(call_log: CallLog, context: ToolContext, setup: TurnSetup) -> ToolResult:
    """Run one call. It gets a result in the log even if the turn is cancelled meanwhile."""
    call = call_log.call
    clock = setup.approver.approvals.clock
    started = clock()
    result = ToolResult(_STOPPED, cancelled="stopped")
    try:
        setup.emit(TurnEvent.CALL_STARTED)
        setup.emit(Activity(f"calling {call.tool}"))
        result = await _dispatch(setup, call_log, context, call.tool, call.arguments)
        return result
    except ToolCancelledError as cancelled:
        if cancelled.result.cancelled:  # The tool has its own account of how far it got.
            result = cancelled.result
        raise
    finally:
        setup.emit(TurnEvent.CALL_ENDED)
        call_log.write_result(result, context, seconds=clock() - started)


async def _run_nested_call(
    setup: TurnSetup, call_log: CallLog, context: ToolContext, name: str, arguments: JsonObject
) -> ToolResult:
    """Run a call that a program makes. It is logged under the program's call, even if cut off."""
    tool = setup.tools.by_name().get(name)
    context.steering = Steering()  # A program needs each call's real result, so messages wait.
    result = ToolResult(_STOPPED, cancelled="stopped")
    try:
        result = await _dispatch(setup, call_log, context, name, arguments, from_program=True)
        return result
    finally:
        call_log.write_nested_call(name, tool, arguments, result, context)


async def _dispatch(
    setup: TurnSetup,
    call_log: CallLog,
    context: ToolContext,
    name: str,
    arguments: JsonObject | str,
    from_program: bool = False,
) -> ToolResult:
    if reason := setup.tools.switched_off(name):
        message = f"The tool {name} was switched off by {reason}. Do without it."
        return ToolResult({"error": True, "tool": name, "message": message}, cancelled="refused")
    return await call_tool(
        name,
        arguments,
        tools=setup.tools.by_name(),
        hooks=setup.hooks,
        approve=setup.approver.approve_call,
        listener=call_log,
        context=context,
        from_program=from_program,
    )


def _tool_context(
    setup: TurnSetup, call_log: CallLog, seen_revisions: dict[str, int]
) -> ToolContext:
    models = setup.model.models
    tree = setup.log.tree
    context = ToolContext(
        folder=setup.log.chat.document,
        caller=models.label,
        scope=setup.approver.permissions.scope,
        leaves_machine=bool(models.remote_destinations()),
        from_archive=tree.entries[call_log.node].from_archive,
        secrets=setup.log.secrets,
        secret_variables=setup.log.chat_secrets.variables,
        can_ask=setup.approver.can_ask,
        client_secrets=models.secrets,
        seen_revisions=seen_revisions,
        awaited_jobs=tree.awaited.jobs if tree.awaited else (),
        approve=setup.approver.approve,
        may_send_archive_text=Consent(setup.approver, setup.log, models.secrets).allows,
        report_progress=call_log.write_progress,
        steering=setup.steering,
    )
    context.call_tool = partial(_run_nested_call, setup, call_log, context)
    return context


def _requested_ending(tool_results: list[ToolResult], result: TurnResult) -> r.Ending | None:
    """If a tool has asked to end the turn, say why in `result` and return the ending."""
    if any(tool_result.ends_turn for tool_result in tool_results):
        return "done"
    last = tool_results[-1]
    if last.awaited:
        jobs = ", ".join(last.awaited.jobs)
        result.reply = f"Waiting for {jobs}. No model is called meanwhile."
        return "awaiting"
    if last.question:
        result.choices = last.question.choices
        numbered = [f"{number}. {choice}" for number, choice in enumerate(result.choices, 1)]
        result.reply = "\n".join([last.question.text, *numbered])
        return "asked"
    return None
