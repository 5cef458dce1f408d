"""CLIP, Depth Anything and LPIPS in their real architectures, with random weights.

Each function writes the files that the published model has, and returns torch's model.
"""

import importlib
import sys
import warnings

import numpy as np
from PIL import Image

from fieldterm.notebook.models.lpips_graphs import build_graph

SMALL = {"hidden_size": 32, "num_attention_heads": 2}
SENTENCES = [
    "a photo of a cat, and the dog's 12 bananas aaaa",
    "It's a storm at sea!! We'll be calm; they've naïve cafés",
]


def photo(width, height, seed=1):
    """Smooth colours with grain, so that a wrong crop or filter changes the result."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(20, 236, (6, 6, 3), np.uint8)).resize((width, height))
    grainy = np.asarray(coarse) + random.integers(-20, 20, (height, width, 3))
    return Image.fromarray(grainy.clip(0, 255).astype(np.uint8))


def _export(model, example, path, names, axes=None):
    import torch

    class OneOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, value):
            return self.model(**{names[0]: value})[names[1]]

    path.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            OneOutput().eval(),
            (example,),
            path,
            input_names=names[:1],
            output_names=names[1:],
            dynamic_axes=axes,
            dynamo=False,
        )


def write_tokenizer(folder):
    """Learn a small vocabulary with CLIP's own rules, and return transformers' tokenizer."""
    import tokenizers
    import transformers

    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    symbols = alphabet + [f"{symbol}</w>" for symbol in alphabet]
    backend = transformers.CLIPTokenizer().backend_tokenizer
    trainer = tokenizers.trainers.BpeTrainer(end_of_word_suffix="</w>", show_progress=False)
    backend.train_from_iterator(SENTENCES, trainer)
    folder.mkdir(parents=True, exist_ok=True)
    _, merges = tokenizers.models.BPE.read_file(*backend.model.save(str(folder)))
    tokens = [*symbols, *map("".join, merges), "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    tokenizer = transformers.CLIPTokenizer(vocabulary, merges)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


def write_clip(folder, is_full_size=False):
    """Also returns the tokenizer."""
    import torch
    import transformers

    torch.manual_seed(1)
    tokenizer = write_tokenizer(folder)
    size = {} if is_full_size else {**SMALL, "num_hidden_layers": 1, "intermediate_size": 64}
    markers = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    text_size = {**size, **markers, "vocab_size": len(tokenizer)}
    config = transformers.CLIPConfig(
        text_config=text_size, vision_config=size, attn_implementation="eager"
    )
    model = transformers.CLIPModel(config).eval()

    text = transformers.CLIPTextModelWithProjection(config.text_config)
    text.text_model, text.text_projection = model.text_model, model.text_projection
    ids = tokenizer("a cat", return_tensors="pt").input_ids
    names, axes = ["input_ids", "text_embeds"], {"input_ids": {1: "tokens"}}
    _export(text, ids, folder / "onnx/text_model.onnx", names, axes)

    vision = transformers.CLIPVisionModelWithProjection(config.vision_config)
    vision.vision_model, vision.visual_projection = model.vision_model, model.visual_projection
    names = ["pixel_values", "image_embeds"]
    _export(vision, torch.zeros(1, 3, 224, 224), folder / "onnx/vision_model.onnx", names)
    return model, tokenizer


def write_depth(folder, width, height, is_full_size=False):
    import torch
    import transformers

    torch.manual_seed(1)
    config = transformers.DepthAnythingConfig()
    if not is_full_size:
        backbone = transformers.Dinov2Config(
            **SMALL, num_hidden_layers=4, out_indices=[1, 2, 3, 4], reshape_hidden_states=False
        )
        config = transformers.DepthAnythingConfig(
            backbone_config=backbone,
            reassemble_hidden_size=32,
            neck_hidden_sizes=[8, 8, 16, 16],
            fusion_hidden_size=8,
            head_hidden_size=8,
        )
    model = transformers.DepthAnythingForDepthEstimation(config).eval()
    # As it is made, the network gives almost zero everywhere, which any comparison would pass.
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            torch.nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
    model.head.conv3.weight.data.abs_()
    names = ["pixel_values", "predicted_depth"]
    _export(model, torch.zeros(1, 3, height, width), folder / "onnx/model.onnx", names)
    return model


def reference_lpips(references):
    """A random AlexNet under the real linear weights."""
    import torch

    if "lpips" not in sys.modules:
        # This torchvision's compiled operators do not load, and it will not import without them.
        for name in ("nms", "qnms"):
            schema = "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"
            torch.library.define(f"torchvision::{name}", schema)
        sys.path.append(str(references / "torchvision"))
        importlib.import_module("lpips")
        # transformers would take it for a working one.
        sys.path.pop()
        for name in [name for name in sys.modules if name.partition(".")[0] == "torchvision"]:
            del sys.modules[name]
    torch.manual_seed(1)
    with warnings.catch_warnings(action="ignore"):
        return sys.modules["lpips"].LPIPS(net="alex", pnet_rand=True, verbose=False)


def alexnet_tensors(model):
    """Named as in torchvision's checkpoint."""
    return {f"features.{n.partition('.')[2]}": t for n, t in model.net.state_dict().items()}


def write_lpips(folder, references):
    model = reference_lpips(references)
    linear = {n: t for n, t in model.state_dict().items() if n[:3] == "lin" and n[3].isdigit()}
    weights = {name: tensor.numpy() for name, tensor in (alexnet_tensors(model) | linear).items()}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "distance.onnx").write_bytes(build_graph(weights, with_gradient=False))
    (folder / "gradient.onnx").write_bytes(build_graph(weights, with_gradient=True))
    return model
