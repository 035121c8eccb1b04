"""The hyperparameter grid of a sweep."""

import math
from collections.abc import Iterable

from knn_core.recipe.frozen_config import FrozenConfig
from knn_core.recipe.model_config import SLIDER_MAX_K, SLIDER_P_VALUES, Hyperparameters, Scaling
from knn_core.runtime.errors import InputError
from knn_core.runtime.limit_checks import require_candidates, require_k

# The step grows with k, because the score is less sensitive to k when k is large.
_SPARSE_K_VALUES = (*range(1, 11), 12, 15, 20, 25, 30, 40, 50, 60, 80, 100)
_SPARSE_K_VALUES += (125, 150, 200, 250, 300, 400, 500, 600, 800, 1000)
_EXTENSION_FACTOR = 3


def generate_k_values(min_k: int, max_k: int, every_k: bool = False) -> tuple[int, ...]:
    """Return k values from `min_k` to `max_k` inclusive, in growing steps unless `every_k`."""
    require_k(max_k)
    candidates = range(min_k, max_k) if every_k else _SPARSE_K_VALUES
    return tuple(sorted({min_k, max_k, *(k for k in candidates if min_k < k < max_k)}))


def get_slider_p_values(p: float) -> list[float]:
    return sorted({*SLIDER_P_VALUES, p})


def get_slider_k_values(max_k: int, k: int) -> tuple[int, ...]:
    """Return every k up to `SLIDER_MAX_K`, sparse values up to `max_k`, and `k` itself."""
    return tuple(sorted({*range(1, min(max_k, SLIDER_MAX_K) + 1), *generate_k_values(1, max_k), k}))


class GridPart(FrozenConfig, frozen=True):
    """The Cartesian product of the values in each field."""

    ks: tuple[int, ...] = generate_k_values(1, 100)
    weightings: tuple[str, ...] = ("uniform", "distance")
    ps: tuple[float, ...] = (1.0, 2.0, 3.0, 4.0, 5.0, math.inf)
    scalings: tuple[Scaling, ...] = (Scaling.NONE, Scaling.Z_SCORE)
    adjusts: tuple[bool, ...] = (False,)

    def validate_fields(self) -> None:
        if not all(value >= 1 for value in (*self.ks, *self.ps)):
            raise InputError("k and p must both be at least 1.")
        require_k(max(self.ks, default=1))
        for weighting in self.weightings:
            Hyperparameters(weights=weighting)  # Raises for an unknown weighting.

    @property
    def size(self) -> int:
        """The number of candidates."""
        axes = (self.ks, self.weightings, self.ps, self.scalings, self.adjusts)
        return math.prod(map(len, axes))


GridParts = tuple[GridPart, ...]
# The two-part grid of the Titanic tutorial, selected by `Grid.tutorial`.
_TUTORIAL_GRID: GridParts = (
    GridPart(ks=generate_k_values(1, 10), weightings=("uniform",), ps=(2.0,)),
    GridPart(ks=generate_k_values(1, 10), weightings=("distance",), ps=(1.0, 2.0, 3.0, 4.0, 5.0)),
)


class Grid(GridPart, frozen=True):
    """The grid as the user configures it. An axis may be empty during editing."""

    ks: tuple[int, ...] = ()  # If not empty, overrides `lowest_k`, `highest_k` and `every_k`.
    lowest_k: int = 1
    highest_k: int = 100
    every_k: bool = False
    # None uses the model's current `adjust`.
    adjusts: tuple[bool, ...] | None = None  # type: ignore[assignment]
    tutorial: bool = False

    def validate_fields(self) -> None:
        super().validate_fields()
        GridPart(ks=(self.lowest_k, self.highest_k))  # Raises if either is out of range.

    def get_parts(self, adjust: bool = False) -> GridParts:
        """Return the grid to search. `adjust` applies if `adjusts` is None."""
        if self.tutorial:
            return _TUTORIAL_GRID
        min_k, max_k = sorted((self.lowest_k, self.highest_k))
        part = GridPart(
            ks=_remove_duplicates(self.ks or generate_k_values(min_k, max_k, self.every_k)),
            weightings=_remove_duplicates(self.weightings),
            ps=_remove_duplicates(self.ps),
            scalings=_remove_duplicates(self.scalings),
            adjusts=(adjust,) if self.adjusts is None else _remove_duplicates(self.adjusts),
        )
        return (part,)


def _remove_duplicates[T](values: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def cap_grid(grid: GridParts, max_k: int) -> GridParts:
    """Clip each k to `max_k`. Raise `InputError` if `grid` is empty or too large."""
    if not all(part.size for part in grid):
        raise InputError(
            "The grid is empty. Choose at least one k, weighting, p, scaling and adjustment option."
        )
    require_candidates(sum(part.size for part in grid))
    return tuple(part.change(ks=sorted({min(k, max_k) for k in part.ks})) for part in grid)


def get_max_k(grid: GridParts) -> int:
    return max(k for part in grid for k in part.ks)


def extend_grid(grid: GridParts, max_k: int) -> GridParts:
    """Append k values up to `_EXTENSION_FACTOR` times the largest one, but at most `max_k`."""
    current_max_k = get_max_k(grid)
    extended_max_k = min(max_k, _EXTENSION_FACTOR * current_max_k)
    additional_ks = generate_k_values(current_max_k, extended_max_k)[1:]
    return tuple(part.change(ks=(*part.ks, *additional_ks)) for part in grid)
