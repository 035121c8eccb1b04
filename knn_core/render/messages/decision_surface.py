"""Captions for the decision surface and its query point."""

from typing import TYPE_CHECKING

from knn_core.render.messages.reasons import format_cell
from knn_core.render.messages.text import format_number
from knn_core.runtime.text import format_count, truncate_text

if TYPE_CHECKING:
    from knn_core.config.resolved import ResolvedConfig
    from knn_core.tasks.exploration.query_point import QueryPoint
    from knn_core.tasks.exploration.slider_step import Frames


def format_surface_caption(frames: Frames, feature_count: int) -> str:
    """Return the caption, with the plotted features' fraction of the model's distance."""
    surface = frames.surface
    subject = "The line" if surface.is_line else "The background"
    if feature_count == len(surface.features):
        caption = f"{subject} is the model's prediction."
    else:
        caption = (
            f"{subject} is the prediction from these two alone. They hold "
            f"{_format_fraction(frames.distance_fraction)} of the distance; "
            f"the score uses all {feature_count:,} features."
        )
    if surface.has_date:
        caption += " A date is encoded by its day of the week and of the year."
    if frames.is_misclassified is not None:
        caption += " Ringed rows count as wrong in the score."
    return caption


def summarize_query_point(resolved: ResolvedConfig, point: QueryPoint) -> str:
    schema, target = resolved.table.schema, resolved.experiment.target
    neighbors_text = format_count(len(point.targets), "neighbour")
    if len(point.targets) > point.config.k:
        neighbors_text += ", counting ties"
    coordinates = " and ".join(
        f"{truncate_text(name)} = {truncate_text(format_cell(value, schema[name].unit))}"
        for name, value in point.values.items()
    )
    if not target.classes:
        prediction = format_number(point.prediction[0], target.unit)
        return f"At {coordinates}, it is {prediction}, by the vote of {neighbors_text}."
    class_index = int(point.prediction.argmax())
    return (
        f"At {coordinates}, '{truncate_text(target.classes[class_index])}' has "
        f"{point.prediction[class_index]:.0%} of the vote of {neighbors_text}."
    )


def _format_fraction(fraction: float) -> str:
    """Avoid rounding to 0% or 100%."""
    if fraction > 0.99:
        return "over 99%"
    return "under 1%" if fraction < 0.01 else f"{fraction:.0%}"
