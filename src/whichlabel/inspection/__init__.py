"""How a table was read and what will limit the result, as plain data."""

from whichlabel.inspection.findings import Finding, find_limits
from whichlabel.inspection.overview import Inspection, inspect_table
from whichlabel.inspection.wording import counted, describe_counts, describe_gaps, describe_split

__all__ = [
    "Finding",
    "Inspection",
    "counted",
    "describe_counts",
    "describe_gaps",
    "describe_split",
    "find_limits",
    "inspect_table",
]
