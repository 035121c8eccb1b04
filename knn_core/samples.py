"""The bundled sample datasets."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # The launcher imports this module for APP_DIRECTORY, and must not load pandas.
    from knn_core.dataset.sources import File

_PACKAGE_DIRECTORY = Path(__file__).parent
_BUNDLED_APP_DIRECTORY = _PACKAGE_DIRECTORY / "_app"
# A wheel has the dashboard's files inside the package; a checkout has them next to it.
APP_DIRECTORY = (
    _BUNDLED_APP_DIRECTORY if _BUNDLED_APP_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parent
)


@dataclass(frozen=True)
class Sample:
    """A dataset with a lesson that compares two configs, each given as changes to the defaults."""

    title: str
    question: str
    target: str
    lesson: str
    baseline_parameters: dict[str, Any]
    comparison_parameters: dict[str, Any]
    # Range of the comparison's relative gain over the baseline in which the lesson holds.
    relative_gain_range: tuple[float, float] = (0.05, math.inf)

    def is_gain_in_range(self, baseline_score: float, comparison_score: float) -> bool:
        """Return whether the scores support the lesson. Higher scores must be better."""
        min_gain, max_gain = self.relative_gain_range
        relative_gain = (comparison_score - baseline_score) / (abs(baseline_score) or 1)
        return min_gain <= relative_gain <= max_gain


SAMPLES = {
    "titanic": Sample(
        title="Titanic",
        question="Who survived the Titanic?",
        target="Survived",
        lesson="k = 1 overfits",
        baseline_parameters={"k": 10},
        comparison_parameters={"k": 1},
        relative_gain_range=(-math.inf, -0.02),
    ),
    "sacramento": Sample(
        title="Sacramento houses",
        question="What does a house in Sacramento sell for?",
        target="price",
        lesson="More features price a house better",
        baseline_parameters={"features": ["beds", "baths"], "k": 10},
        comparison_parameters={
            "features": ["beds", "baths", "sqft", "latitude", "longitude"],
            "k": 10,
        },
    ),
    "penguins": Sample(
        title="Penguins",
        question="Which species is this penguin?",
        target="species",
        lesson="Two measurements of the bill are almost enough",
        baseline_parameters={},
        comparison_parameters={"features": ["bill_length_mm", "bill_depth_mm"]},
        relative_gain_range=(-0.06, 0.01),
    ),
    "wine": Sample(
        title="Wine",
        question="Which grape was this wine made from?",
        target="cultivar",
        lesson="Standardizing rescues wine",
        baseline_parameters={"scaling": "none"},
        comparison_parameters={},
    ),
    "moons": Sample(
        title="Two moons",
        question="Which moon is this point in?",
        target="moon",
        lesson="A large k blurs the moons",
        baseline_parameters={"k": 15},
        comparison_parameters={"k": 100},
        relative_gain_range=(-math.inf, -0.03),
    ),
    "rings": Sample(
        title="Rings",
        question="Which ring is this point in?",
        target="ring",
        lesson="Units must not decide who is near",
        baseline_parameters={"scaling": "none"},
        comparison_parameters={},
    ),
    "curve": Sample(
        title="A noisy curve",
        question="How high is the curve here?",
        target="y",
        lesson="Weights let many neighbours follow a curve",
        baseline_parameters={"k": 40},
        comparison_parameters={"k": 40, "weights": "distance"},
    ),
}


def get_sample_path(name: str) -> Path:
    return APP_DIRECTORY / "data" / f"{name}.csv"


def identify_sample(file: File | None) -> str | None:
    """Return the key in `SAMPLES` whose file name and content match `file`, or None."""
    if not file:
        return None
    name = file.name.removesuffix(".csv")
    return name if name in SAMPLES and file.data == _read_sample_bytes(name) else None


@cache
def _read_sample_bytes(name: str) -> bytes:
    return get_sample_path(name).read_bytes()
