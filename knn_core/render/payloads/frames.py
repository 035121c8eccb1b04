"""The payload of one slider step: the score curve, and the decision surface at every k."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image
from plotly.colors import hex_to_rgb, sample_colorscale, unlabel_rgb

from knn_core.dataset.schema import append_unit
from knn_core.recipe.model_config import SLIDER_MAX_K
from knn_core.render.figures.style import BLUE, COLOR_SCALE, PALETTE
from knn_core.render.messages.decision_surface import format_surface_caption
from knn_core.render.messages.metrics import format_axis_title, format_metric, format_score
from knn_core.render.messages.summaries import summarize_k_curve
from knn_core.render.messages.text import format_p
from knn_core.render.payloads.ticks import compute_axis_ticks, compute_numeric_ticks
from knn_core.runtime.arrays import Mask
from knn_core.runtime.cache import memoize
from knn_core.runtime.text import truncate_text
from knn_core.tasks.exploration.decision_surface import DecisionSurface
from knn_core.tasks.exploration.slider_step import Frames, SliderStep
from knn_core.validation.target import Target

_GRADIENT_COLORS = [
    tuple(map(int, unlabel_rgb(color)))
    for color in sample_colorscale(COLOR_SCALE, np.linspace(0, 1, 48))
]
_COLOR_RANGE_QUANTILES = (0.02, 0.98)
_MAX_LEGEND_CLASSES = 10
_MAX_COORDINATE = 1_000
_COORDINATE_DECIMALS = 4  # The plot spans 0 to 1, so this is finer than a pixel.
# The browser replaces a step's frames only with frames of a higher rank.
_ESTIMATE_RANK = 1
_EXACT_RANK = 2


@memoize
def build_frames_payload(step: SliderStep) -> dict[str, Any]:
    frames, data = step.compute_frames(), step.scorer.trainer.data
    curve, metric, target = frames.curve, frames.curve.metric, data.target
    metric_label = format_metric(metric, truncate_text(target.name))
    k_range = "large_k" if curve.k_values[-1] > SLIDER_MAX_K else "small_k"
    help_text = "From a sample of one fold, until the exact score arrives"
    return {
        "fingerprint": step.group_fingerprint,
        "step": f"{step.weights} {format_p(step.p)} {k_range}",
        "rank": _ESTIMATE_RANK if step.is_estimate else _EXACT_RANK,
        "k_values": curve.k_values,
        "label": f"{'Estimated' if step.is_estimate else 'Cross-validated'} {metric_label}",
        "description": help_text if step.is_estimate else "",
        "score_labels": [format_score(metric, score) for score in curve.scores],
        "summaries": [summarize_k_curve(curve, k) for k in curve.k_values],
        "baseline": format_score(metric, curve.baseline),
        "curve": _build_curve_payload(frames),
        "caption": format_surface_caption(frames, len(data.features.names)),
        "surface": _build_surface_payload(frames.surface, target),
        "misclassified": None
        if frames.is_misclassified is None
        else _encode_masks(frames.is_misclassified),
        **_build_predictions_payload(frames, is_classification=bool(target.classes)),
    }


def serialize_coordinates(coordinates: Any) -> list[Any]:
    """Return rounded coordinates as nested lists. NaN becomes None, because JSON lacks it."""
    rounded_coordinates = np.clip(coordinates, -_MAX_COORDINATE, _MAX_COORDINATE).round(
        _COORDINATE_DECIMALS
    )
    values = rounded_coordinates.astype(object)
    values[np.isnan(rounded_coordinates)] = None
    return list(values.tolist())


def compute_color_indices(values: Any, surface: DecisionSurface, is_classification: bool) -> Any:
    """Map targets or predictions to indices into the payload's `palette`."""
    if is_classification:
        return values.astype(np.int64) % len(PALETTE)
    low, high = _compute_color_range(surface)
    fractions = ((values - low) / (high - low)).clip(0, 1)
    return np.rint(fractions * (len(_GRADIENT_COLORS) - 1)).astype(np.int64)


