import time
from datetime import datetime

import pytest

from fieldterm.agent.schedule.times import due_time, format_time


@pytest.fixture
def new_york(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        ("17:30", "2031-03-08 17:30:00-05:00"),
        ("9:00", "2031-03-09 09:00:00-04:00"),  # The clocks go forward that night.
        ("2031-03-10T08:00", "2031-03-10 08:00:00-04:00"),
        ("2031-03-10T08:00Z", "2031-03-10 04:00:00-04:00"),
    ],
)
def test_a_time_is_local_unless_it_names_a_zone(new_york, at, expected):
    noon = datetime.fromisoformat("2031-03-08T12:00-05:00").timestamp()
    assert format_time(due_time(noon, None, at, None)) == expected
