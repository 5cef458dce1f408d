"""Choosing a graphics protocol, and what is written to the terminal for each."""

import asyncio
import io
import random
import shutil

import pytest
from PIL import Image

from fieldterm.screens.pictures import painter as painter_module
from fieldterm.screens.pictures import terminal as terminal_module
from fieldterm.screens.pictures.encoding import EncodedPicture
from fieldterm.screens.pictures.painter import Painter
from fieldterm.screens.pictures.terminal import Graphics, Terminal
from tests.screens.pictures.helpers import (
    BLUE,
    GREEN,
    PLACEHOLDER,
    RED,
    WHITE,
    kitty_uploads,
    quarters,
    sixel_images,
)

CELL = "\x1b[6;18;9t"


@pytest.fixture(autouse=True)
def no_terminal_of_our_own(monkeypatch):
    monkeypatch.setattr(terminal_module, "_cell_size_of_tty", lambda: None)


def named(name):
    return f"\x1bP>|{name}\x1b\\"


async def ask(pieces, setting="auto"):
    """Answer the query with these pieces of input. Returns the choice, and the input left over."""
    asked = asyncio.Event()
    terminal = Terminal(lambda query: asked.set())
    choosing = asyncio.create_task(terminal.graphics(setting))
    await asked.wait()
    typed = "".join(map(terminal.without_replies, pieces))
    return await choosing, typed


@pytest.mark.parametrize(
    ("reply", "protocol"),
    [
        (named("kitty(0.35.2)") + CELL + "\x1b[?62;c", "kitty"),
        (named("kitty(0.26.5)") + CELL + "\x1b[?62;c", "blocks"),
        (named("ghostty 1.1.3") + "\x1b[?62;22c", "kitty"),
        (named("foot(1.16.2)") + CELL + "\x1b[?62;4;22c", "sixel"),
        (named("tmux 3.4") + CELL + "\x1b[?1;2;4c", "blocks"),
        ("\x1b[6;0;0t\x1b[?62;4;22c", "blocks"),
        (CELL + "\x1b[?4;6c", "blocks"),
        ("\x1b[?1;2c", "blocks"),
    ],
)
async def test_the_terminals_answer_chooses_the_protocol(reply, protocol):
    graphics, typed = await ask([reply])
    assert (graphics.protocol, typed) == (protocol, "")


async def test_keys_typed_around_a_reply_are_kept_wherever_the_link_splits_it():
    text = f"a{named('foot(1.16.2)')}\x1b[6~{CELL}\x1b[A\x1b[?62;4cz\x1b"
    for split in range(1, len(text)):
        if text[split - 1] == "\x1b" and text[split] != "\\":
            continue  # A lone escape is the key, which must not wait.
        graphics, typed = await ask([text[:split], text[split:]])
        assert (graphics, typed) == (Graphics("sixel", (9, 18)), "a\x1b[6~\x1b[Az\x1b")


async def test_a_silent_terminal_gets_blocks_and_its_late_answer_is_not_typed(monkeypatch):
    monkeypatch.setattr(terminal_module, "_REPLY_SECONDS", 0)
    queries = []
    terminal = Terminal(queries.append)
    assert (await terminal.graphics("auto")).protocol == "blocks"
    assert terminal.without_replies(CELL + "\x1b[?62;4c") == ""
    assert (await terminal.graphics("auto")).protocol == "sixel" and len(queries) == 1


async def test_the_setting_overrides_the_terminal():
    assert (await ask(["\x1b[?1;2c"], "kitty"))[0].protocol == "kitty"
    assert (await Terminal(pytest.fail).graphics("blocks")).protocol == "blocks"


@pytest.mark.parametrize(
    ("answer", "protocol"),
    [("on kitty(0.35.2)", "kitty"), ("off kitty(0.35.2)", "blocks"), ("on foot(1.16)", "blocks")],
)
async def test_in_tmux_only_kitty_with_passthrough_counts(answer, protocol, tmp_path, monkeypatch):
    (tmp_path / "tmux").write_text(f"#!{shutil.which('sh')}\necho '{answer}'\n")
    (tmp_path / "tmux").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TMUX", "set")
    assert await Terminal(pytest.fail).graphics("auto") == Graphics(protocol, in_tmux=True)


def laid_out(protocol, data=None, in_tmux=False, painter=None):
    painter = painter or Painter()
    graphics = Graphics(protocol, (10, 20), in_tmux)
    lines = painter.add(EncodedPicture(data or quarters(), 70, 10, "#000000", graphics))
    assert [line.cell_len for line in lines] == [20] * 10
    return painter, [line.plain for line in lines]


def test_sixel_draws_just_the_cells_that_are_repainted():
    painter, lines = laid_out("sixel")
    top, bottom = sixel_images(painter.paint(f"{lines[0]} text {lines[9]}"))
    assert top.size == (200, 20)
    corners = [image.getpixel((x, y)) for image in (top, bottom) for x, y in [(0, 0), (199, 19)]]
    assert corners == [RED, GREEN, BLUE, WHITE]

    for start, stop, colour in [(0, 7, RED), (12, 20, GREEN), (13, 15, GREEN)]:
        painted = painter.paint(lines[0][start:stop])
        (part,) = sixel_images(painted)
        assert part.getcolors() == [((stop - start) * 200, colour)]
        assert painted.endswith(f"\x1b[{stop - start}C")


def test_kitty_is_sent_a_picture_once_and_then_only_its_cells():
    noise = io.BytesIO()
    pixels = Image.frombytes("RGB", (200, 200), random.Random(1).randbytes(120_000))
    pixels.save(noise, "PNG")
    painter, lines = laid_out("kitty", noise.getvalue())
    ((options, picture),) = kitty_uploads(painter.paint("\n".join(lines)))
    assert picture.tobytes() == pixels.tobytes()
    assert (options["c"], options["r"], options["U"], options["q"]) == ("20", "10", "1", "2")

    again = painter.paint(lines[1][2:])
    assert again.startswith(f"\x1b[38;5;{int(options['i']) % 256}m{PLACEHOLDER}\u030d\u030e")
    assert again.count(PLACEHOLDER) == 18 and "_G" not in again

    assert f"a=d,d=I,i={options['i']}," in painter.delete_uploads()
    assert len(kitty_uploads(painter.paint(lines[0]))) == 1


def test_an_upload_passes_through_tmux():
    painter, lines = laid_out("kitty", in_tmux=True)
    painted = painter.paint(lines[0])
    assert painted.startswith("\x1bPtmux;\x1b\x1b_G") and "\x1b\x1b\\\x1b\\" in painted


def test_text_that_looks_like_a_pictures_cells_is_blank():
    painter, lines = laid_out("sixel")
    for text in ["\U0010d000\U00104001", lines[0][0] + "\U00104fff", lines[0] * 2, lines[0][1]]:
        assert painter.paint(text) == " " * len(text)


def test_old_pictures_are_forgotten(monkeypatch):
    monkeypatch.setattr(painter_module, "_MAX_KEPT_BYTES", 100_000)
    painter = Painter()
    first_lines = [laid_out("sixel", painter=painter)[1][0] for _ in range(3)]
    assert [len(sixel_images(painter.paint(line))) for line in first_lines] == [0, 1, 1]


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000), (641, 479)])
def test_any_shape_fits_its_space(size):
    picture = EncodedPicture(quarters(*size), 33, 11, "#000000", Graphics("kitty", (9, 19)))
    assert 1 <= picture.columns <= 33 and 1 <= picture.rows <= 11
