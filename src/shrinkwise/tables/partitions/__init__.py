"""Tables that come in many parts, worked on with Dask."""
