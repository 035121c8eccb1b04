"""Create the first configuration of a source."""

from typing import Any

from knn_core.config.inputs import AnalysisInputs
from knn_core.config.resolve import resolve_config
from knn_core.config.resolved import ResolvedConfig
from knn_core.dataset.sources import ParsedTable, SourceLike, to_source
from knn_core.recipe.recipe import Recipe


def create_config(source: SourceLike, recipe: Recipe, parameters: dict[str, Any]) -> ResolvedConfig:
    """Read `source`, and resolve `recipe` with `parameters` applied to it."""
    recipe = recipe.change(**recipe.reading.get_sheet_resets(parameters) | parameters)
    source = to_source(source, recipe.reading)
    if isinstance(source, ParsedTable):
        recipe = recipe.change(reading=source.table.options.change(**recipe.reading.to_dict()))
    return resolve_config(AnalysisInputs(source, recipe), None, {*parameters, "target"})
