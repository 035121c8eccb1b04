"""`knn-lab [FILE]`: start the dashboard."""

import os
import socket
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "knn-lab",
        description="Start the k-NN Lab dashboard.",
        epilog="See also: knn-lab sweep --help, knn-lab predict --help",
    )
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="a table or a .knnlab project to open"
    )
    parser.add_argument("--port", type=int, help="default: 8501, or the next free port")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument(
        "--host",
        metavar="ADDRESS",
        help="listen on ADDRESS instead of 127.0.0.1; anyone who can reach it has access",
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a hostname that browsers use for this server, such as a proxy's",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run sweeps on this Dask cluster")
    parser.add_argument(
        "--autosave",
        action=BooleanOptionalAction,
        help="save visitors' analyses to disk; default: on, but off with --host or --allow-host",
    )
    return parser


def run_command(options: Namespace) -> None:
    import click
    from streamlit.web import cli as streamlit_cli

    from knn_core.limits import MAX_PROJECT_BYTES
    from knn_core.runtime.errors import InputError
    from knn_core.samples import APP_DIRECTORY

    if options.file:
        from knn_core.runtime.files import read_bytes

        # Report an unreadable path before the server starts.
        read_bytes(options.file, MAX_PROJECT_BYTES)
        os.environ["KNN_LAB_FILE"] = str(Path(options.file).resolve())
    if options.autosave is not None:
        os.environ["KNN_LAB_AUTOSAVE"] = str(int(options.autosave))
    elif options.host or options.allow_host:
        os.environ["KNN_LAB_AUTOSAVE"] = os.environ.get("KNN_LAB_AUTOSAVE") or "0"
    flags = []
    if options.port:
        flags.append(f"--server.port={options.port}")
    if options.no_browser:
        flags.append("--server.headless=true")
    flags += _build_host_flags(options.host, options.allow_host)
    if options.scheduler:
        from knn_core.scoring.cluster import connect_cluster

        # Report an unreachable scheduler before the server starts.
        with connect_cluster(options.scheduler):
            os.environ["KNN_LAB_SCHEDULER"] = options.scheduler
    arguments = ["run", str(APP_DIRECTORY / "app.py"), *flags]
    try:
        streamlit_cli.main(arguments, prog_name="streamlit", standalone_mode=False)
    except click.Abort:  # Ctrl-C is the normal way to stop the server.
        return
    except click.ClickException as error:
        raise InputError(error.format_message()) from None


def _build_host_flags(host: str | None, extra_hostnames: list[str]) -> list[str]:
    """Return Streamlit's flags to listen on `host`, with an allowlist against DNS rebinding."""
    allowed_hosts = ["localhost", "127.0.0.1"]
    address_flags = []
    if host:
        hostname = socket.gethostname() if host in ("0.0.0.0", "::") else host
        allowed_hosts.append(hostname)
        address_flags = [f"--server.address={host}", f"--browser.serverAddress={hostname}"]
    allowed_hosts += extra_hostnames
    return [f"--server.allowedHosts={name}" for name in allowed_hosts] + address_flags
