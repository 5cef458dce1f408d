"""Builds LPIPS as ONNX graphs: the distance, and the distance with its gradient.

Both take `candidate` and `reference` in 0..1, of shape (n, height, width, 3). The reference's n
may also be 1. They give `distance`, of shape (n,), and the second also gives `gradient`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weights = Mapping[str, NDArray[np.float32]]
"""AlexNet's `features.*` and LPIPS's `lin*`, named as in their checkpoints."""

_SHIFT = np.array([-0.030, -0.088, -0.188]).reshape(3, 1, 1)
_SCALE = np.array([0.458, 0.448, 0.450]).reshape(3, 1, 1)
_EPSILON = 1e-10
_POOL: dict[str, Any] = {"kernel_shape": [3, 3], "strides": [2, 2]}


class _Layer(NamedTuple):
    name: str
    stride: int
    padding: int
    pools_first: bool


_LAYERS = (
    _Layer("features.0", 4, 2, False),
    _Layer("features.3", 1, 2, True),
    _Layer("features.6", 1, 1, True),
    _Layer("features.8", 1, 1, False),
    _Layer("features.10", 1, 1, False),
)


class _Stage(NamedTuple):
    """The names of a layer's values."""

    source: str
    features: str
    length: str
    unit: str


def build_graph(weights: Weights, with_gradient: bool) -> bytes:
    """Return the serialised model."""
    builder = _Builder(weights)
    ours, theirs = builder.stages("candidate"), builder.stages("reference")
    differences = [builder.node("Sub", a.unit, b.unit) for a, b in zip(ours, theirs, strict=True)]
    builder.output("distance", builder.distance(differences), ["n"])
    if with_gradient:
        builder.output("gradient", builder.gradient(ours, differences), ["n", "h", "w", 3])
    opsets = [helper.make_opsetid("", 17)]
    model = helper.make_model(builder.graph, opset_imports=opsets, ir_version=8)
    return bytes(model.SerializeToString())


class _Builder:
    """Most methods add nodes to the graph, and return the name of their output."""

    def __init__(self, weights: Weights) -> None:
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [count, "h", "w", 3])
            for name, count in (("candidate", "n"), ("reference", "m"))
        ]
        tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
        self.graph = helper.make_graph([], "lpips", inputs, [], tensors)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def output(self, name: str, value: str, shape: list[Any]) -> None:
        self.graph.node.append(helper.make_node("Identity", [value], [name]))
        self.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def stages(self, picture: str) -> list[_Stage]:
        planes = self.node("Transpose", picture, perm=[0, 3, 1, 2])
        centred = self.node("Sub", planes, self._floats((1 + _SHIFT) / 2))
        signal = self.node("Mul", centred, self._floats(2 / _SCALE))
        stages = []
        for layer in _LAYERS:
            source = signal
            if layer.pools_first:
                signal = self.node("MaxPool", signal, **_POOL)
            parameters = f"{layer.name}.weight", f"{layer.name}.bias"
            strides, pads = [layer.stride] * 2, [layer.padding] * 4
            total = self.node("Conv", signal, *parameters, strides=strides, pads=pads)
            signal = self.node("Relu", total)
            norm = self.node("Sqrt", self._channel_sum(self.node("Mul", signal, signal)))
            length = self.node("Add", norm, self._floats(_EPSILON))
            stages.append(_Stage(source, signal, length, self.node("Div", signal, length)))
        return stages

    def distance(self, differences: list[str]) -> str:
        means = []
        for index, difference in enumerate(differences):
            squares = self.node("Mul", difference, difference)
            weighted = self.node("Conv", squares, f"lin{index}.model.1.weight")
            means.append(self.node("ReduceMean", weighted, axes=[1, 2, 3], keepdims=0))
        return self.node("Sum", *means)

    def gradient(self, stages: list[_Stage], differences: list[str]) -> str:
        from_above: list[str] = []
        for index in reversed(range(len(stages))):
            stage = stages[index]
            own = self._stage_gradient(index, stage, differences[index])
            by_features = self.node("Sum", own, *from_above)
            by_total = self.node("Mul", by_features, self.node("Sign", stage.features))
            from_above = [self._layer_gradient(_LAYERS[index], stage.source, by_total)]
        by_planes = self.node("Mul", from_above[0], self._floats(2 / _SCALE))
        return self.node("Transpose", by_planes, perm=[0, 2, 3, 1])

    def _stage_gradient(self, index: int, stage: _Stage, difference: str) -> str:
        """The gradient of one stage's share of the distance, by that stage's features."""
        area = self.node("ReduceProd", self.node("Shape", difference, start=2))
        doubled = self.node("Mul", f"lin{index}.model.1.weight", self._floats(2))
        factors = self.node("Div", doubled, self.node("Cast", area, to=TensorProto.FLOAT))
        by_unit = self.node("Mul", difference, factors)
        # A change along a vector does not move its unit vector.
        along = self._channel_sum(self.node("Mul", by_unit, stage.unit))
        across = self.node("Sub", by_unit, self.node("Mul", stage.unit, along))
        return self.node("Div", across, stage.length)

    def _layer_gradient(self, layer: _Layer, source: str, by_total: str) -> str:
        """Carry a gradient back through a layer's convolution and pooling."""
        weight = f"{layer.name}.weight"
        if layer.stride > 1:
            # The stride may leave out the last rows and columns, so add zeros and cut to size.
            strides, spare = [layer.stride] * 2, [layer.stride - 1] * 2
            padded = self.node(
                "ConvTranspose", by_total, weight, strides=strides, output_padding=spare
            )
            starts = self._integers(layer.padding, layer.padding)
            ends = self.node("Add", self.node("Shape", source, start=2), starts)
            return self.node("Slice", padded, starts, ends, self._integers(2, 3))
        by_input = self.node("ConvTranspose", by_total, weight, pads=[layer.padding] * 4)
        return self._pool_gradient(source, by_input) if layer.pools_first else by_input

    def _pool_gradient(self, source: str, by_pooled: str) -> str:
        """The windows overlap, so one position can get the gradients of several."""
        outputs = [f"{source} pooled", f"{source} maxima"]
        self.graph.node.append(helper.make_node("MaxPool", [source], outputs, **_POOL))
        flat = self._integers(-1)
        shape = self.node("Shape", source)
        zeros = self.node("ConstantOfShape", shape)
        operands = [self.node("Reshape", value, flat) for value in (zeros, outputs[1], by_pooled)]
        return self.node("Reshape", self.node("ScatterElements", *operands, reduction="add"), shape)

    def _channel_sum(self, value: str) -> str:
        return self.node("ReduceSum", value, self._integers(1))

    def _floats(self, value: Any) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.asarray(value, np.float32)))

    def _integers(self, *values: int) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.array(values, np.int64)))
