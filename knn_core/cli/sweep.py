"""`knn-lab sweep FILE --target COL`: run the dashboard's grid search from the command line."""

from argparse import ArgumentParser, Namespace
from typing import Any

from knn_core.cli.reader_options import (
    add_column_arguments,
    add_reader_arguments,
    get_column_options,
    get_reader_options,
)
from knn_core.recipe.model_config import WEIGHTS, Scaling
from knn_core.recipe.recipe import Task
from knn_core.runtime.errors import InputError

_PROGRESS_BAR_FORMAT = "Sweeping {percentage:3.0f}% {bar} {remaining} left"
# The arguments whose values are passed unchanged to the recipe parameter of the same name.
_GRID_PARAMETERS = ("ks", "weightings", "ps", "scalings")
_RECIPE_PARAMETERS = (
    "target",
    "where",
    "adjust",
    "match",
    "features",
    "task",
    "metric",
    "drop_gaps",
    "test_share",
    "folds",
    "seed",
    "group",
    "horizon",
    "known_subjects",
    "near_copies",
)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "knn-lab sweep",
        description="Find the best k-NN setting for a table, with the dashboard's defaults.",
    )
    _add_general_arguments(parser)
    _add_transform_arguments(parser)
    _add_grid_arguments(parser)
    _add_validation_arguments(parser)
    add_column_arguments(add_reader_arguments(parser))
    return parser


