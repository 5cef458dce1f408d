PERIOD = "%Y-%m"  # Or "%G-W%V" for weeks, or "%Y-%m-%d" for days.

by_period = dollars_by(lambda row: row.time.strftime(PERIOD) if row.time else "no date")
chart(dict(sorted(by_period.items())), title="Dollars over time")
