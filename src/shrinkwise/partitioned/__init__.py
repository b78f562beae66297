"""A table in parts, fitted and scored on Dask."""