def _compute_color_range(surface: DecisionSurface) -> tuple[float, float]:
    """Return the targets' `_COLOR_RANGE_QUANTILES`, widened if they are equal."""
    low, high = np.quantile(surface.targets, _COLOR_RANGE_QUANTILES).tolist()
    return low, high if high > low else low + (abs(low) or 1)


def _build_curve_payload(frames: Frames) -> dict[str, Any]:
    lines = [curve.scores for curve in (frames.curve, frames.training_curve) if curve]
    baseline = frames.curve.baseline
    low, high = _compute_score_range(np.concatenate(lines), baseline)
    return {
        "title": format_axis_title(frames.curve.metric),
        "range": [low, high],
        "ticks": compute_numeric_ticks(low, high),
        "lines": [serialize_coordinates((scores - low) / (high - low)) for scores in lines],
        "baseline": serialize_coordinates([(baseline - low) / (high - low)])[0],
    }


def _compute_score_range(scores: Any, baseline: float) -> tuple[float, float]:
    """Include `baseline` only if it is near `scores`. A distant one would flatten the curve."""
    finite_scores = scores[np.isfinite(scores)]
    low, high = (finite_scores.min(), finite_scores.max()) if len(finite_scores) else (0.0, 1.0)
    if low - (high - low) <= baseline <= high + (high - low):
        low, high = min(low, baseline), max(high, baseline)
    padding = max(0.08 * (high - low), 1e-3 * abs(high)) or 0.5
    return float(low - padding), float(high + padding)


def _build_surface_payload(surface: DecisionSurface, target: Target) -> dict[str, Any]:
    class_legend, color_ticks = None, None
    if target.classes:
        colors, codes = list(PALETTE), surface.targets
        class_legend = [
            (truncate_text(target.classes[code], 18), code) for code in np.unique(codes).tolist()
        ]
        if len(class_legend) > _MAX_LEGEND_CLASSES:
            class_legend = []
    else:
        colors = ["#{:02x}{:02x}{:02x}".format(*color) for color in _GRADIENT_COLORS]
        codes = compute_color_indices(surface.targets, surface, is_classification=False)
        if not surface.is_line:
            color_ticks = compute_numeric_ticks(*_compute_color_range(surface), max_count=4)
    return {
        "axes": [
            {"title": truncate_text(axis.name, 36), "ticks": compute_axis_ticks(axis)}
            for axis in (surface.x_axis, surface.y_axis)
        ],
        "aspect_ratio": surface.aspect_ratio,
        "x": serialize_coordinates(surface.x),
        "y": serialize_coordinates(surface.y),
        "codes": codes.tolist(),
        "palette": [BLUE] if surface.is_line else colors,
        "target": truncate_text(append_unit(target.name, target.unit)),
        "classes": class_legend,
        "color_ticks": color_ticks,
    }


def _build_predictions_payload(frames: Frames, is_classification: bool) -> dict[str, Any]:
    """Return a line for each k, or one PNG in which the surfaces of all k are stacked."""
    surface = frames.surface
    if surface.is_line:
        low, high = surface.y_axis.limits
        return {"lines": serialize_coordinates((frames.predictions[:, 0] - low) / (high - low))}
    # An image's first row is at the top, so the y axis is reversed.
    pixels = compute_color_indices(frames.predictions[:, ::-1], surface, is_classification)
    image = Image.fromarray(pixels.astype(np.uint8).reshape(-1, pixels.shape[2]))
    palette = list(map(hex_to_rgb, PALETTE)) if is_classification else _GRADIENT_COLORS
    image.putpalette(np.ravel(palette).tolist())
    buffer = io.BytesIO()
    image.save(buffer, "png", compress_level=3)
    return {"regions": base64.b64encode(buffer.getvalue()).decode()}


def _encode_masks(masks: Mask) -> list[str]:
    """Return each row of `masks` as a bit array in base64."""
    return [base64.b64encode(bits).decode() for bits in np.packbits(masks, axis=1)]
