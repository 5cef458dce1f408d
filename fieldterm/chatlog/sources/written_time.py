"""Times that a source writes as text."""

from datetime import UTC, datetime

from fieldterm.chatlog.sources.loose import as_time


def written_time(value: object) -> float:
    """Unix seconds from ISO 8601, in UTC unless it names a zone, or from a number. Else 0."""
    if not isinstance(value, str):
        return as_time(value)
    try:
        moment = datetime.fromisoformat(value.strip())
        return max(0.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        return 0.0
