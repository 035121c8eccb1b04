"""Add columns to a table by formulas, and filter its rows."""

from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.formulas.formula import Formula, find_referenced_columns
from knn_core.dataset.formulas.values import is_missing
from knn_core.dataset.roles import is_constant
from knn_core.dataset.schema import ColumnSchema, Schema
from knn_core.dataset.table import Table
from knn_core.encoders.registry import infer_column_type
from knn_core.limits import MAX_CELLS, MIN_ROWS
from knn_core.runtime.arrays import Mask
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.display import format_text
from knn_core.runtime.errors import InputError
from knn_core.runtime.limit_checks import require_at_most
from knn_core.runtime.text import format_count

_MAX_SUGGESTED_LEVELS = 10_000


def add_column(table: Table, name: str, text: str) -> Table:
    """The new column replaces one of the same name, which a later file may contain."""
    cell_count = len(table.frame) * (len(table.schema) + 1)
    require_at_most(cell_count, MAX_CELLS, "cells", "Add fewer columns.")
    formula = Formula(text, table.frame.drop(columns=name, errors="ignore"), strict=True)
    values = pd.Series(formula.evaluate_column(), table.frame.index)
    schema = ColumnSchema(
        infer_column_type(values).name,
        "empty" if values.isna().all() else "constant" if is_constant(values) else None,
        formula=formula.text,
        inputs=tuple(table.schema.expand_inputs(formula.used_columns)),
    )
    diagnostics = [create_diagnostic("added", name, formula=formula.text)]
    if name in table.schema:
        diagnostics.append(create_diagnostic("replaced column", name, formula=formula.text))
    diagnostics += _check_literals(table, formula)
    has_missing_input = np.asarray(sum(map(is_missing, formula.used_columns.values())) > 0)
    if undefined_count := (values.isna().to_numpy() & ~has_missing_input).sum():
        diagnostics.append(create_diagnostic("undefined result", name, undefined_count))
    return replace(
        table,
        frame=_assign_column(table.frame, name, values),
        original_frame=_assign_column(table.original_frame, name, values),
        schema=Schema(table.schema | {name: schema.with_domain(values)}),
        transform_diagnostics=(*table.transform_diagnostics, *diagnostics),
        base_table=table.untransformed,
    )


def apply_filter(table: Table, text: str) -> Table:
    formula = Formula(text, table.frame, strict=True)
    filter_values = formula.evaluate_filter()
    mask = filter_values == 1
    literal_diagnostics = _check_literals(table, formula)
    if mask.sum() < MIN_ROWS:
        hints = "".join(f" {format_text(diagnostic)}" for diagnostic in literal_diagnostics)
        raise InputError(
            f"The filter “{formula.text}” keeps {format_count(int(mask.sum()), 'row')} of "
            f"{len(mask):,}, and k-NN needs at least {MIN_ROWS}.{hints}"
        )
    schemas = dict(table.schema)
    for name, schema in table.schema.items():
        if not schema.exclusion_reason and is_constant(table.frame[name], mask):
            schemas[name] = replace(schema, exclusion_reason="constant")
    diagnostics = [
        create_diagnostic("filtered", count=mask.sum(), rows=len(mask), formula=formula.text)
    ]
    if missing_count := np.isnan(filter_values).sum():
        diagnostics.append(create_diagnostic("missing filter input", count=missing_count))
    diagnostics += literal_diagnostics
    return replace(
        table,
        schema=Schema(schemas),
        where=formula.text,
        filter_mask=mask,
        transform_diagnostics=(*table.transform_diagnostics, *diagnostics),
        base_table=table.untransformed,
    )


def get_filter_inputs(table: Table) -> list[str]:
    if not table.where:
        return []
    return table.schema.expand_inputs(find_referenced_columns(table.where, list(table.schema)))


def compute_added_columns(schema: Schema, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with each added column whose inputs they have."""
    for name in schema.added_columns:
        formula = str(schema[name].formula)
        if set(find_referenced_columns(formula, list(schema))) <= set(rows.columns):
            rows = _assign_column(
                rows, name, Formula(formula, _add_levels(schema, rows)).evaluate_column()
            )
    return rows


def find_rows_outside_filter(table: Table, rows: pd.DataFrame) -> Mask:
    """Return a mask of the `rows` where the filter is false. Absent columns count as missing."""
    if table.where is None:
        return np.zeros(len(rows), bool)
    rows = rows.reset_index(drop=True)
    for name in set(get_filter_inputs(table)).difference(rows.columns):
        rows = _assign_column(rows, name, table.frame[name].iloc[:0].reindex(rows.index))
    return np.asarray(Formula(table.where, _add_levels(table.schema, rows)).evaluate_filter() == 0)


def _add_levels(schema: Schema, rows: pd.DataFrame) -> pd.DataFrame:
    """Add the levels of `schema`, so that case sensitivity does not depend on `rows`."""
    for name, column in schema.items():
        if name in rows and rows[name].dtype == "category":
            absent_levels = sorted(set(column.levels).difference(rows[name].cat.categories))
            rows = _assign_column(rows, name, rows[name].cat.add_categories(absent_levels))
    return rows


def _assign_column(frame: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    frame[name] = values
    return frame


def _check_literals(table: Table, formula: Formula) -> list[Diagnostic]:
    """Report each string literal that matches no row, with the most similar category."""
    if any(diagnostic.code == "omitted rows" for diagnostic in table.read_diagnostics):
        return []  # The matching rows may have been omitted from the project.
    diagnostics = []
    for literal, column in formula.unmatched_literals.items():
        candidates = column.normalized_levels[:_MAX_SUGGESTED_LEVELS]
        level_by_key = dict(zip(candidates, column.levels, strict=False))
        similar_levels = [
            level_by_key[key] for key in get_close_matches(literal.strip().lower(), level_by_key, 1)
        ]
        code = "misspelt category" if similar_levels else "unknown category"
        diagnostics.append(create_diagnostic(code, examples=similar_levels, literal=literal))
    return diagnostics
