"""Compare `NeighborIndex`, fitted without a target, with a brute-force search."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from knn_core.model.neighbor_index import NeighborIndex
from knn_core.recipe.model_config import Hyperparameters, Scaling

ROW_COUNT = 240
INDEXED_ROWS = np.random.default_rng(1).permutation(ROW_COUNT)[:180]
QUERY_ROWS = np.setdiff1d(np.arange(ROW_COUNT), INDEXED_ROWS)
REGIONS = ["east", "north", "south", "west"]


@pytest.fixture
def frame():
    """Return continuous, integer, binary and categorical columns. Two have missing values."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": rng.normal(50_000, 12_000, ROW_COUNT).round(2),
            "weight": np.where(rng.random(ROW_COUNT) < 0.1, np.nan, rng.normal(70, 9, ROW_COUNT)),
            "children": rng.integers(0, 5, ROW_COUNT),
            "tenure": rng.choice(["owner", "tenant"], ROW_COUNT),
            "region": rng.choice([*REGIONS, None], ROW_COUNT),
        }
    )


def encode_reference(frame, scaling):
    """Return the coordinates of all rows, with statistics taken from `INDEXED_ROWS` only."""
    blocks = []
    for name, column in frame.items():
        if name == "region":
            blocks.append(pd.get_dummies(column, dummy_na=True, dtype=float))
            continue
        values = (column == "tenant" if name == "tenure" else column).astype(float)
        values = values.fillna(values[INDEXED_ROWS].median())
        divisors = {
            Scaling.NONE: 1,
            Scaling.Z_SCORE: values[INDEXED_ROWS].std(ddof=0),
            Scaling.MIN_MAX: np.ptp(values[INDEXED_ROWS]),
        }
        blocks.append(values / divisors[scaling])
    return pd.concat(blocks, axis=1).to_numpy()


def assert_matches_brute_force(neighbor_lists, coordinates, k, p):
    """Every row that ties with the k-th neighbour must be listed too."""
    distance_matrix = cdist(coordinates[QUERY_ROWS], coordinates[INDEXED_ROWS], "minkowski", p=p)
    for neighbors, distances in zip(neighbor_lists.split_by_query(), distance_matrix, strict=True):
        is_neighbor = distances <= np.sort(distances)[k - 1] * (1 + 1e-9)
        assert sorted(neighbors.rows) == sorted(INDEXED_ROWS[is_neighbor])
        expected_distances = pd.Series(distances, INDEXED_ROWS)[neighbors.rows]
        np.testing.assert_allclose(neighbors.distances, expected_distances, atol=1e-9)
        assert (np.diff(neighbors.distances) >= -1e-9).all()
        assert neighbors.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("k", [1, 7])
@pytest.mark.parametrize("p", [1, 2, 3, math.inf])
@pytest.mark.parametrize("scaling", [Scaling.NONE, Scaling.Z_SCORE, Scaling.MIN_MAX])
def test_neighbors_on_a_mixed_table_match_brute_force(create_table, frame, scaling, p, k):
    dataset = create_table(frame).dataset
    index = NeighborIndex.fit(dataset, INDEXED_ROWS, scaling)
    neighbor_lists = index.list_neighbors(dataset.frame.take(QUERY_ROWS), Hyperparameters(k=k, p=p))
    assert_matches_brute_force(neighbor_lists, encode_reference(frame, scaling), k, p)


def test_unknown_features_are_excluded_from_the_distance(create_table, frame):
    dataset = create_table(frame).dataset
    known_features = ["region", "children"]  # Both are discrete, so many distances are tied.
    queries = dataset.frame[known_features].take(QUERY_ROWS)
    index = NeighborIndex.fit(dataset, INDEXED_ROWS)
    neighbor_lists = index.list_neighbors(queries, Hyperparameters(k=5, p=2), known_features)
    assert len(neighbor_lists.rows) > 5 * len(QUERY_ROWS)
    coordinates = encode_reference(frame[known_features], Scaling.Z_SCORE)
    assert_matches_brute_force(neighbor_lists, coordinates, k=5, p=2)


def test_fit_copies_the_rows_argument(create_table, frame):
    rows = INDEXED_ROWS.copy()
    index = NeighborIndex.fit(create_table(frame).dataset, rows)
    rows[:] = 0
    np.testing.assert_array_equal(index.rows, INDEXED_ROWS)
