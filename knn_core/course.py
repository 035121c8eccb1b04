"""The six steps of the course. Each applies recipe parameters to a generated sample."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class CourseStep:
    title: str
    description: str
    sample_name: str
    parameters: dict[str, Any]
    editable_parameters: tuple[str, ...]  # If empty, the step displays a sweep instead of sliders.
    query_point: tuple[float, float] | None = (
        None  # Initial (x, y) as fractions of the plot's axes.
    )
    with_curve: bool = False  # Whether to plot the validation and training scores against k.


COURSE_STEPS = (
    CourseStep(
        title="Neighbours vote",
        description="A new point gets the class that most of its k nearest rows have.",
        sample_name="moons",
        parameters={"k": 7},
        editable_parameters=("k",),
        query_point=(0.3, 0.42),
    ),
    CourseStep(
        title="Small k overfits, and large k blurs",
        description="At k = 1 every training row is right and the score is poor, at 100 the moons "
        "blur, and the best k lies between.",
        sample_name="moons",
        parameters={"k": 1},
        editable_parameters=("k",),
        with_curve=True,
    ),
    CourseStep(
        title="Scale decides who is near",
        description="Metres outweigh kilometres a thousand times, so only north counts until you "
        "standardize.",
        sample_name="rings",
        parameters={"k": 15, "scaling": "none"},
        editable_parameters=("scaling",),
        query_point=(0.5, 0.68),
    ),
    CourseStep(
        title="p changes what near means",
        description="The nearest rows fill a diamond at p = 1, a circle at 2 and a square at ∞, so "
        "other rows get to vote.",
        sample_name="moons",
        parameters={"k": 40, "p": 1},
        editable_parameters=("p",),
        query_point=(0.5, 0.5),
    ),
    CourseStep(
        title="Weights favour the nearer",
        description="Forty equal votes flatten the curve, but weighted by distance they follow its "
        "peaks.",
        sample_name="curve",
        parameters={"k": 40},
        editable_parameters=("weights",),
        query_point=(0.6, 0.5),
    ),
    CourseStep(
        title="The sweep finds the best, and the test set checks it",
        description="Cross-validation picks the best of many settings, and rows that played no "
        "part in that say how good it really is.",
        sample_name="rings",
        parameters={},
        editable_parameters=(),
    ),
)
