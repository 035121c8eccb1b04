"""Write the three synthetic samples: `python data/generate.py`."""

from pathlib import Path

import numpy as np
import pandas as pd


def make_moons(rng, row_count=400):
    is_upper = np.arange(row_count) % 2 == 0
    angles = rng.uniform(0, np.pi, row_count)
    x = np.where(is_upper, np.cos(angles), 1 - np.cos(angles)) + rng.normal(0, 0.33, row_count)
    y = np.where(is_upper, np.sin(angles), 0.5 - np.sin(angles)) + rng.normal(0, 0.33, row_count)
    return pd.DataFrame({"x": x, "y": y, "moon": np.where(is_upper, "upper", "lower")}).round(3)


def make_rings(rng, row_count=400):
    """Return two concentric rings, with one coordinate in kilometers and the other in meters."""
    is_inner = np.arange(row_count) % 2 == 0
    angles = rng.uniform(0, 2 * np.pi, row_count)
    radii = np.where(is_inner, 1, 2) + rng.normal(0, 0.22, row_count)
    return pd.DataFrame(
        {
            "east_km": (3 + radii * np.cos(angles)).round(3),
            "north_m": (1000 * (3 + radii * np.sin(angles))).round(),
            "ring": np.where(is_inner, "inner", "outer"),
        }
    )


def make_curve(rng, row_count=200):
    x = rng.uniform(0, 10, row_count)
    y = np.sin(1.3 * x) + x / 4 + rng.normal(0, 0.25, row_count)
    return pd.DataFrame({"x": x, "y": y}).round(3)


GENERATORS = {"moons": make_moons, "rings": make_rings, "curve": make_curve}


def generate_sample(name):
    """Return the sample `name`, generated and shuffled with fixed seeds."""
    frame = GENERATORS[name](np.random.default_rng(0))
    return frame.sample(frac=1, random_state=0, ignore_index=True)


if __name__ == "__main__":
    for name in GENERATORS:
        output_path = Path(__file__).with_name(f"{name}.csv")
        generate_sample(name).to_csv(output_path, index=False, lineterminator="\n")
