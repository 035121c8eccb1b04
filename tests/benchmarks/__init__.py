"""Benchmarks, run with `python -m tests.benchmarks.NAME`. Ratios compare timings of one run."""
