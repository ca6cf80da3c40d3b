"""Metrics learned from candidate sets, one method per file."""
