"""The plot data for one weighting and p. One search computes the result for every k."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from knn_core.dataset.schema import Schema
from knn_core.model.trainer import Trainer
from knn_core.recipe.grid import get_slider_p_values
from knn_core.recipe.model_config import SLIDER_MAX_K, WEIGHTS
from knn_core.runtime.arrays import Floats, Mask
from knn_core.runtime.cache import CacheNamespace
from knn_core.runtime.fingerprint import compute_fingerprint
from knn_core.tasks.evaluation.feature_ranking import select_default_axes
from knn_core.tasks.evaluation.importance import compute_distance_fraction
from knn_core.tasks.exploration.decision_surface import (
    DecisionSurface,
    create_surface,
    find_misclassified,
    predict_surface,
)
from knn_core.tasks.exploration.query_point import QueryPoint, create_query_point
from knn_core.tasks.sweep.curves import CurveScorer, KCurve
from knn_core.validation.metrics import Metric

# Above either limit, a prefetched step is an estimate.
_MAX_EXACT_ROWS = 10_000
_MAX_EXACT_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Frames:
    """The plot at each of `curve.k_values`."""

    surface: DecisionSurface
    curve: KCurve
    training_curve: KCurve | None
    predictions: Floats
    is_misclassified: Mask | None
    distance_fraction: float  # The plotted features' fraction of the model's distance.


@dataclass(frozen=True, eq=False)
class SliderStep:
    """One weighting and p. Every k up to `SLIDER_MAX_K` maps to the same step."""

    scorer: CurveScorer
    weights: str
    features: tuple[str, ...]  # The plotted features.
    form_fields: tuple[str, ...]  # The file's columns from which all features are computed.
    with_training: bool = False
    is_estimate: bool = False

    @classmethod
    def from_trainer(
        cls,
        trainer: Trainer,
        metric: Metric,
        schema: Schema,
        requested_axes: tuple[str | None, str | None],
        with_training: bool = False,
    ) -> Self:
        """A requested axis that is None, repeated or not a feature is replaced by a default."""
        features, default_axes = trainer.config.features, select_default_axes(trainer)
        axes = [name if name in features else None for name in requested_axes[: len(features)]]
        axes[1:] = [None if name == axes[0] else name for name in axes[1:]]
        unused_default_axes = (name for name in schema if name in default_axes and name not in axes)
        return cls(
            scorer=CurveScorer.from_trainer(trainer, metric),
            weights=trainer.config.weights,
            features=tuple(name or next(unused_default_axes) for name in axes),
            form_fields=tuple(schema.get_source_columns(features)),
            with_training=with_training,
        )

    @property
    def namespace(self) -> CacheNamespace:
        return self.scorer.trainer.namespace

    @property
    def p(self) -> float:
        return self.scorer.trainer.config.p

    @property
    def group_fingerprint(self) -> str:
        """A fingerprint that is shared by all steps that the sliders can reach."""
        trainer = self.scorer.trainer.with_parameters(k=None, p=None)
        return compute_fingerprint(trainer, self.scorer.metric, self.features, self.with_training)

    def create_surface(self) -> DecisionSurface:
        return create_surface(self.scorer.trainer.fit(), self.features)

    def compute_frames(self) -> Frames:
        trainer = self.scorer.trainer.with_parameters(weights=self.weights)
        model, surface = trainer.fit(), self.create_surface()
        curve = self.scorer.compute_k_curves(is_estimate=self.is_estimate)[self.weights]
        training_curve, is_misclassified = None, None
        if self.with_training:
            curves = self.scorer.compute_k_curves(
                on_training_rows=True, is_estimate=self.is_estimate
            )
            training_curve = curves[self.weights]
        if trainer.target.classes and not self.is_estimate:
            is_misclassified = find_misclassified(trainer, surface, curve.k_values)
        return Frames(
            surface=surface,
            curve=curve,
            training_curve=training_curve,
            predictions=predict_surface(model, surface, curve.k_values),
            is_misclassified=is_misclassified,
            distance_fraction=compute_distance_fraction(model, self.features),
        )

    def to_estimate(self) -> Self:
        return replace(self, is_estimate=True)

    def list_adjacent_steps(self) -> list[Self]:
        """Return the steps that moving one slider can reach, the most likely first."""
        data, config = self.scorer.trainer.data, self.scorer.trainer.config
        p_values = get_slider_p_values(self.p)
        row_count = len(data.split.train_rows)
        is_large = (
            row_count > _MAX_EXACT_ROWS or row_count * len(config.features) > _MAX_EXACT_CELLS
        )
        base_step = replace(self, is_estimate=is_large)
        nearest_p_values = sorted(
            p_values, key=lambda p: abs(p_values.index(p) - p_values.index(self.p))
        )
        steps = [base_step._with_parameters(p=p) for p in nearest_p_values[1:]]
        steps[2:2] = [replace(base_step, weights=name) for name in WEIGHTS if name != self.weights]
        if data.max_k > SLIDER_MAX_K:  # Larger k values require a separate search.
            steps.append(
                base_step._with_parameters(
                    k=data.max_k if config.k <= SLIDER_MAX_K else SLIDER_MAX_K
                )
            )
        return steps

    def create_query_point(self, position: Sequence[float], **parameters: Any) -> QueryPoint:
        """`position` is an x and a y from 0 to 1. `parameters` are k, weights and p."""
        model = self.scorer.trainer.fit().with_parameters(**parameters)
        return create_query_point(
            model, create_surface(model, self.features), self.form_fields, *position
        )

    def _with_parameters(self, **parameters: Any) -> Self:
        trainer = self.scorer.trainer.with_parameters(**parameters)
        return replace(self, scorer=replace(self.scorer, trainer=trainer))
