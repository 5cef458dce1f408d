# These are the list prices of the providers' APIs. A subscription's bill is something else.
from collections import Counter

costs = archive.costs()
total_cost = sum(row.cost for row in costs)


def dollars_by(key):
    """Add up the cost for each value of key(row), largest first."""
    totals = Counter()
    for row in costs:
        totals[key(row)] += row.cost
    return {name: round(amount, 2) for name, amount in totals.most_common() if amount}


parts = {
    "cache reads": sum(row.cache_read for row in costs),
    "cache writes": sum(row.cache_write for row in costs),
    "output": sum(row.output for row in costs),
    "other input": sum(row.input for row in costs),
}
parts["not itemised"] = total_cost - sum(parts.values())

if total_cost:
    shown = {name: round(amount, 2) for name, amount in parts.items() if amount >= 0.005}
    display(chart(shown, title=f"${total_cost:,.2f} at list prices, by kind of token"))
else:
    print("None of your chats has a known cost. `fieldterm index` adds chats.")
if unpriced := sum(row.unpriced_tokens for row in costs):
    print(f"That leaves out {unpriced:,} tokens of models that have no known price.")
