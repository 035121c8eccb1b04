"""`knn-lab predict PROJECT FILE`: print the file's rows with their predictions, as CSV."""

import sys
from argparse import ArgumentParser, Namespace

from knn_core.cli.reader_options import add_reader_arguments, get_reader_options


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "knn-lab predict", description="Predict a file's rows, and print them as UTF-8 CSV."
    )
    parser.add_argument("project", metavar="PROJECT", help="a .knnlab file")
    parser.add_argument("file", metavar="FILE")
    parser.add_argument(
        "--reasons", action="store_true", help="add the three main reasons, and the neighbours"
    )
    add_reader_arguments(parser)
    return parser


def run_command(options: Namespace) -> None:
    from knn_core.analysis import load_project
    from knn_core.cli.output import print_diagnostics
    from knn_core.render.csv_file import to_csv

    analysis = load_project(options.project)
    predictions, diagnostics = analysis.predict_file(
        options.file, options.reasons, **get_reader_options(options)
    )
    print_diagnostics(diagnostics)
    sys.stdout.write(to_csv(predictions))
