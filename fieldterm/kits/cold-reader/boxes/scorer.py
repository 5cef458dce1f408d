"""Compares two readers' stalls: `score_stalls(read_stalls(ours), read_stalls(theirs))`."""

import json
import re
from pathlib import Path

COMMON_WORDS = 4
NEARBY_LINES = 1
STALL_FIELDS = {"page": str, "line": int, "category": str, "quote": str}


def read_stalls(path):
    """Read a file that has one stall on each line, as JSON."""
    stalls = []
    text = Path(path).read_text(encoding="utf-8-sig")
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            stalls.append(checked_stall(json.loads(line)))
        except ValueError as error:
            raise ValueError(f"Line {number} of {path} is not a stall: {error}") from None
    return stalls


def checked_stall(stall):
    if not isinstance(stall, dict):
        raise ValueError("it must be a JSON object")
    for field, kind in STALL_FIELDS.items():
        if type(stall.get(field)) is not kind:
            raise ValueError(f"it needs {field!r}, of type {kind.__name__}")
    if not re.fullmatch(r"([0-9a-f]{4,64})?", str(stall.get("revision", ""))):
        raise ValueError("its 'revision' must be a commit's hash")
    return stall


def matching_rule(ours, theirs):
    """Return the first rule by which two stalls are the same obstacle, or None."""
    # A hash may be shortened, and a stall without one is taken to be at the other's revision.
    shorter, longer = sorted((str(each.get("revision", "")) for each in (ours, theirs)), key=len)
    if ours["page"] != theirs["page"] or not longer.startswith(shorter):
        return None
    first, second = (" ".join(each["quote"].casefold().split()) for each in (ours, theirs))
    if first and second and (first in second or second in first):
        return "quote"
    if word_runs(first) & word_runs(second):
        return "words"
    is_near = abs(ours["line"] - theirs["line"]) <= NEARBY_LINES
    if is_near and ours["category"] == theirs["category"]:
        return "line"
    return None


def word_runs(quote):
    words = re.findall(r"\w+(?:['’]\w+)*", quote)
    starts = range(len(words) - COMMON_WORDS + 1)
    return {tuple(words[start : start + COMMON_WORDS]) for start in starts}


def score_stalls(ours, theirs, one_to_one=False):
    """Return precision, recall, and the stalls of each reader that the other lacks.

    With `one_to_one`, no stall is matched twice, so repeating a stall lowers precision.
    """
    candidates = [
        [index for index, other in enumerate(theirs) if matching_rule(stall, other)]
        for stall in ours
    ]
    if one_to_one:
        pairs = largest_pairing(candidates)
        our_matches, their_matches = set(pairs.values()), set(pairs)
    else:
        our_matches = {index for index, found in enumerate(candidates) if found}
        their_matches = set().union(*candidates)
    return {
        "precision": len(our_matches) / len(ours) if ours else None,
        "recall": len(their_matches) / len(theirs) if theirs else None,
        "only_ours": [stall for index, stall in enumerate(ours) if index not in our_matches],
        "only_theirs": [stall for index, stall in enumerate(theirs) if index not in their_matches],
    }


def largest_pairing(candidates):
    """Return a maximum bipartite matching, as {their index: our index}, by augmenting paths."""
    pairs = {}

    def place(ours, tried):
        for theirs in candidates[ours]:
            if theirs not in tried:
                tried.add(theirs)
                if theirs not in pairs or place(pairs[theirs], tried):
                    pairs[theirs] = ours
                    return True
        return False

    for ours in range(len(candidates)):
        place(ours, set())
    return pairs
