"""The command line: one module per command, each of which parses, calls and prints.

Modules here import numpy, pandas and rich inside their functions, so that help comes at once.
"""

from whichlabel.cli.group import main

__all__ = ["main"]
