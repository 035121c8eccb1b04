"""A `GridSearchCV` that searches for neighbours once per fold, preprocessor and p."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import product
from time import perf_counter
from typing import Any, NamedTuple, Self, cast

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.utils import check_array, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets

from knn_core.estimators.grid_search.array_folds import ArrayFolds
from knn_core.estimators.grid_search.cv_results import (
    ScoreMatrices,
    create_score_matrices,
    format_results,
)
from knn_core.estimators.grid_search.grouping import (
    EstimatorGroup,
    get_final_step,
    group_candidates,
)
from knn_core.estimators.grid_search.scorers import resolve_scoring
from knn_core.estimators.knn import KNNClassifier, KNNRegressor, logger
from knn_core.runtime.arrays import Floats
from knn_core.runtime.errors import CancelledError, InputError, UnsupportedByEngineError
from knn_core.runtime.executor import limit_threads
from knn_core.runtime.limit_checks import require_candidates
from knn_core.runtime.pickle_migrations import add_state_version, upgrade_state
from knn_core.scoring.accumulators import (
    CLASSIFICATION_SCORERS,
    REGRESSION_SCORERS,
    select_optional_metrics,
)
from knn_core.scoring.candidates import CandidateGroup, SearchPlan, plan_searches, score_candidates
from knn_core.validation.metric_functions import BRIER, MEDIAN_PERCENTAGE_ERROR


class Progress(NamedTuple):
    done: int
    total: int
    scores: Floats  # candidate x fold for the first scorer; NaN where it is pending.


class KNNGridSearchCV(GridSearchCV):
    """`GridSearchCV`, with its parameters and results, fast for k-NN: ours or scikit-learn's.

    The estimator may be bare or end a `Pipeline`. The work runs on threads, and `n_jobs=None`
    means every core. Anything else falls back to `GridSearchCV`, and the reason is logged.
    """

    __module__ = "knn_core"  # A pickle must name only the public path.
    # There are two additional scorer names, and `check_scoring` rejects an unknown one.
    _parameter_constraints = GridSearchCV._parameter_constraints | {"scoring": "no_validation"}

    def __getstate__(self) -> dict[str, Any]:
        """`scorer_` may be a private function, so it is left out and rebuilt from `scoring`."""
        state = add_state_version(cast(Any, super().__getstate__()))
        return state | {"scorer_": None} if "scorer_" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_state(state, type(self).__name__))
        if "scorer_" in state:
            self._store_scorers()

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        progress: Callable[[Progress], None] | None = None,
        **params: Any,
    ) -> Self:
        """`progress` is called after each search."""
        self._validate_params()
        grid = ParameterGrid(self.param_grid)
        if isinstance(get_final_step(self.estimator)[1], KNNRegressor | KNNClassifier):
            require_candidates(len(grid))
        candidates, splits = list(grid), None
        try:
            if set(params) - {"groups"} or np.ndim(y) != 1 or not candidates:
                raise UnsupportedByEngineError(
                    "there are fit parameters, no candidates, or not just one target"
                )
            groups = group_candidates(self.estimator, candidates)
            X, y, row_groups = indexable(X, y, params.get("groups"))
            splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
            splits = list(splitter.split(X, y, row_groups))
            with limit_threads(self.n_jobs):
                matrices = self._score_groups(self._create_folds(X, y, splits), groups, progress)
        except CancelledError, InputError, MemoryError:
            raise
        except Exception as reason:  # If a step or a scorer failed, `error_score` must apply.
            logger.warning("KNNGridSearchCV takes GridSearchCV's slow path: %s", reason)
            return self._fit_with_sklearn(X, y, splits, params)
        self.cv_results_ = format_results(candidates, matrices)
        self.n_splits_ = len(splits)
        self._refit_best(X, y)
        return self

    def _fit_with_sklearn(self, X: Any, y: Any, splits: Any, params: dict[str, Any]) -> Self:
        """Reuse `splits` if they exist, because `cv` may be an exhausted generator."""
        scorings = {name: resolve_scoring(value) for name, value in self._get_scorings().items()}
        has_own_scorer = scorings != self._get_scorings()
        if splits is None and not has_own_scorer:
            return cast(Self, super().fit(X, y, **params))
        search = GridSearchCV(**self.get_params(deep=False))
        if has_own_scorer:
            search.set_params(scoring=scorings.get("", scorings))
        if splits is not None:
            search.set_params(cv=splits)
            params = {}  # The only parameter is `groups`, which `splits` already reflect.
        for name, value in vars(search.fit(X, y, **params)).items():
            if name.endswith("_"):
                setattr(self, name, value)
        return self

    def _get_scorings(self) -> dict[str, Any]:
        """Keyed by their name in `cv_results_`. A single scoring has the empty name."""
        if isinstance(self.scoring, list | tuple | set):
            return {name: name for name in self.scoring}
        return self.scoring if isinstance(self.scoring, dict) else {"": self.scoring}

    def _create_scorers(self) -> dict[str, Any]:
        return {
            name: check_scoring(self.estimator, resolve_scoring(value))
            for name, value in self._get_scorings().items()
        }

    def _store_scorers(self) -> None:
        scorers = self._create_scorers()
        self.scorer_ = scorers.get("", scorers)

    def _get_accumulated_scorers(self, class_count: int) -> dict[str, str]:
        """Return each scoring's scorer name, or {} unless the accumulators compute them all."""
        if class_count:
            default, supported = "accuracy", [*CLASSIFICATION_SCORERS, BRIER]
            if class_count != 2:
                supported.remove("roc_auc")
        else:
            default, supported = "r2", [*REGRESSION_SCORERS, MEDIAN_PERCENTAGE_ERROR]
        scorings = self._get_scorings()
        scorers = {name: default if value is None else value for name, value in scorings.items()}
        return scorers if all(scorer in supported for scorer in scorers.values()) else {}

    def _create_folds(self, X: Any, y: Any, splits: Any) -> ArrayFolds:
        is_classification = is_classifier(self.estimator)
        dtype = None if is_classification else np.float64
        targets = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
        classes: Any = ()
        if is_classification:
            check_classification_targets(targets)
            classes, targets = np.unique(targets, return_inverse=True)
        if not splits or get_tags(self.estimator).input_tags.pairwise:
            raise UnsupportedByEngineError("there are no splits, or X holds distances")
        positions = np.arange(len(targets))  # A split may also be a mask or a list.
        indexed_splits = [(positions[train], positions[test]) for train, test in splits]
        return ArrayFolds(X, y, targets, len(classes), indexed_splits)

    def _plan_searches(
        self, folds: ArrayFolds, groups: list[EstimatorGroup], accumulated: dict[str, str]
    ) -> SearchPlan:
        scorer = None
        if not accumulated:
            scorers = self._create_scorers()
            scorer = scorers.get("") or check_scoring(self.estimator, scorers)
        optional_metrics = select_optional_metrics(accumulated.values())
        candidate_groups = []
        for group_id, group in enumerate(groups):
            task = group.create_task(group_id, optional_metrics, scorer)
            candidate_groups.append(CandidateGroup(task, group.candidates))
            if self.return_train_score:
                training_task = replace(task, on_training_rows=True)
                candidate_groups.append(CandidateGroup(training_task, group.candidates))
        if plan := plan_searches(folds, candidate_groups):
            return plan
        error_class = UnsupportedByEngineError if groups[0].is_sklearn else InputError
        raise error_class(
            "Every k in the grid is larger than the training folds. Lower k, or add rows."
        )

    def _score_groups(
        self,
        folds: ArrayFolds,
        groups: list[EstimatorGroup],
        progress: Callable[[Progress], None] | None,
    ) -> ScoreMatrices:
        if "" not in self._get_scorings():
            self._check_refit_for_multimetric(self._get_scorings())
        accumulated = self._get_accumulated_scorers(folds.class_count)
        plan = self._plan_searches(folds, groups, accumulated)
        failures = list(self._find_oversized_candidates(folds, groups))
        candidate_count = sum(len(group.candidates) for group in groups)
        fold_count = len(folds.splits)
        if self.verbose:
            print(
                f"Fitting {fold_count} folds for each of {candidate_count} candidates, "
                f"totalling {candidate_count * fold_count} fits, from {len(plan)} searches"
            )
        matrices: ScoreMatrices = {}
        with closing(score_candidates(folds, plan)) as results:
            for done, result in enumerate(results, 1):
                scores = {name: result.by_scorer[scorer] for name, scorer in accumulated.items()}
                scores = scores or result.by_scorer
                self.multimetric_ = "" not in scores
                names = [name or "score" for name in scores]
                if not matrices:
                    matrices = self._create_matrices(names, candidate_count, fold_count, failures)
                task, count = result.task, len(result.positions)
                side = "train" if task.on_training_rows else "test"
                cells = result.positions, task.fold
                for name, values in zip(names, scores.values(), strict=True):
                    matrices[f"{side}_{name}"][cells] = values
                matrices["fit_time"][cells] += result.fit_seconds / count
                matrices["score_time"][cells] += result.score_seconds / count
                if self.verbose > 1:
                    print(
                        f"[CV {done}/{len(plan)}] END fold {task.fold + 1}, p={task.p:g}, "
                        f"{count} candidates"
                    )
                if progress:
                    progress(Progress(done, len(plan), matrices[f"test_{names[0]}"]))
        if self.multimetric_:
            self._check_refit_for_multimetric(scores)
        return matrices

    def _find_oversized_candidates(
        self, folds: ArrayFolds, groups: list[EstimatorGroup]
    ) -> Iterator[tuple[list[int], int]]:
        """Yield the positions of the candidates whose k exceeds a fold's rows, and that fold."""
        candidates = [candidate for group in groups for candidate in group.candidates]
        for fold, (train_rows, _) in enumerate(folds.splits):
            row_count = len(train_rows)
            if not (oversized := {position: k for position, k, _ in candidates if k > row_count}):
                continue
            k = max(oversized.values())
            message = (
                f"k = {k} needs {k} training rows, but a training fold has {row_count}. "
                f"Lower k to {row_count} or less."
            )
            if self.error_score == "raise":
                raise InputError(message)
            message += f" Such candidates score {self.error_score}."
            warnings.warn(message, FitFailedWarning, stacklevel=4)
            yield list(oversized), fold

    def _create_matrices(
        self,
        names: list[str],
        candidate_count: int,
        fold_count: int,
        failures: list[tuple[list[int], int]],
    ) -> ScoreMatrices:
        sides = ["test", "train"] if self.return_train_score else ["test"]
        columns = [f"{side}_{name}" for name in names for side in sides]
        matrices = create_score_matrices(columns, candidate_count, fold_count)
        for column, cells in product(columns, failures):
            matrices[column][cells] = self.error_score
        return matrices

    def _refit_best(self, X: Any, y: Any) -> None:
        results = self.cv_results_
        self._store_scorers()
        if self.multimetric_ and not self.refit:
            return
        name = self.refit if self.multimetric_ else "score"
        self.best_index_ = self._select_best_index(self.refit, name, results)
        if not callable(self.refit):
            self.best_score_ = results[f"mean_test_{name}"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]
        if self.refit:
            start = perf_counter()
            parameters = clone(self.best_params_, safe=False)
            self.best_estimator_ = clone(self.estimator).set_params(**parameters).fit(X, y)
            self.refit_time_ = perf_counter() - start
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
