"""Downloads, from a server on loopback, and the kits that depend on them."""

import hashlib
import json
import pickle
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from fieldterm.compute import Lpips
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder
from fieldterm.notebook.kits.kit import SHIPPED_FOLDER
from fieldterm.notebook.models import fetching
from fieldterm.notebook.models.checkpoints import read_tensors
from fieldterm.notebook.models.lpips_graphs import build_graph
from tests.compute import random_models, stub_models
from tests.engine.helpers import BoxDriver


class Files(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(f"{self.command} {self.path}")
        body = self.server.files.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        if not body:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as started:
        started.files, started.requests = {}, []
        started.url = f"http://127.0.0.1:{started.server_port}"
        threading.Thread(target=started.serve_forever, args=(0.02,), daemon=True).start()
        yield started
        started.shutdown()


def test_lpips_is_built_from_its_two_checkpoints(references, server, tmp_path, monkeypatch):
    import torch

    model = random_models.reference_lpips(references)
    tensors = random_models.alexnet_tensors(model) | {"classifier.1.bias": torch.ones(3)}
    torch.save(tensors, tmp_path / "alexnet.pth")
    published = next(references.glob("lib/*/site-packages/lpips/weights/v0.1/alex.pth"))
    server.files["/alexnet"] = (tmp_path / "alexnet.pth").read_bytes()
    server.files["/linear"] = published.read_bytes()
    linear, alexnet = fetching.LPIPS_CHECKPOINTS

    def fetch(download=True, path="/alexnet", **changes):
        checkpoints = [
            linear._replace(url=f"{server.url}/linear"),
            alexnet._replace(url=server.url + path, **changes),
        ]
        monkeypatch.setattr(fetching, "LPIPS_CHECKPOINTS", checkpoints)
        return fetching.model_file("lpips:alex", "gradient.onnx", download)

    assert fetch(download=False) is None and not server.requests
    with pytest.raises(FieldtermError, match=r"Cannot download .*/gone.*404"):
        fetch(path="/gone")
    with pytest.raises(FieldtermError, match="alexnet has the wrong hash"):
        fetch()
    assert not list(cache_folder().rglob("*.onnx"))

    path = fetch(sha256=hashlib.sha256(server.files["/alexnet"]).hexdigest())
    server.requests.clear()
    assert fetch() == path and not server.requests
    assert not list(cache_folder().rglob("*.pth"))
    a, b = (np.asarray(random_models.photo(40, 40, seed), np.float32) / 255 for seed in (1, 2))
    expected = model(*(torch.tensor(x[None]).movedim(3, 1) for x in (a, b)), normalize=True)
    lpips = Lpips(path.removesuffix("gradient.onnx"))
    assert lpips.distance(a, b) == pytest.approx(expected.item(), abs=1e-6)


@pytest.mark.parametrize("is_zip", [True, False])
def test_both_of_torchs_formats_are_read(references, tmp_path, is_zip):
    import torch

    whole = torch.arange(12.0).reshape(3, 4)
    tensors = {"a.view": whole.T[1:], "a.parameter": torch.nn.Parameter(whole), "b": whole + 1}
    torch.save(tensors, tmp_path / "x.pth", _use_new_zipfile_serialization=is_zip)
    read = {name: array.tolist() for name, array in read_tensors(tmp_path / "x.pth", "a.").items()}
    assert read == {"a.view": whole.T[1:].tolist(), "a.parameter": whole.tolist()}


def test_a_checkpoint_holds_only_tensors_and_a_file_stays_inside_its_model(tmp_path):
    (tmp_path / "x.pth").write_bytes(pickle.dumps(print))
    with pytest.raises(FieldtermError, match=r"holds builtins\.print"):
        read_tensors(tmp_path / "x.pth", "")
    for file in ("../a.onnx", "/a.onnx", ""):
        with pytest.raises(FieldtermError, match="not a path inside a model"):
            fetching.model_file("owner/model", file, download=False)
    with pytest.raises(FieldtermError, match="neither a folder nor a name"):
        fetching.model_file("./absent", "a.onnx", download=False)


def serve_stub_models(server):
    symbols = [chr(code) + end for code in range(33, 127) for end in ("", "</w>")]
    tokens = [*symbols, "<|startoftext|>", "<|endoftext|>"]
    tokenizer = {"model": {"vocab": {t: i for i, t in enumerate(tokens)}, "merges": []}}
    clip = "/Xenova/clip-vit-base-patch32/resolve/main"
    depth = "/onnx-community/depth-anything-v2-small/resolve/main"
    server.files = {
        f"{clip}/tokenizer.json": json.dumps(tokenizer).encode(),
        f"{clip}/onnx/text_model.onnx": stub_models.model_bytes(stub_models.CLIP_TEXT),
        f"{clip}/onnx/vision_model.onnx": stub_models.model_bytes(stub_models.CLIP_VISION),
        f"{depth}/onnx/model.onnx": stub_models.model_bytes(stub_models.DEPTH),
    }
    (folder := cache_folder() / "models/lpips-alex-1").mkdir(parents=True)
    for file, with_gradient in (("distance.onnx", False), ("gradient.onnx", True)):
        (folder / file).write_bytes(build_graph(stub_models.lpips_weights(), with_gradient))


def shortened_kit(name, tmp_path):
    folder = shutil.copytree(SHIPPED_FOLDER / name, tmp_path / name)
    for path in folder.glob("boxes/*.py"):
        code = path.read_text()
        for line, short in [
            ("STEPS = 4000", "STEPS = 20"),
            ("STEPS = 160", "STEPS = 16"),
            ("FRAMES = 48", "FRAMES = 2"),
            ("SPEED = 90,", "SPEED = 2,"),
        ]:
            code = code.replace(line, short)
        path.write_text(code)
    return str(folder)


def test_boxes_fetch_a_model_once_and_the_kits_run(server, document, tmp_path, monkeypatch):
    serve_stub_models(server)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    boxes = BoxDriver(document)
    refusal = boxes.run("unasked", "from fieldterm.compute import clip\nclip.text('a')").reason
    assert "Pass download=True" in refusal and not server.requests
    boxes(p.DeleteBox("unasked"))

    for name in ("clip", "depth", "lpips", "deep-sets"):
        boxes(p.InstallKit(shortened_kit(name, tmp_path)))
    for box in boxes.names():
        assert boxes.run(box).state == "ok", boxes.text(box)
    for box in ("Sea slider", "Depth map", "Depth film", "Damage", "Redraw", "Flock"):
        assert any(entry.image for entry in boxes.entries(box)), box
    assert "Downloaded onnx/model.onnx" in boxes.text("Depth map")
    assert "2 submitted" in boxes.text("Depth film")
    distances = boxes.entries("Redraw")[-1].chart.series[""]
    assert distances[-1] < 0.8 * distances[0]

    fetched = [request for request in server.requests if request.startswith("GET")]
    assert sorted(fetched) == sorted(f"GET {path}" for path in server.files)
    server.requests.clear()
    call = "onnx_session('Xenova/clip-vit-base-patch32', True, file='onnx/text_model.onnx'"
    code = f"from fieldterm.compute import sessions\n{call}) is {call}), len(sessions.loaded())"
    assert boxes.only_entry(code).text == "(True, 5)" and not server.requests
    assert "wrong hash" in boxes.run("hash", f"{call}, sha256='0' * 64)").reason
    missing = boxes.run("missing", "onnx_session('some/model', True, file='a.onnx')").reason
    assert "Cannot download a.onnx of some/model" in missing

    code = "from fieldterm.compute import *\nw = DepthWorker()\nimport builtins\nbuiltins.kept = w"
    assert boxes.run("worker", code).state == "ok"
    boxes(p.DeleteBox("worker"))
    assert "is closed" in boxes.run("late", "kept.submit('a.png')").reason
