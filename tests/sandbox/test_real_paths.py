import os
from itertools import product
from pathlib import Path

from fieldterm.sandbox.real_paths import real_paths


def test_paths_resolved_together_are_as_each_would_be_alone(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    for name, target in {"link": "folder", "folder/link": "..", "broken": "gone/away"}.items():
        (tmp_path / name).symlink_to(target)
    names = ["folder", "file", "link", "broken", "missing", "..", ".", ""]
    paths = ["/".join([str(tmp_path), *parts]) for parts in product(names, repeat=3)]
    assert real_paths(paths) == [Path(os.path.realpath(path)) for path in paths]
