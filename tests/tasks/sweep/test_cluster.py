"""Sweeps and grid searches on a Dask cluster."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster

from knn_core import InputError, KNNGridSearchCV, KNNRegressor
from knn_core.cli import main
from knn_core.samples import get_sample_path
from knn_core.scoring.cluster import connect_cluster
from tests.benchmarks.timing import make_regression_data

pytestmark = pytest.mark.slow

REPOSITORY_ROOT = Path(__file__).parents[3]
P_VALUES = [1, 1.5, 2, 3, 4, 5, np.inf]


@pytest.fixture
def cluster():
    """Yield a loopback cluster, with its two worker processes as `worker_processes`."""
    with LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--nthreads=1", "--no-nanny", "--no-dashboard"]
        command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        cluster.worker_processes = [
            subprocess.Popen(command, cwd=REPOSITORY_ROOT) for _ in range(2)
        ]
        try:
            with cluster.get_client() as client:
                client.wait_for_workers(2, timeout=60)
            yield cluster
        finally:
            for process in cluster.worker_processes:
                process.kill()
                process.wait()


def test_cluster_sweep_equals_local_sweep(cluster, capsys):
    def run_sweep_command(*flags):
        path = str(get_sample_path("titanic"))
        assert main(["sweep", path, "--target", "Survived", "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    expected = run_sweep_command()
    assert run_sweep_command("--scheduler", cluster.scheduler_address) == expected
    assert cluster.scheduler.n_tasks > 60


def test_data_is_transferred_once_and_worker_loss_changes_no_score(cluster):
    X, y = make_regression_data(30_000, 6)
    search = KNNGridSearchCV(KNNRegressor(), {"n_neighbors": [1, 30], "p": P_VALUES})
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    transfer_counts = {}

    def kill_first_worker(progress):
        if progress.done == 10:
            with cluster.get_client() as client:
                transfer_counts.update(
                    client.run(lambda dask_worker: dask_worker.state.transfer_incoming_count_total)
                )
            cluster.worker_processes[0].kill()

    with connect_cluster(cluster.scheduler_address):
        actual = search.fit(X, y, progress=kill_first_worker).cv_results_["mean_test_score"]
    np.testing.assert_array_equal(actual, expected)
    assert sum(transfer_counts.values()) == 1
    assert len(cluster.scheduler.workers) == 1


def test_cluster_without_workers_raises_input_error(cluster):
    def kill_all_workers(_):
        for process in cluster.worker_processes:
            process.kill()

    search = KNNGridSearchCV(KNNRegressor(), {"p": P_VALUES})
    for _ in range(2):  # The first search loses its workers, and the second starts with none.
        with (
            pytest.raises(InputError, match="has no workers"),
            connect_cluster(cluster.scheduler_address),
        ):
            search.fit(*make_regression_data(30_000, 6), progress=kill_all_workers)
