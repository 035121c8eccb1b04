"""Measure the bias of the default test score against new rows from the same simulated source.

Each generator produces both the table and the new rows. For grouped or duplicated rows, the new
rows belong to new subjects. For a time trend, they cover one test period after the table ends.
"""

import argparse

import numpy as np
import pandas as pd

from knn_core import Analysis
from knn_core.render.messages.text import format_number

_ROWS_PER_SUBJECT = 5
_LEAKING_COLUMNS = ("per_size", "reason")
# The diagnostic codes that report a split other than the default random one.
_INFERRED_SPLIT_CODES = {"inferred group", "near duplicates", "inferred time series"}


def _make_normal_features(rng, row_count, column_count=4):
    values = rng.normal(size=(row_count, column_count)).round(3)
    return pd.DataFrame(values, columns=list("abcdefgh")[:column_count])


def _compute_signal(frame):
    return frame["a"] + 0.7 * frame["b"] * frame["c"]


def make_plain(rng, row_count):
    """Return i.i.d. regression data with 4 numeric features and an irrelevant categorical one."""
    frame = _make_normal_features(rng, row_count)
    frame["city"] = rng.choice([f"town {index}" for index in range(25)], row_count)
    return frame.assign(y=_compute_signal(frame) + rng.normal(size=row_count))


def make_plain_classes(rng, row_count):
    """Return i.i.d. data with two balanced classes."""
    frame = make_plain(rng, row_count)
    return frame.assign(y=np.where(frame["y"] > 0, "yes", "no"))


def make_plain_dated(rng, row_count):
    """Return i.i.d. data with a date column that is independent of the target."""
    days = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 300, row_count), "D")
    return make_plain(rng, row_count).assign(day=days)


def make_plain_survey(rng, row_count):
    """Return i.i.d. data with 4 values per feature, so independent rows are often identical."""
    frame = pd.DataFrame(rng.integers(1, 5, (row_count, 4)), columns=list("abcd"))
    return frame.assign(y=np.where(frame["a"] + rng.normal(size=row_count) > 2.5, "yes", "no"))


def make_heavy_tailed(rng, row_count):
    frame = make_plain(rng, row_count)
    return frame.assign(y=np.exp(frame["y"] / 2))


def make_rare_class(rng, row_count):
    frame = make_plain(rng, row_count)
    return frame.assign(y=np.where(frame["y"] > 2, "yes", "no"))


def make_many_levels(rng, row_count):
    """Return i.i.d. data whose target depends on a categorical feature with 100 levels."""
    store_indices = rng.integers(0, 100, row_count)
    return _make_normal_features(rng, row_count, column_count=2).assign(
        store=[f"S{index}" for index in store_indices],
        y=20 * np.sin(store_indices) + rng.normal(size=row_count),
    )


