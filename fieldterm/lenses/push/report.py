"""What a push did with lenses."""

from msgspec import Struct


class LensPush(Struct):
    """Lenses are given by their full names."""

    sent: list[str] = []
    removed: int = 0
    held_back: dict[str, str] = {}
    """The reason for each lens that is over a pushed chat, but was not pushed."""
