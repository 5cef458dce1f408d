# A chat's cost includes its sub-agents'. `fieldterm show CHAT` tells what came of it.
titles = {row.name: row.title for row in costs}
[
    {"dollars": amount, "share": f"{amount / total_cost:.0%}", "title": titles[name], "chat": name}
    for name, amount in list(dollars_by(lambda row: row.name).items())[:50]
]
