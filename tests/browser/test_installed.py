"""The other ways to start the dashboard: from an installed wheel, and with `streamlit run`."""

import hashlib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.browser.driver import ROOT, run_dashboard

# Values as /proc/net/tcp encodes them.
LOOPBACK_ADDRESS_HEX = "0100007F"
TCP_LISTEN_STATE = "0A"


def install_wheel(build_directory, site_directory):
    build_command = [sys.executable, "-m", "build", "--wheel", "--outdir", build_directory, ROOT]
    subprocess.run(build_command, check=True)
    pip_command = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site_directory]
    subprocess.run([*pip_command, *build_directory.glob("*.whl")], check=True)


def get_listening_addresses(port):
    """Return the hexadecimal address of every IPv4 and IPv6 socket that listens on `port`."""
    addresses = []
    for table_path in Path("/proc/net").glob("tcp*"):
        for line in table_path.read_text().splitlines():
            _, local_endpoint, _, state, *_ = line.split()
            address, _, port_hex = local_endpoint.partition(":")
            if port_hex == f"{port:04X}" and state == TCP_LISTEN_STATE:
                addresses.append(address)
    return addresses


def test_installed_wheel_serves_sweep_page_as_first_request(create_driver, tmp_path, monkeypatch):
    site_directory = tmp_path / "site"
    install_wheel(tmp_path, site_directory)
    installed_names = {
        path.name for path in site_directory.iterdir() if not path.name.endswith("dist-info")
    }
    assert installed_names == {"bin", "knn_core"}

    monkeypatch.setenv("PYTHONPATH", str(site_directory))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    csv_path = site_directory / "knn_core/_app/data/wine.csv"
    command = [site_directory / "bin" / "knn-lab"]
    with run_dashboard(csv_path, command=command, cwd=tmp_path) as server:
        driver = create_driver(server.url + "/sweep")
        driver.click_text("Run sweep")
        driver.assert_text_visible("Best of 480")
        driver.page.locator(".heatmaplayer image").first.wait_for()
        assert "wine.csv" in driver.page.locator(".st-key-corner").inner_text()

    # numba names its cache directory after the SHA-1 of the source directory's path.
    engine_directory = site_directory / "knn_core/search/engine"
    path_hash = hashlib.sha1(bytes(engine_directory)).hexdigest()
    cache_index_paths = list(tmp_path.glob(f"cache/*/*{path_hash}/*.nbi"))
    assert cache_index_paths, f"No kernel was compiled from {engine_directory}."


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="Reads Linux's socket table.")
def test_streamlit_run_listens_on_loopback_only(create_driver):
    command = [sys.executable, "-m", "streamlit", "run", "app.py"]
    port_flags = ["--server.headless=true", "--server.port"]
    with run_dashboard(command=command, port_flags=port_flags) as server:
        create_driver(server.url + "/tune").assert_text_visible("Cross-validated Accuracy")
        assert get_listening_addresses(server.port) == [LOOPBACK_ADDRESS_HEX]
