"""CLIP, depth and LPIPS beside their bare ONNX sessions, and beside torch's outputs.

The networks have their real sizes and random weights. Run it from the checkout:

    PYTHONPATH=. .models/references/bin/python benchmarks/compute_vision.py
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measurement import Table, use_bare_environment

from fieldterm.compute import Clip, Depth, Lpips, sessions
from tests.compute import random_models

REPEATS = 15
table = Table()


def cpu_seconds(function):
    start = time.thread_time()
    function()
    return time.thread_time() - start


def compare(work, ours, path, inputs, difference):
    session = sessions.open(path, threads=1)
    inputs = {name: np.ascontiguousarray(value) for name, value in inputs.items()}
    calls = ours, lambda: session.run(None, inputs)
    pairs = [[cpu_seconds(call) for call in calls] for _ in range(REPEATS + 1)][1:]
    whole, bare = map(statistics.median, zip(*pairs, strict=True))
    table.add_row(work, f"{whole * 1e3:.1f} ms, bare {bare * 1e3:.1f} ms", whole / bare, "×", 1.15)
    table.add_row(
        f"{work}, against torch", f"{difference:.1e}", difference * 1e6, "millionths", 100
    )


def measure_clip(folder, picture):
    import transformers

    model, tokenizer = random_models.write_clip(folder, is_full_size=True)
    clip, text = Clip(folder, threads=1), "a photo of a cat"
    ids = {"input_ids": tokenizer(text, return_tensors="pt").input_ids}
    pixels = transformers.CLIPImageProcessorPil()(picture, return_tensors="pt")
    theirs = model(**ids, **pixels)
    error = abs(clip.text(text) - theirs.text_embeds.detach().numpy()).max()
    compare("CLIP, text", lambda: clip.text(text), folder / "onnx/text_model.onnx", ids, error)
    error = abs(clip.image(picture) - theirs.image_embeds.detach().numpy()).max()
    path = folder / "onnx/vision_model.onnx"
    compare("CLIP, picture", lambda: clip.image(picture), path, pixels, error)


def measure_depth(folder, picture):
    import transformers

    model = random_models.write_depth(folder, 266, 266, is_full_size=True)
    processor = transformers.DPTImageProcessorPil(
        size={"width": 266, "height": 266},
        image_mean=transformers.image_utils.IMAGENET_DEFAULT_MEAN,
        image_std=transformers.image_utils.IMAGENET_DEFAULT_STD,
    )
    pixels = processor(picture, return_tensors="pt")
    raw = model(**pixels).predicted_depth[0].detach().numpy()
    depth = Depth(model=folder, threads=1)
    error = abs(depth.infer(picture) - (raw - raw.min()) / np.ptp(raw)).max()
    compare("Depth", lambda: depth.infer(picture), folder / "onnx/model.onnx", pixels, error)


def measure_lpips(folder):
    import torch

    model = random_models.write_lpips(folder, Path(sys.prefix))
    lpips = Lpips(folder, threads=1)
    a, b = (np.asarray(random_models.photo(256, 256, seed), np.float32) / 255 for seed in (1, 2))
    tensors = [torch.tensor(pixels[None], requires_grad=True) for pixels in (a, b)]
    theirs = model(*(tensor.movedim(3, 1) for tensor in tensors), normalize=True)
    theirs.backward()
    inputs = {"candidate": a[None], "reference": b[None]}
    error = abs(lpips.distance(a, b) - theirs.item())
    compare("LPIPS", lambda: lpips.distance(a, b), folder / "distance.onnx", inputs, error)
    error = abs(lpips.distance_and_gradient(a, b)[1] - tensors[0].grad.numpy()).max()
    path = folder / "gradient.onnx"
    compare("LPIPS's gradient", lambda: lpips.distance_and_gradient(a, b), path, inputs, error)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        use_bare_environment(home)
        os.environ.update(HF_HUB_OFFLINE="1", ORT_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1")
        picture = random_models.photo(640, 480)
        measure_clip(home / "clip", picture)
        measure_depth(home / "depth", picture)
        measure_lpips(home / "lpips")
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
