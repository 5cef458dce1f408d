"""Least-cost pairing by shortest augmenting paths (Jonker and Volgenant; Crouse 2016).

Each step of the method is too small to keep numpy busy, so many problems are solved side by side.
"""

from __future__ import annotations

import numpy as np

from .checks import Array
from .drawings import squared_distances

_COSTS_AT_ONCE = 2_000_000


def pair_by_distance(sources: Array, targets: Array) -> Array:
    """Reorder each batch of targets to lie nearest its sources. Both are (batches, n, axes)."""
    paired = np.empty_like(targets)
    at_once = max(1, _COSTS_AT_ONCE // sources.shape[1] ** 2)
    for start in range(0, len(sources), at_once):
        part = slice(start, start + at_once)
        costs = np.stack(list(map(squared_distances, sources[part], targets[part])))
        paired[part] = np.take_along_axis(targets[part], assign(costs)[:, :, None], axis=1)
    return paired


def assign(costs: Array) -> Array:
    """For each square matrix, return the column of each row that makes the total cost least."""
    count, size, _ = costs.shape
    row_prices, column_prices = np.zeros((2, count, size))
    column_of_row, row_of_column = np.full((2, count, size), -1)
    for new_row in range(size):
        free_column, came_from, savings = _shortest_paths(
            costs, row_prices, column_prices, row_of_column, new_row
        )
        column_prices -= savings
        paired_columns = column_of_row[:, :new_row]
        row_prices[:, :new_row] += np.take_along_axis(savings, paired_columns, axis=1)

        # Walk each path backwards, giving every row on it the next column.
        problems, column = np.arange(count), free_column
        while len(problems):
            row = came_from[problems, column]
            given_up = column_of_row[problems, row]
            column_of_row[problems, row] = column
            row_of_column[problems, column] = row
            goes_on = row != new_row
            problems, column = problems[goes_on], given_up[goes_on]

        problems, column = np.arange(count), column_of_row[:, new_row]
        row_prices[:, new_row] = costs[problems, new_row, column] - column_prices[problems, column]
    result: Array = column_of_row
    return result


def _shortest_paths(
    costs: Array, row_prices: Array, column_prices: Array, row_of_column: Array, new_row: int
) -> tuple[Array, Array, Array]:
    """Dijkstra's search from a row to the nearest free column.

    Returns that column, the row before each column, and how much nearer than it each column was.
    """
    count, size, _ = costs.shape
    free_column = np.zeros(count, int)
    came_from = np.zeros((count, size), int)
    settled = np.full((count, size), np.inf)

    # These have a row for each problem that is still searching.
    problems = np.arange(count)
    row = np.full(count, new_row)
    reached = np.zeros(count)
    distances = np.full((count, size), np.inf)
    previous = np.zeros((count, size), int)
    offsets = -column_prices  # Infinite once a column is settled, so that it is not met again.
    while len(problems):
        by_row = costs[problems, row] + offsets
        by_row += (reached - row_prices[problems, row])[:, None]
        np.copyto(previous, row[:, None], where=by_row < distances)
        np.minimum(distances, by_row, out=distances)

        column = distances.argmin(axis=1)
        nearest = np.arange(len(problems)), column
        reached = distances[nearest]
        distances[nearest] = offsets[nearest] = np.inf
        settled[problems, column] = reached
        came_from[problems, column] = previous[nearest]
        free_column[problems] = column

        row = row_of_column[problems, column]
        goes_on = row >= 0
        if not goes_on.all():
            problems, row, reached = problems[goes_on], row[goes_on], reached[goes_on]
            distances, previous, offsets = distances[goes_on], previous[goes_on], offsets[goes_on]
    lengths = settled[np.arange(count), free_column]
    return free_column, came_from, np.maximum(lengths[:, None] - settled, 0)
