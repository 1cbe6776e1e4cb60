"""A Dask cluster of processes on this machine, for the benchmarks and the tests."""

from distributed import LocalCluster


def loopback_cluster(workers: int) -> LocalCluster:
    """Dask's dashboard would listen on every interface, whatever the host."""
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=quiet,
        silence_logs=50,
    )
