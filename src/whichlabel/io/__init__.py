"""Reading and writing tables: one module per format, behind `table` and `writing`."""
