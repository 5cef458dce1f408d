"""Which blocks of each level the band runs through."""

from fieldterm.screens.lenses.levels import Level
from fieldterm.screens.widgets.transcript import Transcript


def lay_band(levels: list[Level], columns: list[Transcript], at: int) -> None:
    """Through the cursor of column `at`: up to the blocks that cite it, and down to the chat."""
    bands = [[block.address for block in columns[at].blocks_at_cursor] for _ in levels]
    for n in range(at - 1, -1, -1):
        citing = _through(levels[n].cited_by, bands[n + 1])
        bands[n] = [a for a in citing if a == columns[n].address] or citing[:1]
    for n in range(at + 1, len(levels)):
        bands[n] = _through(levels[n - 1].cites, bands[n - 1])
    if at and at == len(levels) - 1:
        bands[-1] = _through(levels[-2].cites, bands[-2])
    for n, (column, band) in enumerate(zip(columns, bands, strict=True)):
        before, column.band = column.band, set(band)
        column.bright = (column.band or levels[n - 1].cited_by) if n else None
        if n != at and band and (before != column.band or column.address not in band):
            _follow(column, band)
        column.redraw()


def _through(links: dict[str, list[str]], addresses: list[str]) -> list[str]:
    return list(dict.fromkeys(end for address in addresses for end in links.get(address, ())))


def _follow(column: Transcript, band: list[str]) -> None:
    """Scroll to the start of the band, on the current branch unless the band ends on another."""
    chat = column.chat
    assert chat is not None
    node = chat.locate(band[-1])[0].id
    if (tip := chat.tip_through(node)) != column.tip:
        column.show(chat, tip)
    places = (place for place in map(column.rows.place_of, band) if place is not None)
    column.move_to(column.rows.index_at(min(places)))
