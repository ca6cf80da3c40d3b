"""Phrases that the inspection and the commands' summaries share."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_split(separator: str | None) -> str | None:
    """Say how the label cells were split, given `Table.separator`."""
    if separator is None:
        return None
    if separator.startswith("lists"):
        return f"cells read as {separator.replace(' and ', ' or split at ', 1)}"
    return f"cells split at {separator}"
