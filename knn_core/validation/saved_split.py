"""Reuse a split from a project file, or from a previous file that has some of the same rows."""

import base64
import zlib
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pandas as pd

from knn_core.dataset.table import Table, select_rows
from knn_core.limits import MAX_FOLDS
from knn_core.recipe.validation import Validation
from knn_core.runtime.arrays import Ints, Mask
from knn_core.runtime.errors import InputError
from knn_core.validation.create_split import create_split
from knn_core.validation.grouping.groups import compute_canonical_order, hash_unordered_rows
from knn_core.validation.splits import Split
from knn_core.validation.splitters.base import UNASSIGNED

_NEEDS_NEW_FOLD = MAX_FOLDS + 1  # The fold id of a training row whose fold must be reassigned.
_CHECKSUM_SHIFT = np.uint64(40)  # The checksum is the top 24 bits of a 64-bit sum.


@dataclass(frozen=True, eq=False)
class SavedSplit:
    target: str
    validation: Validation  # The resolved validation that produced `fold_ids`.
    fold_ids: Ints  # By position in the table; UNASSIGNED for a new row.
    split: Split | None = None  # A project's complete split, which is reused without inference.
    requested_validation: Validation | None = None  # The unresolved validation of `split`.

    def restore(
        self, table: Table, target: str, requested_validation: Validation, is_labelled: Mask
    ) -> tuple[Validation, Split] | None:
        """Return the resolved validation and the split, or None if target or row count differ.

        `split` is reused if the validation is unchanged and it covers every labelled row.
        Otherwise a new split is created, which preserves `fold_ids` where they still apply.
        """
        if target != self.target or len(table.frame) != len(self.fold_ids):
            return None
        if (
            self.split
            and requested_validation in (self.requested_validation, self.validation)
            and (self.fold_ids[is_labelled] != UNASSIGNED).all()
        ):
            return self.validation, self.split
        return create_split(table, target, requested_validation, self._get_reusable_fold_ids)

    def _get_reusable_fold_ids(self, validation: Validation) -> Ints | None:
        """Return the fold ids to preserve. If `folds` changed, only the test set is reused."""
        comparable_validation = validation.change(
            folds=self.validation.folds, known_subjects=self.validation.known_subjects
        )
        if comparable_validation != self.validation:
            return None
        if validation.folds == self.validation.folds:
            return self.fold_ids
        return np.where(self.fold_ids >= 0, _NEEDS_NEW_FOLD, self.fold_ids)


def encode_split(table: Table, split: Split) -> str:
    """Return `split` as base64 text that holds no cell values and is independent of row order."""
    columns = list(table.untransformed.schema)
    order, checksum = _compute_order_and_checksum(table.original_frame[columns])
    fold_id_bytes = split.get_fold_ids_by_row()[order].astype(np.int8).tobytes()
    has_scored_mask = split.is_scored is not None
    payload = msgspec.msgpack.encode([columns, checksum, fold_id_bytes, has_scored_mask])
    return base64.b64encode(zlib.compress(payload)).decode()


def decode_split(table: Table, base_split: Split, encoded_split: str) -> Split:
    """Return `base_split` with the fold ids of `encoded_split`, a result of `encode_split`."""
    payload = zlib.decompress(base64.b64decode(encoded_split))
    columns, expected_checksum, fold_id_bytes, has_scored_mask = msgspec.msgpack.decode(payload)
    frame = table.original_frame[list(map(table.schema.find_column, columns))]
    order, checksum = _compute_order_and_checksum(frame)
    if checksum != expected_checksum and table.filter_mask is not None:
        # A project with only its used columns holds only the rows that pass the filter.
        order, checksum = _compute_order_and_checksum(select_rows(frame, table.filter_mask))
        order = np.flatnonzero(table.filter_mask)[order]
    if checksum != expected_checksum:
        raise InputError(
            "This split was made for other rows. Use the file that it was created from, or omit "
            "the split to create a new one."
        )
    fold_ids = np.full(len(frame), UNASSIGNED, np.int64)
    fold_ids[order] = np.frombuffer(fold_id_bytes, np.int8)
    return replace(
        base_split,
        fold_ids=fold_ids[base_split.rows],
        is_scored=base_split.is_scored if has_scored_mask else None,
    )


def _compute_order_and_checksum(frame: pd.DataFrame) -> tuple[Ints, int]:
    row_hashes = hash_unordered_rows(frame)
    return compute_canonical_order(frame, row_hashes), int(row_hashes.sum() >> _CHECKSUM_SHIFT)
