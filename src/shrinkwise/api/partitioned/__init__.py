"""`shrink` for partitioned data: the workers reduce the rows to cells, one process fits, and the workers score."""

from importlib.util import find_spec

from shrinkwise.common.errors import InputError

if not all(map(find_spec, ("dask", "distributed", "pandas", "pyarrow"))):
    raise InputError("Partitioned data, folders and globs need Dask. Install it with: pip install 'shrinkwise[dask]'")
