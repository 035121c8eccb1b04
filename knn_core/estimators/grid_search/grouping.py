"""Group a parameter grid's candidates by the search that scores them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline

from knn_core.estimators.grid_search.array_folds import PipelinePreprocessor
from knn_core.estimators.grid_search.full_fold_task import FullFoldTask
from knn_core.estimators.knn import KNNClassifier, KNNRegressor, check_parameters
from knn_core.runtime.errors import InputError, UnsupportedByEngineError
from knn_core.runtime.limit_checks import require_k
from knn_core.scoring.candidates import Candidate
from knn_core.scoring.search_tasks import SearchTask
from knn_core.search.spaces import resolve_metric

_SKLEARN_CLASSES = (KNeighborsRegressor, KNeighborsClassifier)


@dataclass(frozen=True)
class EstimatorGroup:
    """Candidates that differ only in k and weighting."""

    pipeline_id: int
    pipeline: Any  # The steps before the k-NN, or None without a pipeline.
    knn: Any
    step_name: str  # Of the k-NN; empty without a pipeline.
    candidates: list[Candidate] = field(default_factory=list)

    @property
    def is_sklearn(self) -> bool:
        return type(self.knn) in _SKLEARN_CLASSES

    def create_task(
        self, group_id: int, optional_metrics: tuple[str, ...], scorer: Any
    ) -> SearchTask:
        """`scorer` is None if the accumulators compute every requested score."""
        knn, needs_full_fold = self.knn, self.is_sklearn or scorer is not None
        space, p = resolve_metric(knn.metric, knn.p, knn.metric_params)
        adjust, match = (False, 0) if self.is_sklearn else (bool(knn.adjust), knn.match)
        preprocessor = PipelinePreprocessor(
            self.pipeline_id, self.pipeline, space, adjust, match, keep_rows=needs_full_fold
        )
        if not needs_full_fold:
            return SearchTask(preprocessor, p, optional_metrics)
        return FullFoldTask(
            preprocessor,
            p,
            optional_metrics,
            group_id=group_id,
            is_sklearn=self.is_sklearn,
            knn=knn,
            step_name=self.step_name,
            scorer=scorer,
        )


def get_final_step(estimator: Any) -> tuple[str, Any]:
    """Return its name too, which is empty without a pipeline."""
    name, step = estimator.steps[-1] if type(estimator) is Pipeline else ("", estimator)
    return name, step


def group_candidates(estimator: Any, candidates: list[dict[str, Any]]) -> list[EstimatorGroup]:
    """Raise `UnsupportedByEngineError` unless the engine's scores equal those of separate fits."""
    step_name, knn = get_final_step(estimator)
    # An exact type is required, because a subclass may predict differently.
    if type(knn) not in (KNNRegressor, KNNClassifier, *_SKLEARN_CLASSES):
        raise UnsupportedByEngineError(
            f"{type(knn).__name__} is not one of the k-NN classes that it knows"
        )
    prefix, is_sklearn = step_name and f"{step_name}__", type(knn) in _SKLEARN_CLASSES
    pipelines: dict[Hashable, tuple[int, Any]] = {}
    groups: dict[tuple[int, Hashable], EstimatorGroup] = {}
    for position, candidate in enumerate(candidates):
        knn_parameters, other_parameters = {}, {}
        for name, value in candidate.items():
            if name.startswith(prefix):
                knn_parameters[name.removeprefix(prefix)] = value
            else:
                other_parameters[name] = value
        k = knn_parameters.pop("n_neighbors", knn.n_neighbors)
        weighting = knn_parameters.pop("weights", knn.weights)
        _check_candidate(k, weighting, is_sklearn)
        if is_sklearn:  # scikit-learn breaks ties differently for None than for "uniform".
            knn_parameters["weights"] = weighting and "uniform"

        if (pipeline_key := _create_key(other_parameters)) not in pipelines:
            if {"steps", step_name} & other_parameters.keys():
                raise UnsupportedByEngineError("the grid replaces the k-NN step")
            configured = clone(estimator).set_params(**clone(other_parameters, safe=False))
            pipelines[pipeline_key] = len(pipelines), configured[:-1] if step_name else None
        pipeline_id, pipeline = pipelines[pipeline_key]
        if (key := (pipeline_id, _create_key(knn_parameters))) not in groups:
            configured_knn = clone(knn).set_params(**knn_parameters)
            groups[key] = EstimatorGroup(pipeline_id, pipeline, configured_knn, step_name)
        groups[key].candidates.append(Candidate(position, int(k), weighting or "uniform"))
    return sorted(groups.values(), key=lambda group: group.pipeline_id)


def _check_candidate(k: Any, weighting: Any, is_sklearn: bool) -> None:
    if isinstance(k, int) and not is_sklearn:
        require_k(k)
    try:
        check_parameters(k, weighting)
    except InputError as error:
        raise UnsupportedByEngineError(f"of a candidate: {error}".rstrip(".")) from None
    if is_sklearn and weighting == "smooth":
        raise UnsupportedByEngineError("scikit-learn has no smooth weights")


def _create_key(parameters: dict[str, Any]) -> Hashable:
    """Compare scalars by value, and any other object by identity."""
    return tuple(
        (name, repr(value) if isinstance(value, str | int | float) else id(value))
        for name, value in parameters.items()
    )
