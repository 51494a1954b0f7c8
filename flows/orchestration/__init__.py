"""Everything that imports Prefect or Dask. Nothing loads these modules until a flow or a cluster is asked for."""
