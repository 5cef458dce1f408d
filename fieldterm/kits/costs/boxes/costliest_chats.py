# A chat's cost includes its sub-agents'. `fieldterm show CHAT` tells what came of it.
titles = {row.name: row.title for row in costs}
[
    {
        "dollars": f"{amount:,.2f}",
        "share": f"{amount / total_cost:.0%}",
        "chat": name,
        "title": titles[name],
    }
    for name, amount in list(dollars_by(lambda row: row.name).items())[:50]
] or "No chat has a known cost."
