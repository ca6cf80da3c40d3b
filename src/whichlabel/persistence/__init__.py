"""Model files: a zip of JSON and plain arrays, with no pickle."""

from whichlabel.persistence.archive import load, save

__all__ = ["load", "save"]
