"""Works out the band: the highlight that joins a lens block to the blocks that it cites."""

from fieldterm.screens.lenses.levels import Level
from fieldterm.screens.widgets.transcript import Transcript


def update_band(levels: list[Level], columns: list[Transcript], focused_index: int) -> None:
    """Run the band through the focused column's cursor, and scroll the other columns to it."""
    bands = _addresses_in_band(levels, columns, focused_index)
    for index, (column, addresses) in enumerate(zip(columns, bands, strict=True)):
        has_changed = column.band != set(addresses)
        column.band = set(addresses)
        if index == 0:
            column.undimmed = None
        else:
            column.undimmed = column.band or levels[index - 1].cited_by
        needs_scroll = has_changed or column.address not in addresses
        if index != focused_index and addresses and needs_scroll:
            _scroll_to_band(column, addresses)
        column.redraw()


def _addresses_in_band(
    levels: list[Level], columns: list[Transcript], focused_index: int
) -> list[list[str]]:
    """Return the band's addresses on each level."""
    bands: list[list[str]] = [[] for _ in levels]
    bands[focused_index] = [block.address for block in columns[focused_index].blocks_at_cursor]

    # Upwards, the band takes one citing block, and prefers the one that is already selected.
    for index in reversed(range(focused_index)):
        citing = _follow_links(levels[index].cited_by, bands[index + 1])
        selected = columns[index].address
        bands[index] = [selected] if selected and selected in citing else citing[:1]

    # Downwards, it takes everything that is cited.
    for index in range(focused_index + 1, len(levels)):
        bands[index] = _follow_links(levels[index - 1].cites, bands[index - 1])

    # In the chat itself, it covers all that the lens block cites, not only the cursor's block.
    if focused_index > 0 and focused_index == len(levels) - 1:
        bands[-1] = _follow_links(levels[-2].cites, bands[-2])
    return bands


def _follow_links(links: dict[str, list[str]], addresses: list[str]) -> list[str]:
    """Return the addresses that these addresses link to, in order and without duplicates."""
    return list(dict.fromkeys(target for address in addresses for target in links.get(address, ())))


def _scroll_to_band(column: Transcript, addresses: list[str]) -> None:
    """Show the branch on which the band ends, with the cursor at the band's start."""
    chat = column.chat
    assert chat is not None
    last_node, _ = chat.locate(addresses[-1])
    tip = chat.tip_through(last_node.id)
    if tip != column.tip:
        column.show(chat, tip)
    positions = [column.rows.position_of(address) for address in addresses]
    first_position = min(position for position in positions if position is not None)
    column.move_to_row(column.rows.index_at(first_position))
