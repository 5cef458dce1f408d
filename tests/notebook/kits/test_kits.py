"""Installing, comparing and exporting kits."""

import codecs
import os
import shutil

import pytest

from fieldterm.agent.provenance import mark_box, read_marks
from fieldterm.agent.providers.models import Models, Script
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.notebook.kits.kit import kit_source, read_kit
from fieldterm.notebook.kits.model import describe_difference
from tests.agent.helpers import ATTENDED, step


def files_in(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def edit_manifest(old, new):
    def edit(kit):
        (kit / "kit.toml").write_text((kit / "kit.toml").read_text().replace(old, new))

    return edit


def make_sparse(path):
    with path.open("wb") as file:
        file.truncate(100_000_001)


async def differences(harness, kit=""):
    (report,) = await harness.do(p.InspectKit(str(kit)))
    return [describe_difference(difference) for difference in report.differences]


async def test_an_install_is_one_edit_and_its_assets_are_found_from_any_folder(harness, kit, home):
    await harness.do(p.SetWorkingFolder(str(home)))
    installed = await harness.do(p.InstallKit(str(kit)))
    assert harness.names == ["Tides", "Highest"]
    assert installed.files == ["files/tides.txt", "guides/tides.md"]
    assert (await harness.do(p.Run("Highest"))).state == "ok"
    assert (await harness.do(p.ReadOutput("Highest"))).entries[0].text == "'5'"
    assert await differences(harness) == []
    with pytest.raises(FieldtermError, match="in this document already"):
        await harness.do(p.InstallKit(str(kit)))

    await harness.do(p.Undo())
    assert harness.names == [] == await harness.do(p.InspectKit())
    await harness.do(p.Redo())
    assert await differences(harness) == []


async def test_a_strangers_kit_runs_nothing_and_replaces_nothing(harness, kit, home):
    mark = f"open({str(home / 'ran')!r}, 'w')\n"
    for name in ("boxes/tides.py", "sitecustomize.py", "AGENTS.md", "files/.hidden"):
        (kit / name).write_text(mark)
    await harness.do(p.NewBox("Tides", "mine"))
    (harness.folder / "files").mkdir()
    (harness.folder / "files/tides.txt").write_text("mine")

    notes = "\n".join((await harness.do(p.InstallKit(str(kit)))).notes)
    assert "read them first" in notes and "its own files/tides.txt" in notes
    assert harness.names == ["Tides", "Tides 2", "Highest"]
    assert harness.document.find("Highest").parents == (harness.document.find("Tides 2").id,)
    saved = files_in(harness.folder)
    assert harness.code("Tides") == "mine" and saved["files/tides.txt"] == b"mine"
    assert not {"sitecustomize.py", "AGENTS.md", "files/.hidden"} & saved.keys()
    assert {box.state for box in (await harness.do(p.ListBoxes())).boxes} == {"idle"}
    assert not (home / "ran").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "The shipped kits are .*corrections, costs"),
        (lambda kit: (kit / "kit.toml").unlink(), "has no kit.toml"),
        (edit_manifest("version = 1", "version = 2\nnew = 1"), "newer fieldterm"),
        (edit_manifest("version = 1", "version ="), "line 1"),
        (edit_manifest("title", "python"), "unknown field `python`"),
        (edit_manifest('"tides.py"', '"../../x.py"'), r"boxes\[1\].file"),
        (edit_manifest('"tides.py"', '"gone.py"'), "gone.py is missing"),
        (edit_manifest('["Tides"]', '["Moon"]'), "has no parent 'Moon'"),
        (edit_manifest('["Tides"]', '["Highest"]'), "its own ancestor"),
        (edit_manifest('"Highest"', '"Tides"'), "two boxes are named"),
        (edit_manifest('"Highest"', r'"\u001b[2J"'), "cannot be the name"),
        (lambda kit: (kit / "files/link").symlink_to(kit / "kit.toml"), "is a link"),
        (lambda kit: os.mkfifo(kit / "files/pipe"), "not a plain file"),
        (lambda kit: make_sparse(kit / "files/large"), "too large"),
        (lambda kit: (kit / "boxes/highest.py").write_bytes(b"\n\xe9"), "line 2 is not UTF-8"),
    ],
)
async def test_a_bad_kit_is_refused_whole(harness, kit, spoil, message):
    spoil(kit)
    with pytest.raises(FieldtermError, match=message):
        await harness.do(p.InstallKit(str(kit)))
    assert files_in(harness.folder) == {}


async def test_nothing_is_written_through_a_link_in_the_document(harness, kit, home):
    (harness.folder / "guides").symlink_to(home)
    with pytest.raises(FieldtermError, match="is a link"):
        await harness.do(p.InstallKit(str(kit)))
    assert os.listdir(harness.folder) == ["guides"] and not (home / "tides.md").exists()


def test_a_kit_saved_on_windows_is_the_same_kit(kit):
    clean = read_kit(str(kit))
    for path in (kit / "kit.toml", *kit.glob("boxes/*"), *kit.glob("guides/*")):
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_kit(str(kit)) == clean


def test_a_folder_cannot_pass_for_a_shipped_kit(kit):
    kit.rename(kit.with_name("costs"))
    assert read_kit(kit_source("costs", kit.parent)).boxes[0].name == "Costs"
    assert read_kit(kit_source("./costs", kit.parent)).boxes[0].name == "Tides"


