"""Internal: runs ordinary functions under a deadline, on local processes or Dask. It knows no genome."""
