"""Times flow matching beside torch, and particles beside their network, in CPU time on one thread.

Run it as `PYTHONPATH=. .models/references/bin/python benchmarks/compute_flows.py`.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import time
from collections.abc import Callable
from statistics import mean, median

import numpy as np
import torch
from numpy.typing import NDArray

from fieldterm import compute

SEEDS = range(1, 6)


def ring(seed: int) -> NDArray[np.float64]:
    random = np.random.default_rng(seed)
    angles = random.uniform(0, 2 * np.pi, 600)
    return 100 * np.c_[np.cos(angles), np.sin(angles)] + random.normal(0, 4, (600, 2))


def train_in_torch(points: NDArray[np.float64], seed: int) -> compute.FlowField:
    """The same network, first weights, batches and optimiser as the defaults of `flow_match`."""
    field = compute.flow_match(points, steps=0, seed=seed)
    torch.manual_seed(seed)
    nn = torch.nn
    layers = nn.Linear(11, 64), nn.LeakyReLU(), nn.Linear(64, 64), nn.LeakyReLU(), nn.Linear(64, 2)
    network = nn.Sequential(*layers)
    nn.utils.vector_to_parameters(torch.tensor(field.weights.values), network.parameters())
    optimizer = torch.optim.RMSprop(network.parameters(), alpha=0.9, eps=1e-7)

    # As in `flow_match`, the batches are made ahead of the steps.
    data = torch.tensor((points - points.mean(0)) / np.sqrt(points.var(0).mean())).float()
    ends = data[torch.randint(len(data), (3000, 48))]
    starts, times = torch.randn(3000, 48, 2), torch.rand(3000, 48, 1)
    angles = times * torch.pi * 2 ** torch.arange(4)
    inputs = torch.cat([torch.lerp(starts, ends, times), times, angles.sin(), angles.cos()], 2)
    for rate, batch, wanted in zip(
        np.linspace(1e-2, 3e-4, 3000), inputs, ends - starts, strict=True
    ):
        optimizer.param_groups[0]["lr"] = float(rate)
        optimizer.zero_grad()
        nn.functional.mse_loss(network(batch), wanted).backward()
        optimizer.step()
    field.weights.values[:] = nn.utils.parameters_to_vector(network.parameters()).detach().numpy()
    return field


def milliseconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    for _ in range(20):
        work()
    return (time.process_time() - start) * 1000 / 20


def main() -> None:
    seconds = {}
    for name, train in (("torch", train_in_torch), ("fieldterm", compute.flow_match)):
        times, chamfers = [], []
        for seed in SEEDS:
            start = time.process_time()
            field = train(ring(seed), seed=seed)
            times.append(time.process_time() - start)
            chamfers.append(compute.chamfer(field.sample(600, seed), ring(100 + seed)))
        seconds[name] = median(times)
        spread = f"{min(chamfers):.2f} to {max(chamfers):.2f}, mean {mean(chamfers):.2f}"
        print(f"Flow matching in {name}: {seconds[name]:.2f} s, chamfer {spread}")
    print(f"Ratio: {seconds['fieldterm'] / seconds['torch']:.2f}")

    particles = compute.Particles(field)
    inputs = np.random.default_rng(0).standard_normal((5000, 11), np.float32)
    works = {
        "The network's forward pass": lambda: field.weights.forward(inputs),
        "Stepped and drawn": lambda: (particles.step(), particles.view()),
        "Stepped, drawn and encoded": lambda: (particles.step(), particles.view()._repr_png_()),
    }
    rounds = [[milliseconds(work) for work in works.values()] for _ in range(7)]
    results = np.median(rounds, axis=0)
    for name, result in zip(works, results, strict=True):
        print(f"{name}, 5,000 particles: {result:.2f} ms, ratio {result / results[0]:.2f}")


if __name__ == "__main__":
    main()