def _add_general_arguments(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("file", metavar="FILE")
    add_argument("--target", metavar="COL", help="the column to predict; required without --like")
    add_argument(
        "--like", metavar="PROJECT", help="reuse that project's recipe and its rows' split"
    )
    add_argument(
        "--features",
        metavar="COL",
        nargs="+",
        help="default: all but identifiers, free text, constants and likely leaks",
    )
    add_argument(
        "--known", metavar="COL", nargs="+", default=[], help="columns known before the target"
    )
    add_argument(
        "--not-known", metavar="COL", nargs="+", default=[], help="columns to exclude as leaks"
    )
    add_argument("--task", choices=list(map(str, Task)), help="default: detected")
    add_argument(
        "--metric",
        help="rmse, mae, r2, median_miss, accuracy, balanced_accuracy, f1_macro or roc_auc",
    )
    add_argument(
        "--drop-gaps",
        action="store_true",
        default=None,
        help="drop rows with a missing value in a feature, instead of imputing it",
    )
    add_argument(
        "--save",
        metavar="PROJECT",
        help="save the best setting, with the data, as a .knnlab project",
    )
    add_argument(
        "--only-used-columns", action="store_true", help="omit unused columns, for sharing a model"
    )
    add_argument(
        "--auto",
        action="store_true",
        help="Auto-tune: also learn feature weights, and try larger k",
    )
    add_argument(
        "--adjust",
        action="store_true",
        default=None,
        help="adjust each neighbour's target for its feature differences",
    )
    add_argument(
        "--match",
        metavar="COL",
        nargs="+",
        action="extend",
        help="columns in which neighbours must equal the query, if enough rows do",
    )
    add_argument(
        "--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead of on threads"
    )
    add_argument("--json", action="store_true", help="print one JSON object")


def _add_transform_arguments(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument_group("shaping").add_argument
    add_argument("--where", metavar="FORMULA", help='keep only these rows, such as "price < 1000"')
    add_argument(
        "--add",
        metavar="NAME=FORMULA",
        action="append",
        default=[],
        help="add a column, such as age=2024-built",
    )


def _add_grid_arguments(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument_group("grid").add_argument
    add_argument(
        "--k",
        dest="ks",
        metavar="K",
        type=int,
        nargs="+",
        help="default: 1 to 10, then widening steps to 100",
    )
    add_argument(
        "--weights",
        dest="weightings",
        nargs="+",
        choices=list(WEIGHTS),
        help="default: uniform distance",
    )
    add_argument(
        "--p", dest="ps", metavar="P", type=float, nargs="+", help="default: 1 2 3 4 5 inf"
    )
    add_argument(
        "--scaling",
        dest="scalings",
        nargs="+",
        choices=list(map(str, Scaling)),
        help="default: none z-score",
    )


def _add_validation_arguments(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument_group("validation").add_argument
    add_argument("--test-share", type=float, metavar="FRACTION", help="default: 0.2")
    add_argument("--folds", type=int, metavar="N", help="default: 5")
    add_argument("--seed", type=int, metavar="N", help="default: 0")
    add_argument("--group", metavar="COL", help="keep rows with the same value of COL in one fold")
    add_argument(
        "--time",
        nargs="?",
        const="",
        metavar="COL",
        help="use a time-series split, ordered by COL or by row number",
    )
    add_argument("--shuffle", action="store_true", help="never infer a time-series split")
    add_argument(
        "--horizon", type=float, metavar="N", help="forecast horizon; in days for a date column"
    )
    add_argument(
        "--known-subjects",
        action="store_true",
        default=None,
        help="you predict for customers or patients already seen, so infer no group",
    )
    add_argument(
        "--split-near-copies",
        dest="near_copies",
        action="store_false",
        default=None,
        help="keep only exact duplicates together",
    )


def run_command(options: Namespace) -> None:
    # Validate the arguments first, so that errors are reported before the slow imports.
    parameters = _build_recipe_parameters(options)
    from tqdm import tqdm

    from knn_core.analysis import Analysis, load_project
    from knn_core.cli.output import print_result_json, print_result_text
    from knn_core.project.archive import require_project_path

    if options.save:
        require_project_path(options.save)
    if options.like:
        template = load_project(options.like)
        parameters["add"] = {**template.recipe.add, **parameters.get("add", {})}
        analysis = template.on(options.file, **parameters)
    else:
        analysis = Analysis(options.file, **parameters)
    # Raise `InputError` for an oversized grid before the progress bar opens.
    analysis.resolved.count_candidates()

    with tqdm(total=1, disable=None, leave=False, bar_format=_PROGRESS_BAR_FORMAT) as progress_bar:
        sweep = analysis.sweep(
            auto=options.auto,
            progress=lambda fraction, _: progress_bar.update(fraction - progress_bar.n),
            scheduler=options.scheduler,
        )
    best_analysis = analysis.use(sweep.setting(sweep.best))
    if options.save:
        best_analysis.save(options.save, options.only_used_columns)
    print_result = print_result_json if options.json else print_result_text
    print_result(best_analysis.summarize(), analysis if options.like else None)


def _build_recipe_parameters(options: Namespace) -> dict[str, Any]:
    """Return only explicit parameters, so the others are inferred or taken from `--like`."""
    parameters = _get_explicit_values(options, _RECIPE_PARAMETERS)
    grid_parameters = _get_explicit_values(options, _GRID_PARAMETERS)
    if options.target is None and not options.like:
        raise InputError("Name the column to predict with --target, or a project with --like.")
    if options.auto and grid_parameters:
        raise InputError("--auto chooses its own grid. Omit --k, --weights, --p and --scaling.")
    if options.shuffle and (options.time is not None or options.horizon):
        raise InputError("--shuffle conflicts with --time and --horizon. Omit one or the other.")
    if known_before := dict.fromkeys(options.known, True) | dict.fromkeys(options.not_known, False):
        parameters["known_before"] = known_before
    if options.add:
        parameters["add"] = dict(map(_parse_column_definition, options.add))
        if len(parameters["add"]) < len(options.add):
            raise InputError("Two --add options have the same NAME. Use a unique NAME for each.")
    if options.adjust:
        parameters["adjusts"] = None
    if options.shuffle:
        parameters["forward"] = False
    if options.time is not None:
        parameters |= {"forward": True, "time": options.time or None}
    if grid_parameters:
        grid_parameters["tutorial"] = False
    return parameters | grid_parameters | get_reader_options(options) | get_column_options(options)


def _get_explicit_values(options: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _parse_column_definition(argument: str) -> tuple[str, str]:
    """Split `NAME=FORMULA`. The `=` of a comparison operator does not count as the delimiter."""
    name, _, formula = argument.partition("=")
    if not formula or formula.startswith("=") or name.endswith(("<", ">", "!")):
        raise InputError("Write --add as NAME=FORMULA, such as age=2024-built.")
    return name.strip(), formula.strip()
