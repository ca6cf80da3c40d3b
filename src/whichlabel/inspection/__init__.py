"""How a table was read and what will limit the result, as plain data."""

from whichlabel.inspection.findings import Finding, find_limits
from whichlabel.inspection.overview import Inspection, inspect_table

__all__ = ["Finding", "Inspection", "find_limits", "inspect_table"]
