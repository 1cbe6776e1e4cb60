"""Running over blocks of trajectories with Dask, on threads or on a cluster."""
