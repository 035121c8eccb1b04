"""The command-line arguments that map to `ReadOptions`."""

from argparse import ArgumentParser, Namespace
from typing import Any

_SEPARATOR_ALIASES = {"tab": "\t", r"\t": "\t", "spaces": " "}


def add_reader_arguments(parser: ArgumentParser) -> Any:
    """Add the file-level read options to `parser`, and return their argument group."""
    group = parser.add_argument_group("reading (detected unless given)")
    group.add_argument("--encoding", metavar="NAME")
    group.add_argument(
        "--separator",
        metavar="CHAR",
        type=lambda text: _SEPARATOR_ALIASES.get(text, text),
        help="or: tab, spaces",
    )
    group.add_argument("--sheet", metavar="NAME")
    group.add_argument("--header-row", type=int, metavar="N", help="counted from 1; 0 for none")
    group.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="decimal separator of ambiguous numbers: . or ,",
    )
    group.add_argument(
        "--dates", choices=["day-first", "month-first"], help="field order of ambiguous dates"
    )
    group.add_argument("--quotes", choices=["yes", "no"], help='whether " quotes a cell')
    return group


def get_reader_options(options: Namespace) -> dict[str, Any]:
    """Return the file-level read options that were set on the command line."""
    read_options = {
        name: getattr(options, name)
        for name in ("encoding", "separator", "sheet", "header_row", "decimal")
    }
    if options.dates:
        read_options["day_first"] = options.dates == "day-first"
    if options.quotes:
        read_options["quotes"] = options.quotes == "yes"
    return {name: value for name, value in read_options.items() if value is not None}


def add_column_arguments(group: Any) -> None:
    """Add the column-level read options. `predict` takes them from the project instead."""
    group.add_argument(
        "--keep-row",
        dest="keep_rows",
        action="append",
        default=[],
        type=int,
        metavar="N",
        help="restore a dropped row",
    )
    group.add_argument(
        "--type",
        dest="column_types",
        action="append",
        default=[],
        metavar="COL=TYPE",
        help="number, category, date, timeline or text",
    )
    group.add_argument(
        "--gap",
        dest="missing_markers",
        action="append",
        default=[],
        metavar="[COL=]VALUE",
        help="a missing-value marker, such as --gap=-200",
    )
    group.add_argument(
        "--value",
        dest="literal_values",
        action="append",
        default=[],
        metavar="TEXT",
        help="keep a usual missing-value marker, such as NA, as a value",
    )


def get_column_options(options: Namespace) -> dict[str, Any]:
    """Return the column-level read options that were set on the command line."""
    markers_by_column: dict[str, list[str]] = {}
    for argument in options.missing_markers:
        column, _, marker = argument.rpartition("=")
        markers_by_column.setdefault(column, []).append(marker)
    global_markers = markers_by_column.pop("", ())  # Markers without a `COL=` prefix.
    column_types = {}
    for argument in options.column_types:
        column, _, column_type = argument.rpartition("=")
        column_types[column] = column_type
    read_options = {
        "kinds": column_types,
        "gaps": global_markers,
        "column_gaps": markers_by_column,
        "values": options.literal_values,
        "keep_rows": options.keep_rows,
    }
    return {name: value for name, value in read_options.items() if value}