def _make_repeated_subjects(rng, row_count):
    """Return `_ROWS_PER_SUBJECT` rows per `subject`, which differ only in `amount`."""
    subjects = make_plain_classes(rng, row_count // _ROWS_PER_SUBJECT).drop(columns="city")
    frame = subjects.loc[subjects.index.repeat(_ROWS_PER_SUBJECT)].reset_index(names="subject")
    return frame.assign(amount=rng.normal(size=len(frame)).round(3))


def make_customers(rng, row_count):
    """Return repeated subjects, identified by `customer_id`."""
    frame = _make_repeated_subjects(rng, row_count)
    return frame.assign(customer_id="C" + frame.pop("subject").astype(str))


def make_visits(rng, row_count):
    """Return repeated subjects with noisy features, identified by the prefix of `recording`."""
    frame = _make_repeated_subjects(rng, row_count)
    frame[list("abcd")] += rng.normal(0, 0.2, (len(frame), 4))
    recording_ids = [
        f"S{subject:02}_{row_index % _ROWS_PER_SUBJECT}"
        for row_index, subject in enumerate(frame.pop("subject"))
    ]
    return frame.assign(recording=recording_ids)


def make_unnamed_subjects(rng, row_count):
    """Return repeated subjects, identified by a column whose name does not suggest an ID."""
    frame = _make_repeated_subjects(rng, row_count)
    return frame.assign(tag="t" + frame.pop("subject").astype(str) + "x")


def make_nameless_subjects(rng, row_count):
    """Return repeated subjects without an identifier column."""
    return _make_repeated_subjects(rng, row_count).drop(columns="subject")


def make_pasted_twice(rng, row_count):
    """Return data in which every row has an exact duplicate, including its `respondent_id`."""
    frame = make_plain_survey(rng, row_count // 2)
    frame["e"] = rng.integers(1, 5, row_count // 2)
    frame["respondent_id"] = [f"R{index}" for index in frame.index]
    return pd.concat([frame, frame])


def make_two_sources(rng, row_count):
    """Return data in which every row has a duplicate that differs only in `source`."""
    frame = pd.DataFrame(rng.integers(1, 6, (row_count // 2, 8)), columns=list("abcdefgh"))
    frame["y"] = np.where(frame["a"] + rng.normal(0, 2, len(frame)) > 3, "yes", "no")
    return pd.concat([frame.assign(source="crm"), frame.assign(source="web")])


def make_rounded(rng, row_count):
    """Return data in which every row has a near duplicate, rounded to 2 decimals."""
    frame = make_plain(rng, row_count // 2)
    return pd.concat([frame, frame.round(2)])


def make_jittered(rng, row_count):
    """Return groups of 3 near duplicates that differ by Gaussian noise."""
    frame = pd.concat([make_plain_classes(rng, row_count // 3)] * 3)
    frame[list("abcd")] += rng.normal(0, 0.01, (len(frame), 4))
    return frame


def make_ratio_leak(rng, row_count):
    """Return data in which `per_size` leaks the target: it equals `y / size`."""
    frame = _make_normal_features(rng, row_count)
    frame["size"] = rng.uniform(50, 200, row_count).round()
    log_ratio = 0.2 * _compute_signal(frame) + rng.normal(0, 0.3, row_count)
    frame["y"] = (frame["size"] * np.exp(log_ratio) * 1000).round()
    return frame.assign(per_size=(frame["y"] / frame["size"]).round(1))


def make_filled_after(rng, row_count):
    """Return data in which `reason` leaks the target: it is missing unless `y` is "yes"."""
    frame = make_plain_classes(rng, row_count)
    reasons = rng.choice(["price", "moved"], row_count)
    return frame.assign(reason=np.where(frame["y"] == "yes", reasons, None))


def make_trend(rng, row_count, start=0.0, stop=1.0):
    """Return data with a linear time trend. `start` and `stop` are in units of 1,000 days."""
    times = np.sort(rng.uniform(start, stop, row_count))
    frame = _make_normal_features(rng, row_count, column_count=3)
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((times * 1000).round(), "D")
    return frame.assign(y=_compute_signal(frame) + 4 * times + rng.normal(size=row_count))


IID_GENERATORS = (
    make_plain,
    make_plain_classes,
    make_plain_dated,
    make_plain_survey,
    make_heavy_tailed,
    make_rare_class,
    make_many_levels,
)
# A generator's index is part of its seed. Its name without "make_" is its command-line name.
GENERATORS = (
    *IID_GENERATORS,
    make_customers,
    make_visits,
    make_unnamed_subjects,
    make_nameless_subjects,
    make_pasted_twice,
    make_two_sources,
    make_rounded,
    make_jittered,
    make_ratio_leak,
    make_filled_after,
    make_trend,
)


def run_trial(generator, seed, row_count=1_000):
    """Return the test score, the score on new rows, `is_covered` and `has_safeguard`.

    `is_covered` is true if the test score's confidence interval contains the score on new rows.
    `has_safeguard` is true if the analysis inferred groups or a time split, or reported a leak.
    """
    rng = np.random.default_rng([seed, GENERATORS.index(generator)])
    analysis = Analysis(generator(rng, row_count), target="y")
    if generator is make_trend:
        new_rows = make_trend(rng, 4_000, start=1.0, stop=1.2)
        # Shift the table by one test period, so that the evaluated model is compared with one that
        # has the same recipe and the same position in time relative to `new_rows`.
        shifted_frame = make_trend(rng, row_count, start=0.2, stop=1.2)
        model = Analysis(shifted_frame, analysis.settled_recipe).predictor.trainer.fit()
    else:
        new_rows = generator(rng, 6_000)
        model = analysis.predictor.trainer.fit()
    # The leaking columns are unknown at prediction time.
    new_rows[[column for column in _LEAKING_COLUMNS if column in new_rows]] = None
    predictions = analysis.decision.apply_threshold(model.predict(new_rows), analysis.metric)
    if analysis.classes:
        y_true = pd.Index(analysis.classes).get_indexer(new_rows["y"])
    else:
        y_true = new_rows["y"].to_numpy()

    evaluation = analysis.evaluate()
    new_rows_score = analysis.metric.score(y_true, predictions)
    is_covered = evaluation.interval[0] <= new_rows_score <= evaluation.interval[1]
    codes = {diagnostic.code for diagnostic in analysis.overview.get_row_diagnostics()}
    has_safeguard = bool(codes & _INFERRED_SPLIT_CODES or analysis.overview.get_unresolved_leaks())
    return evaluation.score, new_rows_score, is_covered, has_safeguard


def summarize_trials(generator, trial_count):
    """Aggregate `run_trial` over `trial_count` seeds.

    Return the mean test score, the mean score on new rows, the standard error of their difference,
    the interval coverage, and the fraction of trials with `has_safeguard`.
    """
    results = np.array([run_trial(generator, seed) for seed in range(trial_count)], float)
    test_scores, new_rows_scores, is_covered, has_safeguard = results.T
    return (
        test_scores.mean(),
        new_rows_scores.mean(),
        (test_scores - new_rows_scores).std(ddof=1) / trial_count**0.5,
        is_covered.mean(),
        has_safeguard.mean(),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator_names", nargs="*", metavar="GENERATOR")
    parser.add_argument("--trials", type=int, default=200)
    options = parser.parse_args()
    print("| Generator | Test score | Score on new rows | Interval coverage | Safeguard rate |")
    print("|---" * 5 + "|")
    for generator in GENERATORS:
        name = generator.__name__.removeprefix("make_")
        if options.generator_names and name not in options.generator_names:
            continue
        summary = summarize_trials(generator, options.trials)
        test_score, new_rows_score, standard_error, coverage, safeguard_rate = summary
        print(
            f"| {name.replace('_', ' ')} | {format_number(test_score)} ± {standard_error:.2g} | "
            f"{format_number(new_rows_score)} | {coverage:.0%} | {safeguard_rate:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
