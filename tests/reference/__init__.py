"""Slow, literal versions of the equations, written apart from the fast code."""
