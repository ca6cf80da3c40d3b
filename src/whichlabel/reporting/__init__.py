"""Plots and pages. They render what they are given, and never fit a model."""
