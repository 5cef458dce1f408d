"""A pen's step for 16 futures at once, beside torch.nn.LSTM with the same weights.

Run it with the references' Python: `PYTHONPATH=. .models/references/bin/python THIS_FILE`.
"""

import time
from collections.abc import Callable

import numpy as np
import torch
from measurement import Table

from fieldterm.compute import Pen
from tests.compute.pen.torch_lstm import torch_lstm

FUTURES = 16
STEPS = 60
ROUNDS = 40


def step_microseconds(*runs: Callable[[], object]) -> list[float]:
    """The median CPU time of a step of each run. They take turns, so that load hits all alike."""
    times = np.zeros((ROUNDS, len(runs)))
    for round_number, index in np.ndindex(times.shape):
        start = time.process_time()
        runs[index]()
        times[round_number, index] = time.process_time() - start
    return (np.median(times, axis=0) / STEPS * 1e6).tolist()


def main() -> int:
    pen = Pen("hershey")
    network = pen.model.network
    reference = torch_lstm(network)
    inputs = np.random.default_rng(1).normal(size=(STEPS, FUTURES, reference.input_size))
    inputs = inputs.astype(np.float32)
    torch_inputs = torch.from_numpy(inputs).split(1)

    def run_network() -> None:
        memory = network.blank_memory(FUTURES)
        for rows in inputs:
            memory = network.step(rows, memory)

    @torch.inference_mode()
    def run_torch() -> None:
        memory = None
        for rows in torch_inputs:
            _, memory = reference(rows, memory)

    lstm, whole, theirs = step_microseconds(
        run_network, lambda: pen.futures(count=FUTURES, steps=STEPS), run_torch
    )
    table = Table()
    for work, ours in (("The LSTM's step", lstm), ("A whole step, with sampling", whole)):
        measured = f"{ours:.0f} µs; torch.nn.LSTM alone {theirs:.0f} µs"
        table.add_row(f"{work}, {FUTURES} futures", measured, ours / theirs, "×", 1.0)
    return table.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
