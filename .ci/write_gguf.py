"""Converts SmolLM2-135M-Instruct to GGUF with numpy alone: llama.cpp's package has no converter."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def fetched(name: str) -> bytes:
    return Path(hf_hub_download(MODEL, name)).read_bytes()


def tensors(data: bytes) -> dict[str, np.ndarray]:
    """From a safetensors file. A bfloat16 is the upper half of a float32."""
    start = 8 + int.from_bytes(data[:8], "little")
    found = {}
    for name, about in json.loads(data[8:start]).items():
        if name != "__metadata__":
            assert about["dtype"] == "BF16", about
            first, last = about["data_offsets"]
            halves = np.frombuffer(data[start + first : start + last], "<u2")
            found[name] = (halves.astype("<u4") << 16).view("<f4").reshape(about["shape"])
    return found


def describe(writer: gguf.GGUFWriter, config: dict, tokenizer: dict) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [kinds.CONTROL if n in special else kinds.NORMAL for n in range(len(vocabulary))]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def main(target: Path) -> None:
    config, partial = json.loads(fetched("config.json")), target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    describe(writer, config, json.loads(fetched("tokenizer.json")))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in tensors(fetched("model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp pairs rotary rows differently.
            by_head = weights.reshape(count, 2, -1, weights.shape[1])
            weights = by_head.swapaxes(1, 2).reshape(weights.shape)
        packing = gguf.GGMLQuantizationType.Q8_0 if weights.ndim > 1 else None
        packed = gguf.quantize(weights, packing) if packing else weights
        writer.add_tensor(
            names.get_name(name, try_suffixes=(".weight",)), packed, raw_dtype=packing
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(target)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
