"""Cross-validated comparisons of methods, and the experiments of both papers."""
