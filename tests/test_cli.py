import json
import os
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from knn_core import Analysis, limits
from knn_core.cli import main
from knn_core.samples import get_sample_path

PENGUINS_PATH = str(get_sample_path("penguins"))


def run_sweep_json(capsys, *arguments):
    """Run `knn-lab sweep --json`, and return the parsed stdout and the text of stderr."""
    assert main(["sweep", *arguments, "--json"]) == 0
    output = capsys.readouterr()
    return json.loads(output.out, parse_constant=pytest.fail), output.err


def test_json_summary_reports_counts_config_and_scores(capsys):
    arguments = ["--target", " Body_Mass_G", "--features", "SPECIES", "sex", "--p", "inf"]
    summary, stderr = run_sweep_json(capsys, PENGUINS_PATH, *arguments)
    assert (summary["rows_read"], summary["rows_used"]) == (344, 342)
    assert (summary["task"], summary["metric"]) == ("regression", "rmse")
    assert summary["features"] == ["species", "sex"]
    assert summary["best"]["p"] == "inf"
    assert 250 < summary["cv_score"] < 400
    assert 250 < summary["test_score"] < 400
    assert summary["baseline_score"] > 750
    assert "Not used: 2 rows without a target." in stderr


def test_arguments_are_passed_to_analysis(capsys):
    reader_arguments = ["--drop-gaps", "--gap", "year=2007", "--type", "island=text"]
    sweep_arguments = ["--folds", "3", "--time", "--k", "900", "--metric", "f1_macro"]
    summary, stderr = run_sweep_json(
        capsys, PENGUINS_PATH, "--target", "sex", *reader_arguments, *sweep_arguments
    )
    assert (summary["rows_used"], summary["metric"]) == (230, "f1_macro")
    assert "island" not in summary["features"]
    assert "in 3 folds" in stderr
    assert "by the file's order" in stderr
    assert f"k is capped at {summary['best']['k']}" in stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["missing.csv", "--target", "x"], "Cannot open missing.csv"),
        ([PENGUINS_PATH, "--target", "specie"], "Did you mean 'species'?"),
        ([PENGUINS_PATH, "--target", "sex", "--features", "sex"], "cannot be a feature"),
        ([PENGUINS_PATH, "--target", "sex", "--metric", "rmse"], "no suitable metric"),
        ([PENGUINS_PATH, "--target", "sex", "--folds", "1"], "number of folds"),
        ([PENGUINS_PATH, "--target", "sex", "--p", "0.5"], "at least 1"),
        ([PENGUINS_PATH, "--target", "sex", "--k", "1001"], "limit is 1,000"),
        ([PENGUINS_PATH, "--target", "sex", "--k", *map(str, range(1, 1000))], "limit is 20,000"),
    ],
)
def test_invalid_input_exits_with_code_2_and_error_message(capsys, arguments, expected_message):
    assert main(["sweep", *arguments]) == 2
    output = capsys.readouterr()
    assert output.out == ""
    assert expected_message in output.err


@pytest.mark.parametrize(
    ("save_path", "expected_message"),
    [
        ("notes.txt", "not a k-NN Lab project"),
        ("notes.txt/p.knnlab", "Cannot save"),
        ("missing/p.knnlab", "Cannot save"),
        (".", "Cannot save"),
    ],
)
def test_invalid_save_path_is_rejected_before_sweep(
    capsys, tmp_path, monkeypatch, save_path, expected_message
):
    (tmp_path / "notes.txt").write_text("original")
    monkeypatch.setattr(Analysis, "sweep", lambda *_, **__: pytest.fail("sweep() was called"))
    arguments = ["sweep", PENGUINS_PATH, "--target", "sex", "--save", str(tmp_path / save_path)]
    assert main(arguments) == 2
    assert expected_message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["original"]


def test_ambiguous_date_error_names_the_dates_flag(capsys, tmp_path):
    path = tmp_path / "dates.csv"
    path.write_text("day,y\n" + "01/02/2024,1\n" * 12)
    assert main(["sweep", str(path), "--target", "y"]) == 2
    assert "--dates day-first" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="Requires a pseudo-terminal.")
def test_progress_bar_is_written_when_stderr_is_a_tty():
    import termios

    master_fd, terminal_fd = os.openpty()
    termios.tcsetwinsize(terminal_fd, (24, 80))
    command = [sys.executable, "-m", "knn_core.cli", "sweep", PENGUINS_PATH, "--target", "species"]
    process = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal_fd, check=True)
    assert b"Sweeping" in os.read(master_fd, 10_000)
    assert b"Best of 480" in process.stdout


@pytest.mark.parametrize(
    ("arguments", "expected_flags"),
    [
        ([], []),
        (["--allow-host", "knn.test"], ["--server.allowedHosts=knn.test"]),
        (
            ["--host", "lab.test"],
            [
                "--server.allowedHosts=lab.test",
                "--server.address=lab.test",
                "--browser.serverAddress=lab.test",
            ],
        ),
    ],
)
def test_only_host_flag_changes_bind_address(monkeypatch, arguments, expected_flags):
    streamlit_arguments = []
    monkeypatch.setenv("KNN_LAB_AUTOSAVE", "")
    monkeypatch.setattr(
        "streamlit.web.cli.main", lambda argv, **_: streamlit_arguments.extend(argv)
    )
    assert main(arguments) == 0
    assert os.environ["KNN_LAB_AUTOSAVE"] == ("0" if arguments else "")
    assert streamlit_arguments[2:] == [
        "--server.allowedHosts=localhost",
        "--server.allowedHosts=127.0.0.1",
        *expected_flags,
    ]


def write_oversized_file(path):
    with path.open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)


def write_highly_compressed_workbook(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as member,
    ):
        for _ in range(501):
            member.write(bytes(10**6))


def write_workbook_with_max_dimensions(path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save(path)


def write_highly_compressed_parquet(path):
    strings = pa.DictionaryArray.from_arrays([0] * 10**6, ["x" * 10**4])
    pq.write_table(pa.table({"y": strings}), path)


# Each key is the text expected after "Too many ". A trailing colon keeps the keys distinct.
OVERSIZED_FILE_WRITERS = {
    "bytes in the file": write_oversized_file,
    "rows": lambda path: path.write_text("x,y\n" + "1,2\n" * (limits.MAX_ROWS + 1)),
    "rows:": lambda path: pd.DataFrame({"y": [1] * (limits.MAX_ROWS + 1)}).to_parquet(path),
    "columns": lambda path: path.write_text(("1," * limits.MAX_COLUMNS + "1\n") * 20),
    "cells": lambda path: path.write_text(("1," * 999 + "1\n") * 20 + "\n" * 200_000),
    "bytes once unpacked": write_highly_compressed_workbook,
    "bytes once unpacked:": write_highly_compressed_parquet,
    "cells in a sheet": write_workbook_with_max_dimensions,
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Requires Linux's RLIMIT_AS.")
@pytest.mark.parametrize("limit_name", OVERSIZED_FILE_WRITERS)
def test_oversized_input_is_rejected_within_4_gb_of_memory(tmp_path, limit_name):
    path = tmp_path / "file"
    OVERSIZED_FILE_WRITERS[limit_name](path)
    memory_limited_script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_AS, (4 << 30,) * 2); "
        "from knn_core.cli import main; sys.exit(main())"
    )
    process = subprocess.run(
        [sys.executable, "-c", memory_limited_script, "sweep", path, "--target", "y"],
        capture_output=True,
        text=True,
    )
    path.unlink()
    assert process.returncode == 2
    assert process.stderr.startswith(f"Too many {limit_name}")
