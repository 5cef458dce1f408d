"""The times of the HTML log, which are written in the account's language and zone."""

import re
from datetime import UTC, datetime, timedelta, timezone
from functools import cache, lru_cache
from typing import Any

_MAX_CHARS = 80
_YEAR = re.compile(r"(?<![0-9])20[0-9]{2}(?![0-9])")
_CLOCK = re.compile(
    r"([0-9]{1,2})(?:[:.]|시 )([0-9]{2}|[0-9](?=분))(?:[:.]|분 )([0-9]{1,2})초?(?![0-9])"
)
_OFFSET = re.compile(r"(?:GMT|UTC)([+\-\u2212])([0-9]{1,2})(?::?([0-5][0-9]))?")
_NUMERIC_DATE = re.compile(r"([0-9]{1,4})[./\-年] ?([0-9]{1,2})[./\-月] ?([0-9]{1,4})[.日]?")


def looks_like_time(line: str) -> bool:
    return len(line) <= _MAX_CHARS and bool(_YEAR.search(line) and _CLOCK.search(line))


def read_time(text: str) -> float:
    """Return Unix seconds, or 0 if the text cannot be read."""
    if not looks_like_time(text):
        return 0.0
    text = " ".join(text.split())
    # dateparser takes these for Israel's and America's zones.
    text = text.replace(" IST", " GMT+5:30")
    if "年" in text:
        text = text.replace("CST", "GMT+8")
    zone = UTC
    if (offset := _OFFSET.search(text)) and int(offset[2]) < 24:
        length = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        zone = timezone(length if offset[1] == "+" else -length)
        text = text.replace(offset[0], "")
    if date := _NUMERIC_DATE.match(text):
        # Languages that put the month first write it as a word, so this is in order of size.
        first, month, last = date.groups()
        year, day = (first, last) if len(first) == 4 else (last, first)
        text = f"{year}-{month:0>2}-{day:0>2} {text[date.end() :]}"
    clock = _CLOCK.search(text)
    if clock is None:
        return 0.0
    # Parsing is slow, so it is done once for each hour.
    hour = _parse(text.replace(clock[0], f"{clock[1]}:00:00"), "YMD" if date else "DMY")
    if hour is None:
        return 0.0
    return hour.replace(tzinfo=hour.tzinfo or zone).timestamp() + 60 * int(clock[2]) + int(clock[3])


@lru_cache(maxsize=16)
def _parse(text: str, order: str) -> datetime | None:
    try:
        moment: datetime | None = _parser(order).get_date_data(text).date_obj
    except (ValueError, OverflowError):
        return None
    return moment


@cache
def _parser(order: str) -> Any:
    from dateparser.date import DateDataParser  # Slow to import, and JSON logs do not need it.

    settings = {"PARSERS": ["absolute-time"], "STRICT_PARSING": True, "DATE_ORDER": order}
    return DateDataParser(try_previous_locales=True, settings=settings)
