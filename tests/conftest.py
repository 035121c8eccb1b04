import os
from pathlib import Path

import pytest
from hypothesis import settings

from knn_core import Analysis, read_table

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def shared_data_directory():
    """Return the directory of real datasets that cannot be distributed with the project."""
    if "KNN_LAB_SHARED" not in os.environ:
        pytest.skip("Set KNN_LAB_SHARED to test on the real datasets.")
    return Path(os.environ["KNN_LAB_SHARED"]) / "data"


@pytest.fixture
def create_table():
    """Return a function that converts a DataFrame to a `Table` through a CSV round trip."""

    def read_frame(frame, **options):
        return read_table(frame.to_csv(index=False).encode(), **options)

    return read_frame


@pytest.fixture
def create_csv_analysis():
    """Return a function that creates an `Analysis` of a DataFrame through a CSV round trip."""

    def create_analysis(frame, target=None, **parameters):
        return Analysis(frame.to_csv(index=False).encode(), target=target, **parameters)

    return create_analysis


@pytest.fixture(autouse=True, scope="session")
def _isolate_home_directory(tmp_path_factory):
    """Set KNN_LAB_HOME to a temporary directory, so that no test accesses the user's autosaves."""
    os.environ["KNN_LAB_HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ.pop("KNN_LAB_AUTOSAVE", None)
