"""Needs the real weights, which CI cannot fetch. docs/compute-models.md says where to put them."""

import numpy as np
import pytest

from fieldterm.compute import Clip
from tests.compute.conftest import REFERENCES

CLIP = REFERENCES.with_name("clip-vit-base-patch32")


@pytest.mark.skipif(not CLIP.is_dir(), reason="needs CLIP's real weights")
@pytest.mark.parametrize(
    ("a", "b", "cosine"),
    [("storm", "calm", 0.881), ("a photo of a cat", "a photo of a dog", 0.931)],
)
def test_clips_cosines(a, b, cosine):
    clip = Clip(CLIP)
    assert np.dot(clip.text(a), clip.text(b)) == pytest.approx(cosine, abs=0.002)