async def test_a_comparison_says_which_side_changed(harness, kit):
    await harness.do(p.InstallKit(str(kit)))
    await harness.do(p.RenameBox("Highest", "Peak"))
    await harness.do(p.SetCode("Peak", "min(heights)\n"))
    await harness.do(p.Disconnect("Tides", "Peak"))
    await harness.do(p.NewBox("Mine"))
    (kit / "boxes/tides.py").write_text("heights = []\n")
    (kit / "files/moon.txt").write_text("full")
    (kit / "files/tides.txt").write_text("1")
    (harness.folder / "files/tides.txt").write_text("9")
    (harness.folder / "guides/tides.md").unlink()

    before = files_in(harness.folder)
    expected = [
        "box Tides: changed in the kit",
        "box Highest: changed here",
        "box Mine: only in the document",
        "connection Tides → Highest: only in the kit",
        "file files/moon.txt: new in the kit",
        "file files/tides.txt: changed both here and in the kit",
        "file guides/tides.md: deleted here",
    ]
    assert await differences(harness) == expected
    (report,) = await harness.do(p.InspectKit())
    assert report.differences[1].diff.endswith("-max(heights)\n+min(heights)")
    assert "box Costs: only in the kit" in await differences(harness, "costs")
    assert files_in(harness.folder) == before

    (kit.parent / "newer").mkdir()
    moved = kit.rename(kit.parent / "newer" / kit.name)
    assert await differences(harness, moved) == expected
    assert "is not a kit's folder" in (await harness.do(p.InspectKit()))[0].problem


async def test_an_export_installs_as_the_same_kit(harness, kit, tmp_path):
    await harness.do(p.InstallKit(str(kit)))
    (harness.folder / "files/private.txt").write_text("No box names this.")
    exported = await harness.do(p.ExportKit("../copy", guides=["tides"]))
    assert exported.warnings == ["'Tides', 'Highest' came from the kit tides."]
    original, copy = read_kit(str(kit)), read_kit(str(tmp_path / "copy"))
    assert (copy.boxes, copy.files) == (original.boxes, original.files)

    for request, message in (
        (p.ExportKit("../copy"), "exists"),
        (p.ExportKit("inside"), "inside the document"),
        (p.ExportKit("../no/new"), "no folder"),
        (p.ExportKit("../new", ["Moon"]), "No box is named 'Moon'"),
        (p.ExportKit("../new", guides=["../AGENTS"]), "Only those in guides/"),
    ):
        with pytest.raises(FieldtermError, match=message):
            await harness.do(request)
    assert sorted(os.listdir(tmp_path)) == ["copy", "doc", "tides"]


async def test_an_export_warns_of_provenance_and_keeps_the_archives_mark(harness, tmp_path):
    harness.operations.outputs.secrets.add("invented-secret-0123456789")
    await harness.do(p.NewBox("Parent"))
    code = "key = 'invented-secret-0123456789'\nopen('/home/someone/x')\nasset(key), asset('gone')"
    box = await harness.do(p.NewBox("Quote", code, ["Parent"]))
    mark_box(harness.folder, box.id)
    warnings = "\n".join((await harness.do(p.ExportKit("../out", ["Quote"]))).warnings)
    for expected in ("read your chats", "parent 'Parent'", "a secret", "home folder", "files/gone"):
        assert expected in warnings
    assert "works out an asset's name" in warnings and "0123456789" not in warnings

    installed = await harness.do(p.InstallKit(str(tmp_path / "out")))
    assert read_marks(harness.folder).boxes == {box.id, *installed.boxes}


async def test_the_agent_inspects_freely_and_exports_with_approval(harness, kit, tmp_path):
    await harness.do(p.InstallKit(str(kit)))
    await harness.do(p.SetCode("Highest", "1"))
    load = step("describe_tools", names=["inspect_kit", "export_boxes"])
    export = step("export_boxes", boxes=["Tides"], folder="../out", guides=["tides"])
    models = Models(script=Script([load, step("inspect_kit"), export]))
    turn = harness.begin("go", ATTENDED, models)
    assert not (tmp_path / "out").exists()
    approval = await harness.decide("once")
    await turn
    assert f"Make the folder {tmp_path / 'out'}" in repr(approval)
    inspected, exported = harness.results[-2:]
    assert inspected["kits"][0]["differences"][0]["name"] == "Highest"
    assert exported["files"] == ["guides/tides.md", "files/tides.txt"]


def test_the_commands(run, document, kit, monkeypatch):
    monkeypatch.chdir(kit.parent)
    assert "costs" in [kit["name"] for kit in run("box", "kits", "--json").json]
    installed = run("box", "install", "tides", "--doc", document, "--json").json
    assert [box["name"] for box in installed["boxes"]] == ["Tides", "Highest"]
    (kit / "boxes/highest.py").write_text("'\x1b[2J'\n")
    shown = run("box", "inspect-kit", "--doc", document).out
    assert "box Highest: changed in the kit" in shown and "\x1b" not in shown
    exported = run("box", "export-kit", "out", "--box", "Highest", "--doc", document)
    assert "parent 'Tides'" in exported.err and (kit.parent / "out/boxes/highest.py").exists()
    assert run("box", "install", "costs", "--doc", document, "--read-only").code == 1
