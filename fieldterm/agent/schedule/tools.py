"""The tools that schedule messages, and `/schedule`. Their work is imported at the first call."""

from typing import Annotated

from msgspec import Meta

from fieldterm.agent.schedule.document_schedule import DocumentSchedule
from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult, tool
from fieldterm.chatlog.sources.own.tree import LogTree


class ScheduleTools:
    def __init__(self, schedule: DocumentSchedule, key: str, tree: LogTree) -> None:
        self._schedule = schedule
        self._key = key
        self._tree = tree
        self._tools = [
            tool(self.schedule_message, "schedule", "CONTROL_RUNTIME", exposure="on_demand"),
            tool(self.schedule_list, "schedule", "AGENT_STATE", exposure="on_demand"),
            tool(self.schedule_cancel, "schedule", "AGENT_STATE", exposure="on_demand"),
        ]

    def tools(self) -> list[Tool]:
        return self._tools

    async def schedule_message(
        self,
        context: ToolContext,
        text: str,
        delay: Annotated[float, Meta(ge=0)] | None = None,
        at: str = "",
        every: int | None = None,
        to: str = "",
    ) -> ToolResult:
        """Send yourself a reminder later, which starts a turn. delay: seconds from now. at: a local
        time, as 17:30 or in ISO 8601. every: seconds between repeats, 60 or more. to: another
        chat's name or address."""
        from fieldterm.agent.schedule.listing import record_fields
        from fieldterm.agent.schedule.new_record import Timing, new_record

        scheduler = self._schedule.scheduler()
        timing = Timing(delay, at, every)
        record = await new_record(scheduler, context, self._key, self._tree, text, timing, to)
        scheduler.save(record)
        fields = record_fields(scheduler, record)
        del fields["text"]
        return ToolResult(fields)

    async def schedule_list(self, context: ToolContext) -> ToolResult:
        """List the messages that you have scheduled, and tell the time."""
        from fieldterm.agent.schedule.listing import record_fields
        from fieldterm.agent.schedule.times import format_time

        scheduler = self._schedule.scheduler()
        records = scheduler.records_of(self._key)
        context.from_archive |= any(record.from_archive for record in records)
        scheduled = [record_fields(scheduler, record) for record in records]
        return ToolResult({"now": format_time(scheduler.clock()), "scheduled": scheduled})

    async def schedule_cancel(self, context: ToolContext, id: str) -> ToolResult:
        """Cancel a message that you have scheduled, with all its repeats."""
        from fieldterm.agent.schedule.listing import find_record

        scheduler = self._schedule.scheduler()
        scheduler.cancel(find_record(scheduler.records_of(self._key), id))
        return ToolResult({"cancelled": id})

    async def command(self, argument: str) -> str:
        from fieldterm.agent.schedule.command import schedule_command

        return schedule_command(self._schedule.scheduler(), self._key, argument)
