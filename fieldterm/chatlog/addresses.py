"""Ids, addresses and ranges. Lenses cite these, so their derivation never changes."""

from fieldterm.errors import FieldtermError


class AddressError(FieldtermError):
    """An address or a range that does not resolve."""


def short_id(source_id: str) -> str:
    """Return 12 hex digits that depend only on the source's own id."""
    import hashlib  # Loading OpenSSL would slow every search, which makes no ids.

    return hashlib.blake2b(source_id.encode("utf-8", "replace"), digest_size=6).hexdigest()


def chat_id(source: str, key: str) -> str:
    return short_id(f"{source}:{key}")


def split_address(address: str) -> tuple[str, int]:
    """Split an address into its node and its block index: `n1.b2` gives `("n1", 2)`."""
    node, separator, index = address.rpartition(".b")
    if not (separator and node and index.isascii() and index.isdigit() and len(index) < 10):
        raise AddressError(f"'{address}' is not an address; one looks like <node>.b0")
    return node, int(index)


def node_of(address: str) -> str:
    return address.rpartition(".b")[0]


def split_range(item: str) -> tuple[str, str]:
    """Return the two ends of `A..B`. A single address is both ends."""
    first, dots, last = item.partition("..")
    return (first, last) if dots else (item, item)


def join_range(first: str, last: str) -> str:
    return first if first == last else f"{first}..{last}"
