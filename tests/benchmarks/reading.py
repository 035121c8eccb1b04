"""Compare `read_table` with `pandas.read_csv` on CSV files of 100 MB.

Each measurement runs in a new process. Time and peak memory exclude the imports.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ROW_COUNT = 1_000_000
MEASUREMENT_SCRIPT = """
import json, time, pandas
from knn_core import read_table
from tests.benchmarks.timing import get_peak_megabytes
initial_megabytes = get_peak_megabytes()
start_time = time.perf_counter()
{statement}
print(json.dumps([time.perf_counter() - start_time, get_peak_megabytes() - initial_megabytes]))
"""


def generate_tables(rng):
    """Yield each table's label, its frame, and the options for `to_csv` and `pandas.read_csv`."""
    numeric_frame = pd.DataFrame(rng.normal(100, 30, (ROW_COUNT, 12)).round(4)).add_prefix("x")
    yield "numbers", numeric_frame, {}
    yield "decimal commas", numeric_frame, {"sep": ";", "decimal": ","}

    mixed_frame = numeric_frame.iloc[:, :4].mask(rng.random((ROW_COUNT, 4)) < 0.05)
    mixed_frame["id"] = [f"C-{index:08}" for index in range(ROW_COUNT)]
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, ROW_COUNT), "D")
    mixed_frame["day"] = days.strftime("%d/%m/%Y")
    mixed_frame["price"] = [f"${price:,.2f}" for price in rng.lognormal(6, 1, ROW_COUNT)]
    for column in ("region", "channel", "plan"):
        mixed_frame[column] = rng.choice([f"{column} {index}" for index in range(9)], ROW_COUNT)
    mixed_frame["renewed"] = rng.choice(["yes", "no"], ROW_COUNT)
    yield "ids, dates, currency, categories", mixed_frame, {}


def measure_statement(statement):
    """Run `statement` in 3 processes. Return the median seconds and added peak megabytes."""
    command = [sys.executable, "-c", MEASUREMENT_SCRIPT.format(statement=statement)]
    processes = [subprocess.run(command, capture_output=True, check=True) for _ in range(3)]
    return np.median([json.loads(process.stdout) for process in processes], axis=0)


def main():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        for label, frame, csv_options in generate_tables(np.random.default_rng(0)):
            frame.to_csv(path, index=False, **csv_options)
            seconds, megabytes = measure_statement(f"read_table({str(path)!r})")
            pandas_statement = f"pandas.read_csv({str(path)!r}, **{csv_options})"
            pandas_seconds, pandas_megabytes = measure_statement(pandas_statement)
            print(
                f"{label}, {path.stat().st_size / 1e6:.0f} MB: "
                f"{seconds:.2f} s ({seconds / pandas_seconds:.1f}x pandas), "
                f"{megabytes:.0f} MB ({megabytes / pandas_megabytes:.1f}x)"
            )


if __name__ == "__main__":
    main()
