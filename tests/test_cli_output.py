"""Commands complete short writes, and report failed ones."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from knn_core.cli import main
from knn_core.samples import get_sample_path
from tests.samples import load_sample

WINE_PATH = str(get_sample_path("wine"))


class LimitedFile(io.RawIOBase):
    """Accepts 7 bytes per write, and raises `error` once it holds `capacity` bytes."""

    def __init__(self, capacity, error=None):
        self.content, self.capacity, self.error = b"", capacity, error

    def writable(self):
        return True

    def write(self, data):
        if len(self.content) >= self.capacity:
            raise self.error
        self.content += bytes(data[:7])
        return len(data[:7])


def redirect_stdout(monkeypatch, file, is_buffered=False):
    stream = io.BufferedWriter(file) if is_buffered else file
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(stream, write_through=not is_buffered))


@pytest.fixture(scope="module")
def predict_arguments(tmp_path_factory):
    path = tmp_path_factory.mktemp("project") / "wine.knnlab"
    load_sample("wine").save(path)
    return ["predict", str(path), WINE_PATH]


@pytest.mark.parametrize("is_buffered", [False, True])
@pytest.mark.parametrize("command", ["predict", "sweep", "json", "help"])
def test_full_disk_is_reported(predict_arguments, capsys, monkeypatch, command, is_buffered):
    sweep_arguments = ["sweep", WINE_PATH, "--target", "alcohol", "--k", "3", "--p", "2"]
    arguments = {
        "predict": predict_arguments,
        "sweep": sweep_arguments,
        "json": [*sweep_arguments, "--json"],
        "help": ["--help"],
    }[command]
    error = OSError(errno.ENOSPC, "No space left on device")
    redirect_stdout(monkeypatch, LimitedFile(50, error), is_buffered)
    assert main(arguments) == 2
    assert "No space left on device. The output is incomplete." in capsys.readouterr().err


def test_short_writes_are_completed(predict_arguments, capsys, monkeypatch):
    main(predict_arguments)
    expected = capsys.readouterr().out
    redirect_stdout(monkeypatch, file := LimitedFile(10**9))
    assert main(predict_arguments) == 0
    assert file.content.decode() == expected


def test_closed_pipe_is_no_error(predict_arguments, capsys, monkeypatch):
    redirect_stdout(monkeypatch, LimitedFile(50, BrokenPipeError()))
    assert main(predict_arguments) == 0
    assert "Cannot write" not in capsys.readouterr().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs /dev/full.")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_process_exits_without_traceback_on_full_disk(unbuffered):
    with Path("/dev/full").open("wb") as full_device:
        process = subprocess.run(
            [sys.executable, "-m", "knn_core.cli", "predict", "--help"],
            stdout=full_device,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            text=True,
            check=False,
        )
    assert process.returncode == 2
    assert process.stderr.startswith("Cannot write to stdout")
    assert len(process.stderr.splitlines()) == 1


def test_repeated_added_column_is_refused(capsys):
    assert main(["sweep", WINE_PATH, "--target", "ash", "--add", "a=1", "--add", "a=2"]) == 2
    assert "same NAME" in capsys.readouterr().err
