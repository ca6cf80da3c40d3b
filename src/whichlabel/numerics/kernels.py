"""Distance kernels between rows that a `Frame` has placed."""

from dataclasses import dataclass

import numpy as np

from whichlabel.numerics.budget import row_blocks
from whichlabel.numerics.distances import squared_distances, squared_norms
from whichlabel.numerics.parallel import map_threads

# Smaller kernel values would breed subnormal numbers, which are many times slower to multiply.
_LEAST_EXPONENT = -30.0
# A square this size stays in cache through the passes over it, and fills its mirror image too.
_TILE = 336


@dataclass(frozen=True)
class Kernel:
    """exp(−dist² / 2·width²) for the shape 'rbf', or exp(−dist / width) for 'exponential'."""

    shape: str
    width: float

    def between(
        self,
        queries: np.ndarray,
        points: np.ndarray,
        point_norms: np.ndarray | None = None,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return one block of kernel values, computed on the calling thread."""
        return self._of_squared(squared_distances(queries, points, point_norms, out))

    def _of_squared(self, values: np.ndarray) -> np.ndarray:
        if self.shape == "rbf":
            values *= -0.5 / float(self.width) ** 2
        else:
            np.sqrt(values, out=values)
            values *= -1 / float(self.width)
        np.maximum(values, _LEAST_EXPONENT, out=values)
        return np.exp(values, out=values)

    def gram(self, points: np.ndarray) -> np.ndarray:
        """Return the n × n kernel matrix. The caller checks the memory budget."""
        n = len(points)
        gram = np.empty((n, n), dtype=points.dtype)
        # With two more columns, one product gives the squared distances.
        norms, ones = squared_norms(points), np.ones(n, dtype=points.dtype)
        right = np.column_stack([points, ones, norms])

        def fill(start: int) -> None:
            rows = slice(start, start + _TILE)
            left = np.column_stack([-2 * points[rows], norms[rows], ones[rows]])
            for first in range(start, n, _TILE):
                columns = slice(first, first + _TILE)
                squared = left @ right[columns].T
                tile = self._of_squared(np.maximum(squared, 0, out=squared))
                gram[columns, rows], gram[rows, columns] = tile.T, tile

        map_threads(fill, range(0, n, _TILE))
        np.fill_diagonal(gram, 1)
        return gram

    def apply(
        self, queries: np.ndarray, points: np.ndarray, coefficients: np.ndarray
    ) -> np.ndarray:
        """Return K(queries, points) @ coefficients, in blocks and in the queries' precision.

        In float64 a row's result is the same, to rounding, in whichever batch it comes.
        """
        points = points.astype(queries.dtype, copy=False)
        coefficients = coefficients.astype(queries.dtype, copy=False)
        norms = squared_norms(points)
        outputs = np.empty((len(queries), coefficients.shape[1]), dtype=queries.dtype)

        def fill(rows: slice) -> None:
            outputs[rows] = self.between(queries[rows], points, norms) @ coefficients

        map_threads(fill, row_blocks(len(queries), queries.itemsize * len(points)))
        return outputs
