"""ONNX files with the inputs and outputs of the real models, made without torch."""

import numpy as np
import onnx
import onnx.parser

_HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
# The depth is the mean of the normalised channels, so that lighter is nearer.
DEPTH = """depth (float[n, 3, h, w] pixel_values) => (float[n, h, w] predicted_depth) {
    predicted_depth = ReduceMean <axes = [1], keepdims = 0> (pixel_values)
}"""
CLIP_VISION = """vision (float[n, 3, 224, 224] pixel_values) => (float[n, 3] image_embeds) {
    image_embeds = ReduceMean <axes = [2, 3], keepdims = 0> (pixel_values)
}"""
CLIP_TEXT = """text (int64[1, t] input_ids) => (float[1, 3] text_embeds) {
    ids = Cast <to = 1> (input_ids)
    total = ReduceSum (ids)
    rates = Constant <value = float[1, 3] {1, 2, 3}> ()
    angles = Mul (total, rates)
    text_embeds = Cos (angles)
}"""


def model_bytes(graph):
    return onnx.parser.parse_model(_HEADER + graph).SerializeToString()


def lpips_weights():
    """AlexNet's layers with few channels."""
    random, weights = np.random.default_rng(1), {}
    for stage, (layer, side) in enumerate([(0, 11), (3, 5), (6, 3), (8, 3), (10, 3)]):
        shape = (16, 16 if stage else 3, side, side)
        weights[f"features.{layer}.weight"] = random.normal(0, 0.35 / side, shape)
        weights[f"features.{layer}.bias"] = random.normal(0, 0.1, 16)
        weights[f"lin{stage}.model.1.weight"] = random.uniform(0, 1, (1, 16, 1, 1))
    return {name: array.astype(np.float32) for name, array in weights.items()}
