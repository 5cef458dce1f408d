"""Collects the stream rules for a turn, from the person's settings and the checkout's."""

from fieldterm.agent.context import Warn
from fieldterm.agent.project.consent import has_consent
from fieldterm.agent.project.settings import load_project_settings
from fieldterm.agent.repo.scope import Scope
from fieldterm.chatlog.sources.own.records import Reminder
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError, describe
from fieldterm.settings import Settings, StreamRule


def load_stream_rules(
    settings: Settings, scope: Scope | None, tree: LogTree, warn: Warn
) -> list[StreamRule]:
    """Return the rules that have not fired on this branch. A checkout's give way by name."""
    project_rules = _project_rules(scope, warn) if scope else []
    rules = {rule.name: rule for rule in (*project_rules, *settings.stream_rules)}
    if not rules:
        return []
    steps = (entry.step for entry in tree.path_to(tree.head))
    fired = {step.rule for step in steps if isinstance(step, Reminder)}
    return [rule for name, rule in rules.items() if name not in fired]


def _project_rules(scope: Scope, warn: Warn) -> list[StreamRule]:
    try:
        project = load_project_settings(scope.root)
        rules = project.get("stream_rules", list[StreamRule], [])
    except (FieldtermError, OSError) as error:
        warn(f"The checkout's stream rules are not used: {describe(error)}")
        return []
    if rules and not has_consent(project.file):
        warn("The checkout's stream rules are not used until you /trust its settings.")
        return []
    return rules
