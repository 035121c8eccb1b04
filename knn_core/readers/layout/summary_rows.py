"""Detection of the rows that hold totals or averages of other rows."""

import re

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from knn_core.readers.cell_grid import Cells
from knn_core.readers.cells.numbers import infer_decimal_separator, parse_numbers
from knn_core.runtime.arrays import Floats, Ints, Mask

# Evidence is -log2 of the probability that a data row matches an aggregate by chance.
_MIN_EVIDENCE_BITS = 10
_BITS_PER_SUMMAND = 2
_MAX_CHECKED_COLUMNS = 60

_SUMMARY_WORDS = (
    "totals?|totale?|totaal|total g[eé]n[eé]ral|sum|summe|gesamt|suma|average|avg|mean|median|"
    "итого|всего|合计|总计|合計|합계"
)
_SUMMARY_LABEL_PATTERN = rf"^\s*(?:grand |sub.?)?(?:{_SUMMARY_WORDS})(?::.*| \(.*\))?\s*$"
_TOTAL_PHRASE_PATTERN = r"^\s*(?:.* |sub-?)?totals?:?\s*$|^\s*(?:sub.?|grand )?total "


def find_summary_rows(columns: list[Cells], keep_mask: Mask) -> tuple[Mask, Mask]:
    """Return masks of the confirmed and the unconfirmed summary rows within `keep_mask`.

    A confirmed row has a summary label, and its numbers aggregate other rows. The label alone is
    insufficient: "Total" can be a company and "Average" a rating. An unconfirmed row has a summary
    label that is unique in its column, but its numbers are not aggregates.
    """
    row_indices = np.flatnonzero(keep_mask)
    is_summary, has_unique_label = np.zeros((2, len(keep_mask)), bool)
    if len(row_indices) < 3:
        return is_summary, has_unique_label
    boundary_indices = np.union1d(row_indices[:2], row_indices[-5:])
    label_masks = []
    for cells in columns:
        has_label = np.zeros(len(keep_mask), bool)
        has_label[boundary_indices] = _match_cells(
            cells.take(boundary_indices), _SUMMARY_LABEL_PATTERN
        )
        is_exact_label = has_label.copy()
        if _has_total_substring(cells):
            has_label |= _match_cells(cells, _TOTAL_PHRASE_PATTERN) & keep_mask
        for index in np.flatnonzero(is_exact_label):
            # A repeated label is a data value, unless it contains the word "total".
            if _count_occurrences(cells, cells[index]) > 1:
                is_exact_label[index] = False
                has_label[index] = _match_cells(cells[index : index + 1], _TOTAL_PHRASE_PATTERN)[0]
        if 0 < has_label.sum() < len(row_indices) / 2:
            label_masks.append(has_label)
            has_unique_label |= is_exact_label
    if label_masks:
        has_any_label = np.logical_or.reduce(label_masks)
        is_aggregate, evidence = _find_aggregate_rows(columns, keep_mask, has_any_label)
        for has_label in label_masks:
            # Evidence is pooled over subtotals. The threshold corrects for multiple comparisons.
            is_systematic = is_aggregate[has_label].mean() > 0.6
            min_evidence = _MIN_EVIDENCE_BITS + 2 * np.log2(has_label.sum())
            row_evidence = evidence[has_label].sum() if is_systematic else evidence
            is_summary |= has_label & is_aggregate & (row_evidence >= min_evidence)
    return is_summary, has_unique_label & ~is_summary


def _match_cells(cells: Cells, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, pattern, ignore_case=True))


def _count_occurrences(cells: Cells, value: object) -> int:
    return int(pc.sum(pc.equal(cells, value)).as_py())


def _find_aggregate_rows(
    columns: list[Cells], keep_mask: Mask, has_label: Mask
) -> tuple[Mask, Floats]:
    """Return a mask of the labelled rows whose numbers are mostly aggregates, and the evidence."""
    label_indices = np.flatnonzero(has_label)
    is_data = keep_mask & ~has_label
    sum_counts, aggregate_counts, number_counts, evidence_bits = np.zeros((4, len(label_indices)))
    for cells in columns[:_MAX_CHECKED_COLUMNS]:
        texts = pc.utf8_trim_whitespace(cells).combine_chunks()
        decimal = infer_decimal_separator(texts.filter(is_data)[:500])[0] or "."
        candidate_texts = texts.take(label_indices)
        candidate_values = parse_numbers(candidate_texts, decimal)
        if np.isnan(candidate_values).all():
            continue
        number_counts += ~np.isnan(candidate_values)
        values = np.where(is_data, parse_numbers(texts, decimal), np.nan)
        if np.isnan(values).all():
            aggregate_counts += candidate_values == is_data.sum()  # A row count in a text column.
            continue
        digit_counts = [
            len(match[1]) if (match := re.search(rf"\{decimal}(\d+)", text)) else 0
            for text in candidate_texts.to_pylist()
        ]
        tolerances = 0.6 * 10.0 ** -np.array(digit_counts) + 1e-3 * np.abs(candidate_values)
        is_sum, is_statistic, column_bits = _match_aggregates(
            values, label_indices, candidate_values, tolerances
        )
        sum_counts += is_sum
        aggregate_counts += is_sum | is_statistic | (candidate_values == is_data.sum())
        evidence_bits += column_bits
    is_aggregate, evidence = np.zeros(len(keep_mask), bool), np.zeros(len(keep_mask))
    is_aggregate[label_indices] = (number_counts > 0) & (
        (2 * sum_counts >= number_counts) | (aggregate_counts > 0.7 * number_counts)
    )
    evidence[label_indices] = evidence_bits * is_aggregate[label_indices]
    return is_aggregate, evidence


