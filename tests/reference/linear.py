"""CLPL, PL-SVM and LSB-CMM, a row at a time. Weights have a row per class or gate."""

import numpy as np
from scipy.special import digamma, expit


def clpl_stacked(X, S):
    """Return the binary problem that CLPL's paper hands to an SVM: d·q features, and signs."""
    rows, signs = [], []
    for x, candidates in zip(X, S, strict=True):
        rows.append(np.kron(candidates / candidates.sum(), x))
        signs.append(1)
        for other in np.eye(len(candidates))[~candidates]:
            rows.append(np.kron(other, x))
            signs.append(-1)
    return np.array(rows), np.array(signs)


def plsvm_objective(W, X, S, penalty):
    hinges = [
        max(0, 1 - (W[candidates] @ x).max() + (W[~candidates] @ x).max())
        for x, candidates in zip(X, S, strict=True)
    ]
    return penalty / 2 * np.sum(W**2) + np.mean(hinges)


def stick_shares(logits):
    shares, left = [], 1.0
    for logit in logits:
        shares.append(left * expit(logit))
        left *= 1 - expit(logit)
    return np.array([*shares, left])


def responsibilities(logits, S, counts):
    """Return LSB-CMM's variational posterior, as rows × components × classes."""
    emissions = np.exp(digamma(counts) - digamma(counts.sum(axis=1, keepdims=True)))
    joint = np.array(
        [stick_shares(row)[:, None] * emissions * held for row, held in zip(logits, S, strict=True)]
    )
    return joint / joint.sum(axis=(1, 2), keepdims=True)
