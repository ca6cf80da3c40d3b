"""The partial-label classifiers, one method per file."""
