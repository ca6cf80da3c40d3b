"""The 28 controlled configurations of the PALOC paper."""

from collections.abc import Sequence
from dataclasses import dataclass

from whichlabel.errors import InputError

STEPS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)


@dataclass(frozen=True)
class Configuration:
    p: float
    r: int
    epsilon: float | None = None

    @property
    def series(self) -> str:
        return f"r={self.r}" if self.epsilon is None else "epsilon"

    @property
    def step(self) -> float:
        """The value that varies along the series."""
        return self.p if self.epsilon is None else self.epsilon

    def __str__(self) -> str:
        return f"p={self.p},r={self.r}" if self.epsilon is None else f"epsilon={self.epsilon}"


CONFIGURATIONS = (
    *(Configuration(p, r) for r in (1, 2, 3) for p in STEPS),
    *(Configuration(1, 1, epsilon) for epsilon in STEPS),
)


def select(filters: Sequence[str]) -> list[Configuration]:
    """Return the configurations that match any filter, such as 'r=2' or 'p=0.7,r=3'."""
    chosen = {configuration for text in filters for configuration in _matching(text)}
    return [configuration for configuration in CONFIGURATIONS if configuration in chosen]


def _matching(text: str) -> list[Configuration]:
    try:
        pairs = [part.split("=") for part in text.split(",")]
        wanted = {name.strip(): float(value) for name, value in pairs}
    except ValueError:
        wanted = {}
    matching = [c for c in CONFIGURATIONS if wanted and wanted.items() <= vars(c).items()]
    if not matching:
        raise InputError(
            f"{text!r} matches no configuration of the paper. Write it as in p=0.7,r=2 or "
            "epsilon=0.3; p and epsilon run from 0.1 to 0.7, and r from 1 to 3."
        )
    return matching
