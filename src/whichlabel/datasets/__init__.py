"""Data to try things on: an example table, generated sets, and added false candidates."""
