"""`/schedule`, by which the person sees and cancels the scheduled messages of a whole document."""

from msgspec.structs import replace

from fieldterm.agent.schedule.listing import describe_state, find_record
from fieldterm.agent.schedule.records import Scheduled
from fieldterm.agent.schedule.scheduler import Scheduler
from fieldterm.agent.schedule.times import format_interval, format_time
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.errors import FieldtermError

_USAGE = "Write /schedule, /schedule ID, /schedule cancel ID|all or /schedule adopt ID."
_EXCERPT_CHARS = 66


def schedule_command(scheduler: Scheduler, key: str, argument: str) -> str:
    scheduler.catch_up()
    records, unreadable = scheduler.store.read()
    match argument.split():
        case []:
            lines = []
            for record in records:
                lines.append(_heading(scheduler, record, key))
                lines.append(f"  {one_line(record.text, _EXCERPT_CHARS)}")
            if any(record.owner != scheduler.owner for record in records):
                lines.append("/schedule adopt ID lets this installation send one.")
            for name in unreadable:
                lines.append(f"schedule/{one_line(name, 40)} is damaged, or from a later release.")
            return "\n".join(lines) or "Nothing is scheduled."
        case ["cancel", "all"]:
            for record in records:
                scheduler.cancel(record)
            return f"Cancelled {format_count(len(records), 'scheduled message')}."
        case ["cancel", record_id]:
            record = find_record(records, record_id)
            scheduler.cancel(record)
            return f"Cancelled {record.id}: {one_line(record.text, 50)}"
        case ["adopt", record_id]:
            record = replace(find_record(records, record_id), owner=scheduler.owner)
            scheduler.save(record)
            if scheduler.store.current(record) is None:
                return f"The chat of {record.id} has been deleted, so it was removed."
            return _heading(scheduler, record, key)
        case [record_id] if record_id not in ("cancel", "adopt"):
            record = find_record(records, record_id)
            heading = _heading(scheduler, record, key)
            return f"{heading}\nDue: {format_time(record.due)}\n\n{record.text}"
    raise FieldtermError(_USAGE)


def _heading(scheduler: Scheduler, record: Scheduled, key: str) -> str:
    parts = [describe_state(scheduler, record)]
    if record.every:
        parts.append(f"every {format_interval(record.every)}")
    if record.chat != key:
        parts.append(f"from the chat of {scheduler.chats.title(record.chat)}")
    if record.to:
        parts.append(f"to {one_line(record.to, 40)}")
    return f"{record.id} {' · '.join(parts)}"
