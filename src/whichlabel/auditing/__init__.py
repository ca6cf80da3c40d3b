"""The review loop: draw a sheet of rows to check, read the answers, learn from them."""
