"""Our whole path, from a picture or a text, against torch's, with random weights."""

import json

import numpy as np
import pytest

from fieldterm.compute import Clip, Depth, Lpips
from fieldterm.compute.clip_tokenizer import ClipTokenizer
from tests.compute import random_models
from tests.compute.random_models import SENTENCES, photo

TEXTS = [
    *SENTENCES,
    "",
    "  A PHOTO\tof\r\n2024 cats...",
    "cafe\u0301 ΟΔΟΣ 猫が好き ²½ 🌊's a_b aaaaa\u00a0x",
    "a cat and a dog " * 40,
]


def test_clip_is_transformers(references, tmp_path):
    import torch
    import transformers

    model, tokenizer = random_models.write_clip(tmp_path)
    ours, processor = Clip(tmp_path), transformers.CLIPImageProcessorPil()
    pictures = [photo(333, 250), photo(101, 400), photo(224, 224).convert("L")]
    ids = tokenizer(TEXTS, padding=True, truncation=True, max_length=77, return_tensors="pt")
    model.logit_scale.data.fill_(np.log(100))
    with torch.no_grad():
        theirs = model(**ids, **processor(pictures, return_tensors="pt"))

    np.testing.assert_allclose(list(map(ours.text, TEXTS)), theirs.text_embeds, atol=1e-5)
    np.testing.assert_allclose(list(map(ours.image, pictures)), theirs.image_embeds, atol=1e-5)
    expected = dict(zip(TEXTS, theirs.logits_per_image[0].softmax(0).tolist(), strict=True))
    chances = ours.classify(ours.image(np.asarray(pictures[0]) / 255), TEXTS)
    assert chances == pytest.approx(expected, abs=1e-4)
    assert list(chances) == sorted(expected, key=expected.get, reverse=True)

    # The published file has the older form of merges.
    path = tmp_path / "tokenizer.json"
    saved = json.loads(path.read_text())
    saved["model"]["merges"] = [" ".join(pair) for pair in saved["model"]["merges"]]
    path.write_text(json.dumps(saved, indent=1), "utf-8-sig", newline="\r\n")
    encode = ClipTokenizer(path).encode
    assert list(map(encode, TEXTS)) == tokenizer(TEXTS, truncation=True, max_length=77).input_ids
    assert len(encode("a photo")) == 4 and len(encode(TEXTS[-1])) == 77
    assert encode("a <|endoftext|> cat").count(tokenizer.eos_token_id) == 1


def test_clips_axes_and_labels_need_no_model_for_vectors():
    clip = Clip("absent")
    assert clip.axis([1, 0], [1, 2]).tolist() == [0, 1]
    chances = clip.classify([3, 0], {"across": [0, 5], "along": [2, 0]}, scale=np.log(3))
    assert list(chances.items()) == [("along", 0.75), ("across", 0.25)]
    for call, cause in [
        (lambda: clip.axis([1, 0], [1, 0]), "difference of a and b is zero"),
        (lambda: clip.classify([1, 0], {"x": [1, 0, 0]}), r"'x' must have the shape \(2,\)"),
        (lambda: clip.classify([np.nan, 0], {"x": [1, 0]}), "vector has a NaN"),
        (lambda: clip.classify([1, 0], {}), "labels is empty"),
        (lambda: clip.text(["a"]), "must be a string"),
        (lambda: clip.image(np.zeros((0, 5, 3), np.uint8)), "must have the shape"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(FileNotFoundError, match="absent is not a folder"):
        clip.text("a")


def test_depth_is_transformers(references, tmp_path):
    import torch
    import transformers

    model = random_models.write_depth(tmp_path, 98, 70)
    processor = transformers.DPTImageProcessorPil(
        size={"width": 98, "height": 70},
        image_mean=transformers.image_utils.IMAGENET_DEFAULT_MEAN,
        image_std=transformers.image_utils.IMAGENET_DEFAULT_STD,
    )
    picture = photo(200, 310)
    with torch.no_grad():
        raw = model(**processor(picture, return_tensors="pt")).predicted_depth[0].numpy()
    assert np.ptp(raw) > 0.1

    depth = Depth(98, 70, model=tmp_path)
    np.testing.assert_allclose(depth.infer(picture), (raw - raw.min()) / np.ptp(raw), atol=1e-4)
    assert depth.raw_range == pytest.approx((raw.min(), raw.max()), abs=1e-4)
    assert depth.view().image.size == (63, 98)


def test_lpips_and_its_gradient_are_the_packages(references, tmp_path):
    import torch

    model, ours = random_models.write_lpips(tmp_path, references), Lpips(tmp_path)

    def theirs(a, b):
        planes = [torch.as_tensor(x, dtype=torch.float32).movedim(-1, -3) for x in (a, b)]
        return model(*planes, normalize=True).flatten()

    # Between them, these sides leave each number of rows that a stride of 4 can leave.
    for size in [(32, 33), (70, 47), (64, 98)]:
        a, b = (np.asarray(photo(*size, seed)) / 255 for seed in (1, 2))
        candidate = torch.tensor(a[None], requires_grad=True)
        (expected := theirs(candidate, b[None])).backward()
        distance, gradient = ours.distance_and_gradient(a, b)
        assert distance == pytest.approx(expected.item(), abs=1e-6) and distance > 0.01
        assert ours.distance(photo(*size), b) == pytest.approx(distance, abs=1e-6)
        np.testing.assert_allclose(gradient, candidate.grad[0], atol=1e-4 * abs(gradient).max())
    assert ours.distance(a, a) == 0

    grey = torch.tensor(a[None, :, :, :1], requires_grad=True)
    theirs(grey.expand(-1, -1, -1, 3), b[None]).backward()
    _, gradient = ours.distance_and_gradient(a[:, :, 0], b)
    np.testing.assert_allclose(gradient, grey.grad[0, :, :, 0], atol=1e-4 * abs(gradient).max())

    many = np.stack([np.asarray(photo(32, 32, seed)) / 255 for seed in range(18)])
    for target, batch in [(many[3], many[3:4]), (list(many[::-1]), many[::-1].copy())]:
        expected = theirs(many, batch).detach()
        np.testing.assert_allclose(ours.distances(many, target), expected, atol=1e-6)


def test_pictures_that_lpips_cannot_compare_are_named():
    lpips, grey = Lpips("absent"), np.zeros((32, 40))
    for call, cause in [
        (lambda: lpips.distance(grey, grey.T), "a is 40 × 32 and b is 32 × 40"),
        (lambda: lpips.distance(grey[1:], grey[1:]), "at least 32 pixels on a side"),
        (lambda: lpips.distance(grey, grey + 255), r"b must be uint8 or lie in 0\.\.1"),
        (lambda: lpips.distances([grey, grey * np.nan], grey), "picture 1 has a NaN"),
        (lambda: lpips.distances([grey] * 3, [grey] * 2), "2 targets for 3 pictures"),
        (lambda: lpips.distances([], grey), "many is empty"),
        (lambda: lpips.distances(grey, grey), "many must be a list"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
