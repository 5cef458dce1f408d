"""Finds the words that a search for chats marked, in the rest of a chat."""

from collections.abc import Iterable

from fieldterm.chatlog.search.chats.results import Moment
from fieldterm.chatlog.search.matcher import Matcher, is_inside_word
from fieldterm.chatlog.store.queries import Term


def matcher_of(moments: Iterable[Moment]) -> Matcher:
    """Matches the words as the moments have them, which may be other forms than were typed."""
    words = set()
    for moment in moments:
        for start, stop in moment.marks:
            while is_inside_word(moment.snippet, start):
                start -= 1
            while is_inside_word(moment.snippet, stop):
                stop += 1
            words.add(moment.snippet[start:stop].lower())
    return Matcher(map(Term, sorted(words)))
