"""A lens, and the JSON record that is stored beside its markup."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from fieldterm.chatlog.limits import MAX_COUNT
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_text
from fieldterm.lenses.markup import LensBlock, parse_lens

VERSION = 1
HAND_WRITTEN = "hand-written"


class NewerRecordError(FieldtermError):
    """Written by a later release, so neither read nor overwritten."""


class BlockFingerprint(Struct, frozen=True):
    """One block as it was when written. It is found by content, so the file can be edited."""

    text: str
    """A digest of the block's own text."""
    sources: tuple[str, ...]
    cited: str
    """A digest of the text that it cited."""
    by: str = HAND_WRITTEN


class Extent(Struct, frozen=True, omit_defaults=True):
    """How far the chat's current branch went."""

    end: str
    blocks: int
    abandoned: int | None = None
    """For a series, how many blocks were on its members' other branches."""


class ModelUsage(Struct, frozen=True):
    """What a model used. `input` is apart from `cached`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cost: float = 0.0
    left_machine: bool = False
    """Whether any text went to a model that is not on this machine."""

    def __add__(self, other: "ModelUsage") -> "ModelUsage":
        tokens = self.input + other.input, self.output + other.output, self.cached + other.cached
        return ModelUsage(*tokens, self.cost + other.cost, self.left_machine or other.left_machine)


class Record(Struct, rename="camel", kw_only=True):
    version: int = VERSION
    chat: str = ""
    chat_id: str = ""
    name: str = ""
    brief: str = ""
    written: Annotated[int, Meta(ge=0, le=MAX_COUNT)] = 0
    """Unix milliseconds."""
    model: str = ""
    stats: dict[str, str] = {}
    extent: Extent | None = None
    seals: list[BlockFingerprint] = []
    spend: ModelUsage = ModelUsage()
    """On all its versions since it was last written afresh."""


@dataclass(frozen=True, slots=True)
class Lens:
    name: str
    markup: str
    blocks: list[LensBlock]
    record: Record
    """All defaults if the stored one is missing or broken."""


def make_lens(name: str, markup: str, record: Record) -> Lens:
    return Lens(name, markup, parse_lens(markup), record)


def decode_record(data: bytes, origin: object) -> Record:
    try:
        fields = msgspec.json.decode(decode_text(data, origin), type=dict)
    except (FieldtermError, msgspec.DecodeError, RecursionError):
        return Record()
    version = fields.get("version")
    if isinstance(version, int) and version > VERSION:
        raise NewerRecordError(
            f"{origin} is a version {version} lens record and this fieldterm reads up to "
            f"version {VERSION}; upgrade fieldterm"
        )
    try:
        return msgspec.convert(fields, Record, strict=False)
    except msgspec.ValidationError:
        return Record()


def encode_record(record: Record) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=2) + b"\n"
