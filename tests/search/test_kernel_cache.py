"""The on-disk cache of compiled kernels, tested in subprocesses."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

PACKAGE_DIRECTORY = Path(__file__).parents[2] / "knn_core"
KERNEL_SCRIPT = """
import numpy as np
from knn_core.search.engine import distinct, jit
assert len(distinct.find_distinct_rows(np.ones((3, 2)))[0]) == 1
print(sum(distinct._assign_distinct_ids.stats.cache_misses.values()), jit.get_cache_directory())
"""


class CacheReport(NamedTuple):
    miss_count: int
    cache_directory: str


def run_kernel_script(working_directory, environment, process_count=1):
    """Run `KERNEL_SCRIPT` in concurrent processes, and return their reports in sorted order."""
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", KERNEL_SCRIPT],
            cwd=working_directory,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        for _ in range(process_count)
    ]
    outputs = [process.communicate()[0].split() for process in processes]
    return sorted(CacheReport(int(miss_count), directory) for miss_count, directory in outputs)


@pytest.mark.slow
def test_kernel_compiles_once_across_processes_until_engine_source_changes(tmp_path):
    package_copy = tmp_path / "knn_core"
    shutil.copytree(PACKAGE_DIRECTORY, package_copy, ignore=shutil.ignore_patterns("__pycache__"))
    environment = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    reports = run_kernel_script(tmp_path, environment, process_count=2)
    assert [report.miss_count for report in reports] == [0, 1]

    with (package_copy / "search" / "engine" / "lanes.py").open("a") as source_file:
        source_file.write("# A change outside the kernel's own file.\n")
    [report] = run_kernel_script(tmp_path, environment)
    assert report.miss_count == 1


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Requires POSIX file modes.")
def test_unwritable_cache_falls_back_to_private_temporary_directory_or_no_cache(tmp_path):
    regular_file = tmp_path / "file"
    regular_file.touch()
    environment = {"NUMBA_CACHE_DIR": str(regular_file / "cache"), "TMPDIR": str(tmp_path)}
    [report] = run_kernel_script(PACKAGE_DIRECTORY.parent, environment)
    cache_root = Path(report.cache_directory).parent
    assert cache_root.parent == tmp_path

    cache_root.chmod(0o777)
    reports = run_kernel_script(PACKAGE_DIRECTORY.parent, environment)
    assert reports == [CacheReport(miss_count=1, cache_directory="None")]
