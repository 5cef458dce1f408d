"""Completes the name after `by:` in the archive's search field."""

import re
from collections import Counter
from collections.abc import Iterable

from textual.suggester import Suggester

from fieldterm.chatlog.model import ChatInfo

_NAME_BEING_TYPED = re.compile(r'(?:^|\s)by:(?:"([^"]*)|([^\s"]*))$')


class PeopleSuggester(Suggester):
    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._people: list[str] = []

    def learn(self, chats: Iterable[ChatInfo]) -> None:
        """Offer the people who pushed these chats, those with the most chats first."""
        counts = Counter(chat.person for chat in chats)
        # A role's name may hold any character, and some cannot be typed in a query.
        self._people = [
            name
            for name, _ in counts.most_common()
            if name and name.isprintable() and '"' not in name
        ]

    def candidates(self, query: str) -> list[str]:
        """The people whose name the query ends in the start of."""
        match = _NAME_BEING_TYPED.search(query)
        if match is None:
            return []
        typed = match[1] or match[2] or ""
        return [name for name in self._people if name.startswith(typed)]

    async def get_suggestion(self, value: str) -> str | None:
        match = _NAME_BEING_TYPED.search(value)
        if match is None:
            return None
        is_quoted = match[1] is not None
        for name in self.candidates(value):
            if is_quoted:
                return f'{value[: match.start(1)]}{name}"'
            if " " not in name:
                return value[: match.start(2)] + name
        return None
