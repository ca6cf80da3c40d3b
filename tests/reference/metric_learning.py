"""PMSI and PL-GMML, one pair of rows at a time."""

import numpy as np
from scipy.linalg import fractional_matrix_power as power


def scatter_matrices(X, mask, k):
    """Equations 2 and 6 to 9 of the PMSI paper, each sum divided by its total weight."""
    similar, dissimilar = [], []
    for i in range(len(X)):
        distance = np.linalg.norm(X - X[i], axis=1)
        jaccard = (mask & mask[i]).sum(axis=1) / (mask | mask[i]).sum(axis=1)
        others = [j for j in np.argsort(distance, kind="stable") if j != i]
        near = [j for j in others if jaccard[j] > 0][:k]
        radius = max(distance[near], default=0)
        rivals = [j for j in others if jaccard[j] == 0 and distance[j] < radius]
        similar += [(1 - distance[j] / distance[near].sum(), X[i] - X[j]) for j in near]
        dissimilar += [(distance[j] / distance[rivals].sum(), X[i] - X[j]) for j in rivals]
    return [
        sum(w * np.outer(x, x) for w, x in pairs) / sum(w for w, _ in pairs)
        for pairs in (similar, dissimilar)
    ]


def pmsi(X, mask, k):
    similar, dissimilar = scatter_matrices(X, mask, k)
    values, vectors = np.linalg.eigh(np.linalg.inv(similar) - np.linalg.inv(dissimilar))
    return vectors @ np.diag(np.maximum(values, 0)) @ vectors.T


def gmml(X, mask, k, t):
    similar, dissimilar = scatter_matrices(X, mask, k)
    root, inverse_root = power(similar, 0.5), power(similar, -0.5)
    return (inverse_root @ power(root @ dissimilar @ root, t) @ inverse_root).real
