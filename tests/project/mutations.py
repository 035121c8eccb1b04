"""Seeded mutations of the JSON of a project or an autosave, and a smoke test of the result."""

import copy
import random
from collections import Counter

from knn_core import InputError
from knn_core.render.messages.summaries import summarize_sweep

_OTHER_TYPES = [None, True, 7, 0.5, "text", [], [1], {}, {"key": 1}]
_OUT_OF_RANGE_NUMBERS = [-1, 0, 10**6, -(10**19), 1e308]


def mutate_json(document, seed):
    """Apply one edit in place: a deleted key, or a wrong type, length or magnitude."""
    rng = random.Random(seed)
    parent, key = document, rng.choice(list(document))
    while isinstance(child := parent[key], dict | list) and child and rng.random() < 0.9:
        parent, key = (
            child,
            rng.choice(list(child if isinstance(child, dict) else range(len(child)))),
        )
    value, mutation_type = parent[key], rng.choice(["delete", "type", "value", "value"])
    if mutation_type == "delete":
        del parent[key]
    elif mutation_type == "value" and isinstance(value, list | str) and value:
        parent[key] = rng.choice([value[: len(value) // 2], value[:-1], value + value])
    elif mutation_type == "value" and type(value) in (int, float):
        parent[key] = rng.choice([number for number in _OUT_OF_RANGE_NUMBERS if number != value])
    else:
        other_type_values = [
            candidate for candidate in _OTHER_TYPES if type(candidate) is not type(value)
        ]
        parent[key] = copy.deepcopy(rng.choice(other_type_values))


def run_smoke_test(analysis, csv_bytes):
    analysis.score()
    analysis.evaluator.compute_test_score()
    analysis.predict_file(csv_bytes)
    for sweep in analysis.log.sweeps:
        sweep.ranked()
        summarize_sweep(sweep)


def count_outcomes(open_mutated_file, csv_bytes, seeds):
    """Count the `seeds` by outcome: "opened", "rejected" (`InputError`) or another exception."""
    outcome_counts = Counter()
    for seed in seeds:
        try:
            run_smoke_test(open_mutated_file(seed), csv_bytes)
            outcome_counts["opened"] += 1
        except InputError:
            outcome_counts["rejected"] += 1
        except Exception as error:
            outcome_counts[f"seed {seed}: {error!r:.150}"] += 1
    return outcome_counts
