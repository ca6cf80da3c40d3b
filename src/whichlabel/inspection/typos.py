"""Class names that one slip of the keyboard would turn into each other."""

import re
import unicodedata
from collections import defaultdict
from itertools import combinations

import numpy as np

_SHORTEST_WORD = 3
_LONGEST_NAME = 100
# More names than this that differ in one place are a coding scheme, not slips.
_LARGEST_FAMILY = 8


def look_alikes(classes: np.ndarray) -> list[tuple[int, int]]:
    """Return the pairs of classes that differ by one letter, accents or punctuation alone."""
    words = [_words(label) if isinstance(label, str) else [] for label in classes]
    # Two names are a slip apart if dropping at most one letter from each makes them equal.
    families = defaultdict(list)
    for index, name in enumerate(map("".join, words)):
        if _SHORTEST_WORD <= len(name) <= _LONGEST_NAME:
            for shortened in {name[:cut] + name[cut + 1 :] for cut in range(len(name) + 1)}:
                families[shortened].append(index)
    pairs = {
        pair
        for family in families.values()
        if len(family) <= _LARGEST_FAMILY
        for pair in combinations(family, 2)
    }
    return sorted(pair for pair in pairs if not _differ_on_purpose(words[pair[0]], words[pair[1]]))


def _words(label: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", label.casefold())
    return re.findall(r"\d+|[^\W\d_]+", "".join(c for c in letters if not unicodedata.combining(c)))


def _differ_on_purpose(first: list[str], second: list[str]) -> bool:
    """Numbers and short codes tell real classes apart: 'type A' and 'type B', '1.1' and '1.10'."""
    if all(word.isdigit() for word in first + second):
        return True
    differing = set(first) ^ set(second)
    return any(word.isdigit() or len(word) < _SHORTEST_WORD for word in differing)
