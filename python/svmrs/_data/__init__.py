"""X, y and weights: their types, their checks, and the forms in which the core borrows them.

`types` and `matrices` need only NumPy, so the commands and Dask's workers can import them.
"""
