"""Describes scheduled messages, for the model and for the person."""

from collections.abc import Sequence

from fieldterm.agent.schedule.records import Scheduled
from fieldterm.agent.schedule.scheduler import Scheduler
from fieldterm.agent.schedule.times import format_interval, format_time
from fieldterm.agent.tools.definition import JsonObject
from fieldterm.errors import FieldtermError


def find_record(records: Sequence[Scheduled], record_id: str) -> Scheduled:
    for record in records:
        if record.id == record_id:
            return record
    known = ", ".join(record.id for record in records) or "none"
    raise FieldtermError(f"There is no scheduled message '{record_id[:40]}'. There are: {known}.")


def record_fields(scheduler: Scheduler, record: Scheduled) -> JsonObject:
    fields: JsonObject = {"id": record.id, "due": format_time(record.due)}
    fields["state"] = describe_state(scheduler, record)
    if record.every:
        fields["every"] = record.every
    if record.to:
        fields["to"] = record.to
    return fields | {"text": record.text}


def describe_state(scheduler: Scheduler, record: Scheduled) -> str:
    if record.owner != scheduler.owner:
        return "made by another installation, so never sent"
    if record.id in scheduler.queued:
        return "due, and waiting for the chat's next turn"
    if failure := scheduler.failures.get(record.id):
        return f"failed, and tried each minute ({failure.problem})"
    seconds = record.due - scheduler.clock()
    return f"in {format_interval(seconds)}" if seconds >= 1 else "due now"
