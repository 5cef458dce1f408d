"""A lens, and the JSON record that is stored beside its markup. The keys must never change."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from fieldterm.chatlog.limits import MAX_COUNT
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_text
from fieldterm.lenses.markup import LensBlock, parse_lens

VERSION = 1
HAND_WRITTEN = "hand-written"


class NewerRecordError(FieldtermError):
    """A later release wrote this record, so it is neither read nor overwritten."""


class BlockFingerprint(Struct, frozen=True):
    """A lens block as it was when written.

    Blocks are matched to fingerprints by content and not by index, so the file can be edited.
    """

    text_digest: str = field(name="text")
    sources: tuple[str, ...]
    cited_digest: str = field(name="cited")
    author: str = field(name="by", default=HAND_WRITTEN)


class Extent(Struct, frozen=True, omit_defaults=True):
    """How far the chat's current branch went when the lens was written."""

    end: str
    """The address of the last block."""
    blocks: int
    abandoned: int | None = None
    """For a series, how many blocks were on its members' other branches."""


class ModelUsage(Struct, frozen=True):
    """The tokens and money that a model used. `input` does not include `cached`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cost: float = 0.0
    left_machine: bool = False
    """Whether any text went to a model that is not on this machine."""

    def __add__(self, other: "ModelUsage") -> "ModelUsage":
        return ModelUsage(
            input=self.input + other.input,
            output=self.output + other.output,
            cached=self.cached + other.cached,
            cost=self.cost + other.cost,
            left_machine=self.left_machine or other.left_machine,
        )


class Record(Struct, rename="camel", kw_only=True):
    """Field's record of a lens, with our own additions."""

    version: int = VERSION
    chat: str = ""
    chat_id: str = ""
    name: str = ""
    brief: str = ""
    written: Annotated[int, Meta(ge=0, le=MAX_COUNT)] = 0
    """The time of saving, in Unix milliseconds."""
    model: str = ""
    stats: dict[str, str] = {}
    extent: Extent | None = None
    fingerprints: list[BlockFingerprint] = field(name="seals", default_factory=list)
    spend: ModelUsage = ModelUsage()
    """The total for all versions since the lens was last written from scratch."""


@dataclass(frozen=True, slots=True)
class Lens:
    name: str
    markup: str
    blocks: list[LensBlock]
    record: Record
    """This is an empty record if the stored one is missing or broken."""
    person: str = ""
    """In a team's archive, who pushed it."""


def make_lens(name: str, markup: str, record: Record) -> Lens:
    return Lens(name, markup, parse_lens(markup), record)


def decode_record(data: bytes, origin: object) -> Record:
    """Decode a record, or return an empty one if it is broken. `origin` names it in an error."""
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
