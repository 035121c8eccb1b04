"""Raise `InputError` for input that exceeds a limit."""

from knn_core.limits import MAX_CANDIDATES, MAX_CELLS, MAX_K
from knn_core.runtime.errors import InputError


def require_at_most(item_count: int, limit: int, noun: str, remedy: str) -> None:
    if item_count > limit:
        raise InputError(f"Too many {noun}: {item_count:,}, and the limit is {limit:,}. {remedy}")


def require_k(k: int) -> None:
    require_at_most(k, MAX_K, "neighbours", "Lower k.")


def require_candidates(candidate_count: int) -> None:
    require_at_most(candidate_count, MAX_CANDIDATES, "candidates", "Use fewer values of k or p.")


def require_encoded_cells(cell_count: int) -> None:
    remedy = "Use fewer rows or features."
    require_at_most(cell_count, MAX_CELLS, "cells once categories are encoded", remedy)
