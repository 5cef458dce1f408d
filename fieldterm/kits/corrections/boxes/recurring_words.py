# What you have had to say in several chats may belong in AGENTS.md or CLAUDE.md.
from collections import defaultdict

COMMON_WORDS = """
about actually add after again all already also and any are back because been before being better
both but can change check code could did didn't does doesn't doing don't done each else even file
first for from get good had has have here hmm how i'd i'm instead into isn't it's its just keep know
let let's like look looks make maybe mean meant might more much need needed needs new not now okay
one only other our out please probably rather really right run same see seems should shouldn't some
something sorry still stop such sure than that that's the their them then there these they thing
think this those too try use used using very wait want was way well were what when where whether
which while why will with without won't work works would wrong yeah yes yet you your
"""
ignored = set(COMMON_WORDS.split())

with_word = defaultdict(list)
for row in corrections:
    words = re.findall(r"[^\W\d][\w']{2,}", row.text.lower().replace("’", "'"))
    for word in sorted(set(words) - ignored):
        with_word[word].append(row)


def example(word, rows):
    """Return the words around this one, in the shortest correction that has it."""
    text = min((row.text for row in rows), key=len)
    start = max(0, text.lower().find(word) - 25)
    return ("…" if start else "") + text[start : start + 70]


recurring = [
    {"chats": len({row.chat for row in rows}), "word": word, "for example": example(word, rows)}
    for word, rows in with_word.items()
]
recurring.sort(key=lambda row: -row["chats"])
[row for row in recurring[:50] if row["chats"] > 1] or "No word recurs in two chats."
