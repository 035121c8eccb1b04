"""CSV export prevents formula injection."""

import csv
import io

import pandas as pd

from knn_core.render.csv_file import to_csv


def test_formulas_are_escaped_and_numbers_are_unchanged():
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =x", "\t=x", "-cmd|x"]
    safe_values = ["-5", "-1,200.50", "+3.5e-2", "-$4", "-", "a=b", "-7%"]
    frame = pd.DataFrame({"=name": formulas + safe_values, "n": -1.5})
    frame["level"] = frame["=name"].astype("category")
    header, *rows = csv.reader(io.StringIO(to_csv(frame)))
    expected_texts = [f"'{formula}" for formula in formulas] + safe_values
    assert header == ["'=name", "n", "level"]
    assert rows == [[text, "-1.5", text] for text in expected_texts]
