"""Scores to probabilities."""

import numpy as np


def softmax(logits: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """Return the softmax of each row, over its candidates only if a mask is given."""
    if mask is not None:
        logits = np.where(mask, logits, -np.inf)
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def normalize(weights: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """Scale each row to sum to one over its candidates. A row with no weight becomes uniform."""
    allowed = np.ones(weights.shape, dtype=bool) if mask is None else mask
    kept = np.where(allowed, np.maximum(weights, 0), 0).astype(np.float64)
    weightless = ~(kept.sum(axis=1) > 0)
    kept[weightless] = allowed[weightless]
    kept /= kept.sum(axis=1, keepdims=True)
    return kept
