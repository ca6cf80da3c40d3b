"""PALOC and PL-ECOC with one scikit-learn classifier per binary problem."""

from itertools import combinations

import numpy as np
from sklearn.svm import SVC


def svc(X, C=10.0, gamma=None):
    """Return a maker of SVCs that share one γ, by default 1 / (features × variance) of all rows."""
    gamma = gamma or 1 / (X.shape[1] * X.var())
    return lambda: SVC(C=C, gamma=gamma)


def binary(make, X, signs):
    """Return the decision function learnt from the rows whose sign is not zero."""
    sides = set(signs[signs != 0])
    if len(sides) < 2:
        return lambda Z: np.full(len(Z), float(sum(sides)))
    return make().fit(X[signs != 0], signs[signs != 0]).decision_function


class LiteralPALOC:
    """Equations 1 to 6 of Wu and Zhang (2018). Ties go to the wider margin."""

    def __init__(self, mu=10, learner=svc):
        self.mu, self.learner = mu, learner

    def fit(self, X, S):
        self.q = S.shape[1]
        self.pairs = list(combinations(range(self.q), 2))
        make = self.learner(X)
        self.g = [binary(make, X, S[:, j].astype(int) - S[:, k]) for j, k in self.pairs]
        votes, margins, augmented = self.first_level(X)
        refined = S.copy()
        for i in range(len(X)):
            winner = max(range(self.q), key=lambda j: (votes[i, j], margins[i, j]))
            if S[i, winner]:
                refined[i] = np.arange(self.q) == winner
        make = self.learner(augmented)
        self.stack = [binary(make, augmented, 2 * refined[:, j] - 1) for j in range(self.q)]
        return self

    def first_level(self, X):
        outputs = [g(X) for g in self.g]
        votes, margins = np.zeros((len(X), self.q)), np.full((len(X), self.q), np.inf)
        for (j, k), output in zip(self.pairs, outputs, strict=True):
            votes[:, j] += output > 0
            votes[:, k] += output < 0
            margins[:, j] = np.minimum(margins[:, j], output)
            margins[:, k] = np.minimum(margins[:, k], -output)
        return votes, margins, np.column_stack([X, *outputs])

    def scores(self, X):
        votes, _, augmented = self.first_level(X)
        return votes + self.mu * np.column_stack([g(augmented) > 0 for g in self.stack])

    def predict(self, X):
        return self.scores(X).argmax(axis=1)


class LiteralPLECOC:
    """PL-ECOC for a given code, of classes × splits, and a given γ."""

    def __init__(self, code, gamma):
        self.code, self.gamma = code, gamma

    def fit(self, X, S):
        self.f = []
        for split in self.code.T:
            positive, negative = ~S[:, split < 0].any(axis=1), ~S[:, split > 0].any(axis=1)
            self.f.append(binary(svc(X, gamma=self.gamma), X, positive.astype(int) - negative))
        sides = np.sign(np.column_stack([f(X) for f in self.f]))
        H = np.array([(sides[S[:, j]] == word).mean(axis=0) for j, word in enumerate(self.code)])
        self.H = H / H.sum(axis=1, keepdims=True)
        return self

    def losses(self, X):
        outputs = np.column_stack([f(X) for f in self.f])
        return np.column_stack(
            [np.exp(-word * outputs) @ h for word, h in zip(self.code, self.H, strict=True)]
        )

    def predict(self, X):
        return self.losses(X).argmin(axis=1)