def _match_aggregates(
    values: Floats, label_indices: Ints, candidate_values: Floats, tolerances: Floats
) -> tuple[Mask, Mask, Floats]:
    """Return masks of the `candidate_values` that are sums or other statistics, and the evidence.

    A sum, mean or count covers all rows or an adjacent block of rows, and a median all rows.
    """

    def is_close(aggregates: Floats | float) -> Mask:
        return np.asarray(np.abs(aggregates - candidate_values) <= tolerances)

    sorted_values = np.sort(values[~np.isnan(values)])
    equal_counts = np.searchsorted(sorted_values, candidate_values + tolerances) - np.searchsorted(
        sorted_values, candidate_values - tolerances
    )
    # The probability that a data value is within the tolerance: empirical, or Gaussian if larger.
    density = tolerances / max(1.25 * float(sorted_values.std()), 1e-12)
    match_probability = np.maximum(equal_counts / len(sorted_values), density).clip(1e-12, 1)
    # Values of both signs can cancel, so that their sum is a plausible value.
    is_implausible = (equal_counts == 0) & (
        (sorted_values[0] >= 0) | (np.abs(candidate_values) > np.abs(sorted_values).max())
    )

    cumulative_sums = np.nancumsum([values, ~np.isnan(values), np.abs(values) > 0], axis=1)
    cumulative_sums = np.pad(cumulative_sums, ((0, 0), (1, 0)))
    boundaries = np.concatenate([[0], label_indices, [len(values)]])
    is_sum, is_statistic = np.zeros((2, len(label_indices)), bool)
    is_mean = is_close(np.median(sorted_values)) & (len(sorted_values) > 2)
    summand_counts = np.zeros(len(label_indices))
    table_sums = cumulative_sums[:, -1:].repeat(len(label_indices), axis=1)
    other_labelled_sums = np.outer([1, 0, 0], np.nansum(candidate_values) - candidate_values)
    for block_sum, value_count, nonzero_count in (
        cumulative_sums[:, label_indices] - cumulative_sums[:, boundaries[:-2]],
        cumulative_sums[:, boundaries[2:]] - cumulative_sums[:, label_indices],
        table_sums,
        table_sums + other_labelled_sums,  # Their labels may be ordinary values.
    ):
        is_match = is_close(block_sum) & (block_sum != 0)
        is_sum |= is_match
        summand_counts = np.maximum(summand_counts, nonzero_count * is_match)
        is_mean |= is_close(block_sum / value_count.clip(1)) & (value_count > 2)
        is_statistic |= (candidate_values == value_count) & (value_count > 1)
    match_bits = np.where(is_mean | (summand_counts > 1), -np.log2(match_probability), 0)
    sum_bits = _BITS_PER_SUMMAND * summand_counts * (is_implausible & (summand_counts > 1))
    return is_sum, is_statistic | is_mean, np.maximum(match_bits, sum_bits)


def _has_total_substring(cells: Cells) -> bool:
    """Search the raw string buffers for "total", which is much faster than a per-cell match."""
    buffers = (chunk.buffers()[2].to_pybytes() for chunk in cells.chunks if len(chunk))
    return any(
        (b"o" in buffer and b"otal" in buffer) or (b"O" in buffer and b"OTAL" in buffer)
        for buffer in buffers
    )


def has_totals_row(frame: pd.DataFrame) -> bool:
    """Return whether the last row of `frame` holds unlabelled column sums."""
    last_row = frame.iloc[-1:].dropna(axis=1).select_dtypes("number")
    if len(frame) < 6 or last_row.empty:
        return False
    summands = frame[last_row.columns].iloc[:-1]
    totals = last_row.iloc[0].astype(float)
    is_sum = np.isclose(summands.sum().astype(float), totals, rtol=2e-4, atol=0)
    magnitudes = summands.loc[:, is_sum].abs()
    has_many_summands = (magnitudes > 0).sum() >= 4
    sum_count = has_many_summands.sum()
    # A sum within the range of its summands is a plausible value, and may match by chance.
    exceeds_summands = has_many_summands & (totals[is_sum].abs() > magnitudes.max())
    return bool(
        sum_count > last_row.shape[1] / 2
        and exceeds_summands.any()
        and (sum_count > 1 or frame.iloc[-1].isna().any())
    )
