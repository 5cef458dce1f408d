"""Decks of Markdown slides, each kept in a document's `files/NAME.slides.json`."""

import hashlib
import re
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically

VERSION = 1
_SUFFIX = ".slides.json"
_NAME = re.compile(r"\w[\w -]{0,79}")
_MAX_DECK_BYTES = 5 << 20
_MAX_SLIDE_CHARS = 20_000


class Cue(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One step of a slide."""

    markdown: str = ""
    box: str = ""
    """The box whose output is shown from this step on, and which running the cue runs."""


class Slide(Struct, forbid_unknown_fields=True, omit_defaults=True):
    id: str
    title: str
    markdown: str = ""
    section: list[str] = []
    cues: list[Cue] = []
    checkpoint: bool = False
    """A reset comes back to the nearest such slide."""


class _Version(Struct):
    version: int = VERSION


class _DeckFile(_Version, forbid_unknown_fields=True):
    slides: list[Slide] = []


class Deck(Struct):
    name: str
    slides: list[Slide]
    revision: str = ""
    """Changes with the file's text. It is empty if there is no file."""


def deck_names(document: Path) -> list[str]:
    names = (path.name.removesuffix(_SUFFIX) for path in document.glob(f"files/*{_SUFFIX}"))
    return sorted(filter(_NAME.fullmatch, names))


def relative_path(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise FieldtermError("A deck's name is up to 80 letters, digits, spaces, - and _.")
    return f"files/{name}{_SUFFIX}"


def read_deck(document: Path, name: str) -> Deck:
    """A deck that has no file yet is empty."""
    path = _path(document, name)
    if not path.exists():
        return Deck(name, [])
    if not path.is_file() or path.stat().st_size > _MAX_DECK_BYTES:
        raise FieldtermError(f"{path.name} is not a file of {_MAX_DECK_BYTES >> 20} MB or less.")
    text = read_text(path)
    try:
        if (version := msgspec.json.decode(text, type=_Version).version) > VERSION:
            raise FieldtermError(f"{path.name} has version {version}; this reads {VERSION}.")
        slides = msgspec.json.decode(text, type=_DeckFile).slides
    except (msgspec.DecodeError, RecursionError) as error:
        raise FieldtermError(f"{path.name} is not a deck: {error}") from None
    check_slides(slides)
    return Deck(name, slides, hashlib.sha256(text.encode()).hexdigest()[:16])


def write_slide(document: Path, name: str, slide: Slide, revision: str, after_id: str = "") -> Deck:
    """Replace the slide that has this id, or else add it after `after_id` or at the end."""
    deck = read_deck(document, name)
    if revision != deck.revision:
        advice = "Read its outline again" if deck.revision else "Give an empty one for a new deck"
        raise FieldtermError(f"That is not the deck's revision, so nothing was written. {advice}.")
    slides = deck.slides
    ids = [each.id for each in slides]
    if slide.id in ids:
        slides[ids.index(slide.id)] = slide
    elif not after_id:
        slides.append(slide)
    elif after_id in ids:
        slides.insert(ids.index(after_id) + 1, slide)
    else:
        raise FieldtermError(f"There is no slide '{after_id}' to put it after.")
    check_slides(slides)
    content = msgspec.json.format(msgspec.json.encode(_DeckFile(VERSION, slides))) + b"\n"
    if len(content) > _MAX_DECK_BYTES:
        raise FieldtermError(f"The deck would be over {_MAX_DECK_BYTES >> 20} MB.")
    write_atomically(_path(document, name), content)
    return read_deck(document, name)


def check_slides(slides: list[Slide]) -> None:
    seen = set()
    for slide in slides:
        if not slide.id.strip() or slide.id in seen:
            raise FieldtermError(f"Each slide needs an id of its own, and '{slide.id}' is not one.")
        seen.add(slide.id)
        texts = [slide.title, slide.markdown, *(cue.markdown for cue in slide.cues)]
        if sum(map(len, texts)) > _MAX_SLIDE_CHARS:
            raise FieldtermError(f"The slide '{slide.id}' is over {_MAX_SLIDE_CHARS:,} characters.")


def _path(document: Path, name: str) -> Path:
    path = document / relative_path(name)
    if not path.resolve().is_relative_to(document.resolve()):
        raise FieldtermError(f"{path.name} is a link that leads out of the document.")
    return path
