"""Spoiling text, bytes and JSON values."""

import json

# Enough repeats for quadratic work to pass a run's time limit, while linear work stays inside it.
MANY = 40_000
MANY_RECORDS = 1_500
TEXTS = (
    "", " ", "\n", "\r", "\0", "\x1b[31m", "\ufeff", "\u2028", "\ud800", "\udcff", "é", "İ", "ß",
    "²", "٣", "潮", "😀", "\uf8f0", "..", ".", "/", "\\", "#", "@", "*", "?", "-", "%", "_", ",",
    ":", "'", '"', "`", "```", "[", "]", "{", "}", "(", ")", "<", ">", "![", "](", "=> ", "|",
    "0", "-1", "1e999", "NaN", "9" * 30, "9" * 5000, "a" * 300, ".b0", "<<you>>", "<<source:",
    "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "data:image/png;base64,",
)  # fmt: skip
NUMBERS = (0, 1, -1, 2, 2**31, 2**63 - 1, 2**63, -(2**63) - 1, 10**30, 10**400)
FLOATS = (0.5, -0.5, 1e-320, 1e14, 1e308, -1e308)


def spoil_text(random, text, words=()):
    for _ in range(random.choice((1, 1, 2, 4))):
        start = random.randint(0, len(text))
        stop = min(len(text), start + random.choice((0, 0, 1, 3, 12, 60)))
        piece = random.choice(random.choice((TEXTS, words or TEXTS, ("", text[start:stop] * 2))))
        if random.random() < 0.01:
            piece = ((piece + random.choice(("", " ", "a", "\n")))[:40] * MANY)[: 5 * MANY]
        text = text[:start] + piece + text[stop:]
    return text


def spoil_decoded(random, text, words=()):
    """For a parser of stored text, which never has half of a surrogate pair."""
    return spoil_text(random, text, words).encode(errors="replace").decode()


def spoil_bytes(random, data):
    start = random.randint(0, len(data))
    stop = random.choice((start, start + 1, start + 4, start + 200, len(data)))
    piece = random.choice((b"", b"\0" * 4, b"\xff" * 4, random.randbytes(1), data[start:stop] * 2))
    return data[:start] + piece + data[stop:]


def places_in(value):
    """Every container below and including `value`, with each of its keys."""
    places, waiting = [], [value]
    for holder in waiting:
        if isinstance(holder, dict | list) and len(places) < MANY:
            keys = list(holder) if isinstance(holder, dict) else range(len(holder))
            places += [(holder, key) for key in keys]
            waiting += [holder[key] for key in keys]
    return places


def spoil_value(random, value):
    """A copy, with one value in it replaced, removed, repeated or taken from elsewhere in it."""
    top = [json.loads(json.dumps(value))]
    holder, key = random.choice(places := places_in(top))
    old, way = holder[key], random.random()
    if way < 0.1 and holder is not top:
        del holder[key]
    elif way < 0.11 and isinstance(old, list) and old:
        repeated = random.choice(old)
        old += [repeated] * min(MANY_RECORDS, 500 * MANY_RECORDS // len(json.dumps(repeated)))
    elif way < 0.3:
        namesakes = [place for place in places if place[1] == key]
        other, its = random.choice(random.choice((places, namesakes)))
        holder[key] = json.loads(json.dumps(other[its]))
    elif way < 0.55 and isinstance(old, str):
        holder[key] = spoil_text(random, old, (old[:30],))
    elif way < 0.6:
        for _ in range(random.choice((190, 400, 900))):
            holder[key] = [holder[key]]
    else:
        shapes = (None, True, False, [], {}, [old], [None], {"type": old}, float("nan"))
        holder[key] = random.choice(random.choice((shapes, shapes, TEXTS, NUMBERS + FLOATS)))
    return top[0]


def as_bytes(text):
    return text.encode("utf-8", "surrogatepass")
