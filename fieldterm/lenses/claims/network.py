"""Builds an ONNX graph from the weights of a RoBERTa classifier, so that nobody needs torch.

The graph takes the token ids of one text, as `input_ids`, and gives `logits`. Its matrices are
rounded to integers, which makes it smaller and faster.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from onnx import GraphProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = ("DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention")
# With all eight bits, the products overflow on x86 processors that lack VNNI.
_MAX_WEIGHT = 63
_MIN_SCALE = 1e-12


class NetworkConfig(Struct):
    """The part of a model's config.json that we use."""

    model_type: Literal["roberta"]
    hidden_act: Literal["gelu"]
    num_hidden_layers: int
    num_attention_heads: int
    layer_norm_eps: float
    pad_token_id: int
    id2label: dict[int, str]


def build_network(config: NetworkConfig, weights: Path) -> bytes:
    """Return the serialised model."""
    graph = helper.make_graph(
        [],
        "classifier",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, len(config.id2label)])],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    with safe_open(weights, framework="numpy") as file:
        _GraphBuilder(model.graph, config, file.get_tensor).add_classifier()
    return bytes(model.SerializeToString())


class _GraphBuilder:
    """Each method adds nodes to the graph, and returns the name of their output."""

    def __init__(
        self, graph: GraphProto, config: NetworkConfig, read_tensor: Callable[[str], NDArray[Any]]
    ) -> None:
        self._graph = graph
        self._config = config
        self._read_tensor = read_tensor

    def add_classifier(self) -> None:
        hidden = self._embeddings("roberta.embeddings")
        for number in range(self._config.num_hidden_layers):
            hidden = self._layer(hidden, f"roberta.encoder.layer.{number}")
        first_token = self._node("Gather", hidden, self._constant(np.array(0)), axis=1)
        pooled = self._node("Tanh", self._linear(first_token, "classifier.dense"))
        logits = self._linear(pooled, "classifier.out_proj")
        self._graph.node.append(helper.make_node("Identity", [logits], ["logits"]))

    def _embeddings(self, name: str) -> str:
        vocabulary = self._read_tensor(f"{name}.word_embeddings.weight").astype(np.float16)
        words = self._node("Gather", self._constant(vocabulary), "input_ids")
        words = self._node("Cast", words, to=TensorProto.FLOAT)

        # RoBERTa counts positions from after the padding token's id, and has one type of token.
        table = self._weights(f"{name}.position_embeddings.weight")[self._config.pad_token_id + 1 :]
        table = table + self._weights(f"{name}.token_type_embeddings.weight")[0]
        length = self._node("Shape", "input_ids", start=1)
        start = self._constant(np.array([0]))
        positions = self._node("Slice", self._constant(table), start, length)
        return self._add_and_normalize(words, positions, f"{name}.LayerNorm")

    def _layer(self, hidden: str, name: str) -> str:
        projections = [
            self._linear(hidden, f"{name}.attention.self.{part}")
            for part in ("query", "key", "value")
        ]
        heads = self._config.num_attention_heads
        attended = self._node("MultiHeadAttention", *projections, num_heads=heads)
        attended = self._linear(attended, f"{name}.attention.output.dense")
        hidden = self._add_and_normalize(hidden, attended, f"{name}.attention.output.LayerNorm")
        expanded = self._node("Gelu", self._linear(hidden, f"{name}.intermediate.dense"))
        output = self._linear(expanded, f"{name}.output.dense")
        return self._add_and_normalize(hidden, output, f"{name}.output.LayerNorm")

    def _linear(self, source: str, name: str) -> str:
        matrix = self._weights(f"{name}.weight")
        scales = np.abs(matrix).max(axis=1).clip(_MIN_SCALE) / _MAX_WEIGHT
        rounded = np.rint(matrix / scales[:, np.newaxis]).astype(np.int8)
        return self._node(
            "DynamicQuantizeMatMul",
            source,
            self._constant(rounded.T),
            self._constant(scales),
            "",  # No zero point.
            self._constant(self._weights(f"{name}.bias")),
        )

    def _add_and_normalize(self, first: str, second: str, name: str) -> str:
        return self._node(
            "LayerNormalization",
            self._node("Add", first, second),
            self._constant(self._weights(f"{name}.weight")),
            self._constant(self._weights(f"{name}.bias")),
            epsilon=self._config.layer_norm_eps,
        )

    def _weights(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._read_tensor(name), dtype=np.float32)

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self._graph.node)}"
        domain = _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        node = helper.make_node(operator, inputs, [output], domain=domain, **attributes)
        self._graph.node.append(node)
        return output
