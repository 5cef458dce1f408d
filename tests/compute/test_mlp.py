"""The network, its gradients and the optimisers agree with torch and autograd."""

import numpy as np
import pytest

from fieldterm.compute import MlpWeights
from fieldterm.compute.optimizers import Adam, RmsProp
from fieldterm.compute.velocity import squared_error

SIZES = (3, 7, 5, 2)
TORCH_LAYERS = {
    "leaky": "LeakyReLU",
    "relu": "ReLU",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "silu": "SiLU",
    "linear": "Identity",
}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("activation", TORCH_LAYERS)
def test_outputs_and_gradients_are_torchs(references, activation):
    import torch
    from torch import nn

    layer = getattr(nn, TORCH_LAYERS[activation])
    theirs = nn.Sequential(nn.Linear(3, 7), layer(), nn.Linear(7, 5), layer(), nn.Linear(5, 2))
    values, inputs, upstream = normal(80), normal(9, 3, seed=1), normal(9, 2, seed=2)
    nn.utils.vector_to_parameters(torch.tensor(values), theirs.parameters())
    their_inputs = torch.tensor(inputs, requires_grad=True)
    outputs = theirs(their_inputs)
    outputs.backward(torch.tensor(upstream))

    ours, tape = MlpWeights(SIZES, activation, values), []
    assert ours(inputs) == pytest.approx(outputs.detach().numpy(), abs=1e-4)
    ours.forward(inputs, tape)
    by_values, by_inputs = ours.backward(tape, upstream)
    expected = torch.cat([parameter.grad.ravel() for parameter in theirs.parameters()])
    assert by_values == pytest.approx(expected.numpy(), abs=1e-4)
    assert by_inputs == pytest.approx(their_inputs.grad.numpy(), abs=1e-4)


def test_the_losss_gradient_is_autograds(references):
    import autograd
    import autograd.numpy as anp

    weights, inputs, wanted = MlpWeights((3, 4, 2), values=normal(26)), normal(9, 3), normal(9, 2)

    def loss(values):
        hidden = inputs @ values[:12].reshape(4, 3).T + values[12:16]
        outputs = anp.maximum(hidden, 0.01 * hidden) @ values[16:24].reshape(2, 4).T + values[24:]
        return anp.mean((outputs - wanted) ** 2)

    value, gradient = autograd.value_and_grad(loss)(weights.values.astype(float))
    ours = squared_error(weights, inputs, wanted)
    assert ours[0] == pytest.approx(value, rel=1e-5)
    assert ours[1] == pytest.approx(gradient, abs=1e-5)


@pytest.mark.parametrize(
    ("make", "name", "options"),
    [
        (Adam, "Adam", {}),
        (RmsProp, "RMSprop", {"alpha": 0.9, "eps": 1e-7}),
        (lambda values: RmsProp(values, rho=0, momentum=0.8), "SGD", {"momentum": 0.8}),
    ],
)
def test_optimisers_step_as_torchs_do(references, make, name, options):
    import torch

    values = normal(6)
    their_values = torch.tensor(values)
    ours, theirs = make(values), getattr(torch.optim, name)([their_values], lr=0.1, **options)
    for gradient in normal(10, 6, seed=1):
        ours.step(gradient, 0.1)
        their_values.grad = torch.tensor(gradient)
        theirs.step()
    assert values == pytest.approx(their_values.numpy(), abs=1e-5)


def test_blending_and_what_is_refused():
    a, b = MlpWeights((1, 1), values=[0, 4]), MlpWeights((1, 1), values=[8, 0])
    assert a.blend(b, 0.25).values.tolist() == [2, 3]
    assert a.blend(b, 0.25).values.dtype == np.float32
    with pytest.raises(ValueError, match="one shape"):
        a.blend(MlpWeights(SIZES), 0.5)
    with pytest.raises(ValueError, match=r"shape \(80,\)"):
        MlpWeights(SIZES, values=[1, 2])
    with pytest.raises(ValueError, match=r"inputs must have the shape \(n, 3\)"):
        MlpWeights(SIZES)([[1, 2]])
