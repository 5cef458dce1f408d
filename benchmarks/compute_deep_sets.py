"""Deep sets at their defaults, beside the same training in torch, on one core.

Both start from the same weights and get the same batches. Run it from the checkout:

    PYTHONPATH=. .models/references/bin/python benchmarks/compute_deep_sets.py
"""

import sys
import time
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from measurement import Table

from fieldterm.compute import train_deep_sets, train_equivariant
from tests.compute.boids import SCALES, boids_batch, reference_loss

STEPS = 4000
as_tensor = partial(torch.as_tensor, dtype=torch.float32)


def in_torch(weights):
    layers = []
    for inputs, outputs in pairwise(weights.sizes):
        layers += [torch.nn.Linear(inputs, outputs), torch.nn.Tanh()]
    network = torch.nn.Sequential(*layers[:-1])
    torch.nn.utils.vector_to_parameters(torch.tensor(weights.values), network.parameters())
    return network


def train_in_torch(model, batches, is_equivariant):
    """Puts the trained weights back in the model, and returns the CPU seconds."""
    psi, phi = in_torch(model.psi), in_torch(model.phi)
    optimizer = torch.optim.Adam([*psi.parameters(), *phi.parameters()], fused=True)
    start = time.process_time()
    for batch, rate in zip(batches, np.linspace(3e-3, 2e-4, STEPS).tolist(), strict=True):
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        reference_loss(torch, psi, phi, batch, is_equivariant, as_tensor).backward()
        optimizer.step()
    seconds = time.process_time() - start
    for weights, network in ((model.psi, psi), (model.phi, phi)):
        weights.values[:] = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
    return seconds


def main():
    torch.set_num_threads(1)
    table = Table()
    batches, held_out = list(map(boids_batch, range(STEPS))), boids_batch(STEPS, 2000)
    for train in (train_deep_sets, train_equivariant):
        start = time.process_time()
        ours = train(batches.__getitem__, **SCALES)
        seconds = time.process_time() - start
        theirs = train(batches.__getitem__, **SCALES, steps=0)
        torch_seconds = train_in_torch(theirs, batches, train is train_equivariant)
        measured = f"{seconds:.1f} s, torch {torch_seconds:.1f} s"
        table.add_row(train.__name__, measured, seconds / torch_seconds, "×", 1)
        error, torch_error = ours.error(held_out), theirs.error(held_out)
        measured = f"{error:.4f}, torch {torch_error:.4f}"
        table.add_row("Its relative error", measured, error / torch_error, "×", 1.05)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
