"""CLIP's byte-pair encoding, read from a tokenizer.json, with no package beyond Python's own."""

from __future__ import annotations

import json
import re
import unicodedata
from pathlib import Path

_MAX_TOKENS = 77
_START, _END, _END_OF_WORD = "<|startoftext|>", "<|endoftext|>", "</w>"
# `re` has no Unicode categories, so this is matched against the text's `_ascii_stand_in`s.
_WORD = re.compile(r"'s|'t|'re|'ve|'m|'ll|'d|[a-z]+|[0-9]|[^ a-z0-9]+")


def _byte_symbols() -> list[str]:
    """A printable byte stands for itself, and the others for the characters from U+0100 on."""
    printable = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    spare = iter(range(0x100, 0x200))
    return [chr(byte if byte in printable else next(spare)) for byte in range(256)]


_BYTE_SYMBOLS = _byte_symbols()


class ClipTokenizer:
    def __init__(self, path: Path) -> None:
        try:
            model = json.loads(path.read_bytes())["model"]
            self._ids: dict[str, int] = model["vocab"]
            self._start, self._end = self._ids[_START], self._ids[_END]
            # Older files have a merge as one string, and newer ones as a pair.
            merges = [m.split(" ") if isinstance(m, str) else m for m in model["merges"]]
            self._ranks = {(left, right): rank for rank, (left, right) in enumerate(merges)}
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not CLIP's tokenizer: {error!r}") from None

    def encode(self, text: str) -> list[int]:
        """Return at most 77 ids, with the start and end markers. The rest of the text is cut."""
        text = "".join(character.lower() for character in unicodedata.normalize("NFC", text))
        ids = [self._start]
        for match in _WORD.finditer("".join(map(_ascii_stand_in, text))):
            pieces = self._pieces(text[match.start() : match.end()])
            ids += [self._ids.get(piece, self._end) for piece in pieces]
            if len(ids) >= _MAX_TOKENS:
                break
        return [*ids[: _MAX_TOKENS - 1], self._end]

    def _pieces(self, word: str) -> list[str]:
        pieces = [_BYTE_SYMBOLS[byte] for byte in word.encode(errors="replace")]
        pieces[-1] += _END_OF_WORD
        while pairs := self._ranks.keys() & zip(pieces, pieces[1:]):
            left, right = min(pairs, key=self._ranks.__getitem__)
            merged: list[str] = []
            for piece in pieces:
                if piece == right and merged and merged[-1] == left:
                    merged[-1] += piece
                else:
                    merged.append(piece)
            pieces = merged
        return pieces


def _ascii_stand_in(character: str) -> str:
    if character.isspace():
        return " "
    if character.isascii():
        return character
    return {"L": "x", "N": "0"}.get(unicodedata.category(character)[0], "#")
