"""Reading preserves the row count, both of a training table and of a prediction file."""

import csv
import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_core import read_table
from knn_core.dataset.coercion import coerce_file
from knn_core.readers.layout.prediction_rows import extract_prediction_rows
from knn_core.readers.reader import read_grid
from knn_core.recipe.reading import ReadOptions

WORDS = [
    *("Total", "Average", "Grand total", "Total waste of an evening", "North Total", "Sum"),
    *("kg", "m", "%", "(years)", "count", "text", "date", "class", "discrete", "weight"),
    *("Source: a survey", "How old are you?", "Parks and Open Spaces", "Note:", "# one", "red"),
]
REAL_ROW_COUNTS = {
    "dc_airbnb.csv": 3723,
    "titanic_train.csv": 891,
    "titanic_test.csv": 418,
    "winequality-white.csv": 4898,
    "california_housing.csv": 20640,
    "Telco-Customer-Churn.csv": 7043,
    "SeoulBikeData.csv": 8760,
    "abalone.data": 4177,
    "auto-mpg.csv": 398,
    "ENB2012_data.xlsx": 768,
    "seeds_dataset.txt": 210,
    "chronic_kidney_disease.arff": 400,
    "laptops.csv": 1303,
    "quikr_car.csv": 892,
    "udemy_courses.csv": 3678,
    "bigbasket.csv": 20000,
    "coffee_reviews.csv": 2095,
    "employee_salaries.csv": 9228,
    "amazon_alexa.tsv": 3150,
}


def write_csv(rows):
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue().encode()


def read_prediction_rows(data, table):
    columns = extract_prediction_rows(read_grid(data, ReadOptions()), table.schema).original
    return list(map(list, zip(*(cells.to_pylist() for cells in columns.values()), strict=True)))


def generate_rows(seed, column_types, row_count, missing_fraction):
    generator = random.Random(seed)
    vocabulary = generator.sample(WORDS, generator.randint(2, len(WORDS)))
    generate_by_type = {
        "word": lambda: generator.choice(vocabulary),
        "skewed": lambda: generator.choice(["plain"] * 40 + vocabulary),
        "integer": lambda: str(generator.randint(0, 3)),
        "signed": lambda: str(generator.randint(-2, 2)),
        "decimal": lambda: f"{generator.uniform(0, 50):.1f}",
    }
    rows = []
    while len(rows) < row_count:
        row = [
            "" if generator.random() < missing_fraction else generate_by_type[name]()
            for name in column_types
        ]
        if any(row):
            rows.append(row)
    return rows


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    column_types=st.lists(
        st.sampled_from(["word", "skewed", "integer", "signed", "decimal"]), min_size=2, max_size=6
    ),
    row_count=st.integers(1, 40),
    missing_fraction=st.sampled_from([0, 0.1, 0.5]),
)
def test_generated_table_keeps_every_row(seed, column_types, row_count, missing_fraction):
    names = [f"field_{index}" for index in range(len(column_types))]
    rows = generate_rows(seed, column_types, row_count, missing_fraction)
    data = write_csv([names, *rows])
    table = read_table(data)
    assert (list(table.frame), len(table.frame)) == (names, row_count)
    assert read_prediction_rows(data, table) == rows


def split_records(path, table):
    """Return the header's lines and the lines of each row, as raw text."""
    if path.suffix == ".xlsx":
        header, *row_texts = table.frame.to_csv(index=False).splitlines(keepends=True)
        return header, row_texts
    text = path.read_bytes().decode(table.detected_options.encoding or "utf-8")
    lines = list(io.StringIO(text, newline=""))
    if path.suffix == ".arff":
        start = 1 + [line.strip().lower() for line in lines].index("@data")
        return "".join(lines[:start]), [line for line in lines[start:] if line.strip()]
    reader = csv.reader(lines, delimiter=table.detected_options.separator)
    end_line_numbers = [reader.line_num for _ in reader]
    row_texts = [
        "".join(lines[start:stop])
        for start, stop in zip([0, *end_line_numbers], end_line_numbers, strict=False)
    ]
    header_row_count = table.detected_options.header_row
    return "".join(row_texts[:header_row_count]), [
        row for row in row_texts[header_row_count:] if row.strip()
    ]


@pytest.mark.parametrize("name", REAL_ROW_COUNTS)
def test_real_file_and_its_slices_keep_every_row(shared_data_directory, name):
    path = shared_data_directory / name
    table = read_table(path)
    prediction_rows = coerce_file(path.read_bytes(), ReadOptions(), table.schema, []).original
    assert len(table.frame) == len(prediction_rows) == REAL_ROW_COUNTS[name]
    header, row_texts = split_records(path, table)
    generator = random.Random(name)
    for _ in range(11):  # More than 200 slices across all files.
        row_count = generator.randint(1, 10)
        start = generator.randrange(len(row_texts) - row_count)
        data = "".join([header, *row_texts[start : start + row_count]]).encode()
        # In a short slice, the date order and the decimal separator can be ambiguous.
        assert len(read_table(data, day_first=True, decimal=".").frame) == row_count, start
        assert len(read_prediction_rows(data, table)) == row_count, start
