"""Mahalanobis metrics from candidate sets, as components L with M = LᵀL.

Each function returns None where the pairs teach nothing, and the Euclidean metric should stay.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from whichlabel.numerics.pair_scatter import PairScatter, pair_scatter

# A share of each feature's own scatter, so that features of small scale are not drowned.
_RIDGE = 1e-6
# Below this share of a feature's variance, its scatter within pairs is rounding error.
_NO_SCATTER = 1e-12
# A direction must be this much wider among dissimilar pairs than among similar ones to count.
_LEAST_CONTRAST = 1e-7


def pmsi_components(
    X: np.ndarray, mask: np.ndarray, n_neighbors: int = 10, search: str = "exact"
) -> np.ndarray | None:
    """Return PMSI's r × d components for features and a candidate mask."""
    return likelihood_ratio_components(pair_scatter(X, mask, n_neighbors, search))


def likelihood_ratio_components(scatter: PairScatter) -> np.ndarray | None:
    """Return the components of Σs⁻¹ − Σd⁻¹, projected on the positive semidefinite cone."""
    pairs = _Whitened.of(scatter)
    if pairs is None:
        return None
    # The difference has as many positive eigenvalues as there are ratios above one. Counting
    # those is safe where the eigenvalues themselves span many orders of magnitude.
    rank = np.count_nonzero(pairs.ratios > 1 + _LEAST_CONTRAST)
    if rank == 0:
        return None
    difference = (pairs.axes * (1 - 1 / pairs.ratios)) @ pairs.axes.T
    return pairs.components(_leading_roots(difference, rank))


def geodesic_components(scatter: PairScatter, step: float) -> np.ndarray | None:
    """Return the components of the point `step` of the way along the geodesic from Σs⁻¹ to Σd."""
    pairs = _Whitened.of(scatter)
    if pairs is None:
        return None
    # With Σs⁻¹ = A Aᵀ and Σd = B Bᵀ, the geodesic is A (A⁻¹ B Bᵀ A⁻ᵀ)ᵗ Aᵀ.
    inverse = linalg.inv(pairs.axes * pairs.spreads[:, None]) * pairs.spreads
    turn, stretch, _ = linalg.svd(inverse @ (inverse.T * np.sqrt(pairs.ratios)))
    roots = (pairs.axes @ turn * stretch**step).T
    return pairs.components(roots) * scatter.scale ** (2 * step)


@dataclass(frozen=True)
class _Whitened:
    """Axes along which Σs is the identity and Σd is diag(ratios), over the features that vary."""

    axes: np.ndarray
    ratios: np.ndarray
    spreads: np.ndarray
    varying: np.ndarray
    scale: float

    @classmethod
    def of(cls, scatter: PairScatter) -> "_Whitened | None":
        own = (np.diag(scatter.similar) + np.diag(scatter.dissimilar)) / 2
        varying = own > _NO_SCATTER * scatter.variances
        informative = np.diag(scatter.similar)[varying].any() and scatter.dissimilar.any()
        if not informative or scatter.n_dissimilar < np.count_nonzero(varying):
            return None
        spreads = np.sqrt(own[varying])
        ridge = np.diag(_RIDGE + _NO_SCATTER * scatter.variances[varying] / own[varying])
        similar, dissimilar = (
            matrix[np.ix_(varying, varying)] / np.outer(spreads, spreads) + ridge
            for matrix in (scatter.similar, scatter.dissimilar)
        )
        ratios, axes = linalg.eigh(dissimilar, similar)
        return cls(axes / spreads[:, None], ratios, spreads, varying, scatter.scale)

    def components(self, roots: np.ndarray) -> np.ndarray:
        """Return to the units and columns of X, with each row's largest weight positive."""
        largest = np.abs(roots * self.spreads).argmax(axis=1)
        signs = np.sign(roots[np.arange(len(roots)), largest])
        components = np.zeros((len(roots), len(self.varying)))
        components[:, self.varying] = signs[:, None] * roots / self.scale
        return components


def _leading_roots(matrix: np.ndarray, rank: int) -> np.ndarray:
    """Return √λ vᵀ for the largest eigenvalues λ of a symmetric matrix."""
    # With its large entries first, QR iteration also finds the tiny eigenvalues accurately.
    order = np.argsort(-np.abs(matrix).max(axis=1), kind="stable")
    values, vectors = linalg.eigh(matrix[np.ix_(order, order)], driver="ev")
    roots = np.sqrt(np.maximum(values, 0)) * vectors[np.argsort(order)]
    return roots.T[::-1][:rank]
