"""Phrases that the inspection and the commands' summaries share."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from whichlabel.errors import name_some


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_split(separator: str | None) -> str | None:
    """Say how the label cells were split, given `Table.separator`."""
    if separator is None:
        return None
    if separator.startswith("lists"):
        return f"cells read as {separator.replace(' and ', ' or split at ', 1)}"
    return f"cells split at {separator}"


def describe_counts(counts: Mapping[Any, int]) -> str:
    """List the commonest few names, each with its count."""
    return name_some(f"{name} ({count:,})" for name, count in (+Counter(counts)).most_common())


def describe_gaps(missing: Mapping[str, int]) -> str | None:
    """Say where feature values are missing, given `Inspection.missing`."""
    if not missing:
        return None
    return f"{counted(sum(missing.values()), 'value')}, filled in: {describe_counts(missing)}"
