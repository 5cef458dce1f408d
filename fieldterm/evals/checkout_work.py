"""What the agent did in a checkout, read from the log of its chat."""

from collections.abc import Sequence
from pathlib import Path

from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.chatlog.sources.work import work_of
from fieldterm.engine.evidence.results import CommandRun

_STARTING_TOOLS = ("bash", "repo.run")


def files_written(records: Sequence[r.Record]) -> list[str]:
    results = [record for record in records if isinstance(record, r.Result)]
    return [edit.path for result in results for edit in result.files]


def commands_run(records: Sequence[r.Record]) -> list[CommandRun]:
    """Return the commands in order. One that was refused did not run."""
    tree = LogTree(Path())
    for record in records:
        tree.apply(record)
    runs = []
    for block in (block for entry in tree.entries.values() for block in entry.calls.values()):
        if block.tool is None or block.tool.cancelled == "refused":
            continue
        for command in work_of(block).commands:
            runs.append(CommandRun(command.text, not command.failed, command.exit_status))
        for call in block.tool.calls:
            if call.name in _STARTING_TOOLS and call.cancelled != "refused":
                runs.append(CommandRun(call.gist, not call.failed))
    return runs
