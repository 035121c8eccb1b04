"""The version of an estimator's pickled state, and the migration of unversioned states.

The pickles of releases without a state version also name private modules, which are emulated here.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, Self

from knn_core.runtime.errors import InputError

type State = dict[str, Any]

STATE_VERSION = 1  # Shared by all estimators. A layout change needs an increment and a migration.
_VERSION_KEY = "_state_version"  # Private, so that it cannot collide with a user's attribute.


class ReleasedRecord:
    """Receives the attributes of a released class that no longer exists."""

    def __setstate__(self, state: State) -> None:
        vars(self).update(state)


class ReleasedTuple(tuple[Any, ...]):
    """Receives the fields of a released named tuple."""

    def __new__(cls, *values: Any) -> Self:
        return super().__new__(cls, values)


_RELEASED_ENCODERS = {
    name: type(name, (ReleasedRecord,), {}) for name in ("Line", "Lookup", "Cycles", "Learned")
}
# Maps each released module and attribute name to its replacement or the replacement's import path.
_RELEASED_NAMES: dict[str, dict[str, Any]] = {
    "knn_core.experiment": {},
    "knn_core.experiment.encodings": _RELEASED_ENCODERS,
    "knn_core.experiment.preparer": {"Preparer": "knn_core:Preparer"},
    "knn_core.features": {},
    "knn_core.features.encodings": _RELEASED_ENCODERS,
    "knn_core.features.expectation": {"Expectation": ReleasedRecord},
    "knn_core.features.matching": {"Matching": ReleasedRecord},
    "knn_core.features.preparer": {"Preparer": "knn_core:Preparer"},
    "knn_core.neighbors": {},
    "knn_core.neighbors.estimators": {
        "KNNClassifier": "knn_core:KNNClassifier",
        "KNNRegressor": "knn_core:KNNRegressor",
    },
    "knn_core.neighbors.index": {"Index": ReleasedRecord, "Ballots": ReleasedTuple},
    "knn_core.neighbors.tree": {"Tree": ReleasedTuple},
    "knn_core.neighbors.votes": {"smooth": "knn_core.search.votes:compute_smooth_weights"},
    "knn_core.recipe.schema": {"FrozenDict": "knn_core.runtime.frozen_dict:FrozenDict"},
    "knn_core.recipe.setting": {
        "Setting": "knn_core.recipe.model_config:ModelConfig",
        "Tuning": "knn_core.recipe.model_config:Hyperparameters",
    },
    "knn_core.sweep": {},
    "knn_core.sweep.grid_search": {"KNNGridSearchCV": "knn_core:KNNGridSearchCV"},
    "knn_core.sweep.scorers": {"_median_miss": ReleasedRecord, "_brier": ReleasedRecord},
}
_ESTIMATOR_DEFAULTS: dict[str, Any] = {
    "adjust": False,
    "match": 0,
    "algorithm": "auto",
    "leaf_size": 30,
    "metric": "minkowski",
    "metric_params": None,
    "n_jobs": None,
}


def add_state_version(state: State) -> State:
    """Return a copy of `state` for pickling."""
    return {**state, _VERSION_KEY: STATE_VERSION}


def upgrade_state(
    state: State, class_name: str, migrate_unversioned: Callable[[State], State] = dict
) -> State:
    """Return a copy of a pickled `state` in the current layout, without its version.

    Raise `InputError` if its version is above `STATE_VERSION`.
    """
    if _VERSION_KEY not in state:
        return migrate_unversioned(state)
    if (version := state[_VERSION_KEY]) > STATE_VERSION:
        raise InputError(
            f"This {class_name} was pickled by a newer release of k-NN Lab: its state version is "
            f"{version}, and this release supports up to {STATE_VERSION}. Upgrade k-NN Lab."
        )
    return {name: value for name, value in state.items() if name != _VERSION_KEY}


def register_released_modules() -> None:
    for module_name, replacements in _RELEASED_NAMES.items():
        module = sys.modules.setdefault(module_name, ModuleType(module_name))
        vars(module)["__getattr__"] = partial(_resolve_name, replacements)


def migrate_estimator_state(released_state: State) -> State:
    state = _ESTIMATOR_DEFAULTS | released_state
    if "_stock" in state:
        state["_fallback"] = state.pop("_stock")
    if index := state.pop("index_", None):  # Release 0.1.0 stored the rows in its index.
        _, classes, values, _ = index.ballots
        state["_rows"] = index.tree[0]
        state["_targets"] = (classes if "classes_" in state else values)[index.point_of_row]
    return state


def migrate_preparer_state(released_state: State) -> State:
    state: State = {"adjust": False, "match": (), "column_types": ()} | released_state
    if (encodings := state.pop("encodings_", None)) is None:
        return state
    expectation, adjustment_model = state.pop("expectation_", None), None
    if expectation:
        column_states = {name: vars(encoding) for name, encoding in expectation.columns.items()}
        adjustment_model = migrate_adjustment_model(vars(expectation) | {"columns": column_states})
    state["encoder_"] = {
        "columns": {
            name: migrate_encoder(type(encoding).__name__.lower(), vars(encoding))
            for name, encoding in encodings.items()
        },
        "multipliers": dict(state.get("multipliers", ())),
        "match_encoders": {
            name: {"levels": matching.levels.tolist(), "spacing": matching.apart}
            for name, matching in state.pop("matching_", {}).items()
        },
        "adjustment_model": adjustment_model,
    }
    return state


def migrate_encoder(released_type: str, released_state: dict[str, Any]) -> dict[str, Any]:
    """Convert the fields of a released encoding, from a pickle or a project."""
    match released_type:
        case "line":
            return {
                "type": "numeric",
                "fill_value": released_state["fill"],
                "center": released_state["centre"],
                "factor": released_state["factor"],
                "missing_penalty": released_state.get("doubt", 0.0),
            }
        case "lookup":
            return {
                "type": "categorical",
                "levels": released_state["levels"],
                "coordinates": released_state["rows"],
            }
        case "cycles":
            return {
                "type": "cyclical",
                "periods": released_state["periods"],
                "radius": released_state["radius"],
            }
    component_encoder: dict[str, Any] | None = None
    if released_state["periods"]:
        component_encoder = {
            "type": "cyclical",
            "periods": released_state["periods"],
            "radius": 1.0,
        }
    elif released_state["levels"] is None:
        component_encoder = {"type": "numeric", "fill_value": None, "center": 0.0, "factor": 1.0}
    return {
        "type": "learned",
        "knots": released_state["knots"],
        "component_encoder": component_encoder,
        "levels": released_state["levels"],
        "coordinates": released_state["rows"],
        "score_width": released_state["shared"],
        "weight": released_state["weight"],
    }


def migrate_adjustment_model(released_state: dict[str, Any]) -> dict[str, Any]:
    return {
        "encoders": {
            name: migrate_encoder("learned", column_state)
            for name, column_state in released_state["columns"].items()
        },
        "interaction_weights": released_state["pairs"],
        "intercept": released_state["offset"],
        "training_range": released_state["reach"],
        "link": released_state["form"],
        "shift": released_state["shift"],
    }


def _resolve_name(replacements: dict[str, Any], name: str) -> Any:
    if name not in replacements:
        raise AttributeError(name)
    if not isinstance(replacement := replacements[name], str):
        return replacement
    module_name, _, attribute = replacement.partition(":")
    return getattr(import_module(module_name), attribute)
