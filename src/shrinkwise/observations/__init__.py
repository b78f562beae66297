"""One file a kind of data: its validation, likelihood and conjugate update."""
