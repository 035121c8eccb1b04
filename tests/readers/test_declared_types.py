"""The column metadata of Stata, SPSS, ARFF and Parquet files is applied."""

import io
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from knn_core import InputError, read_table
from knn_core.readers.formats.frame import series_to_cells
from knn_core.readers.reader import read_grid
from knn_core.recipe.reading import ReadOptions

MILLISECONDS_TO_2020 = 21_915 * 86_400_000


def read_columns(data):
    grid = read_grid(data, ReadOptions())
    return dict(zip(grid.names, grid.columns, strict=True))


def write_statistical_file(write_file, directory, values, **options):
    path = directory / "table"
    options = {name: {"x": value} for name, value in options.items()}
    write_file(pd.DataFrame({"x": values}), path, **options)
    return path.read_bytes()


def write_parquet(columns, **options):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, **options)
    return buffer.getvalue()


def create_arff(attribute_type, *values):
    rows = "".join(f"{value},1\n" for value in values)
    return f"@relation r\n@attribute x {attribute_type}\n@attribute n real\n@data\n{rows}".encode()


@pytest.mark.parametrize(
    ("display_format", "value", "expected"),
    [
        ("%td", 21_915, datetime(2020, 1, 1)),
        ("%tdnn/dd/CCYY", 21_916, datetime(2020, 1, 2)),
        ("%-tdMonth_dd", -1, datetime(1959, 12, 31)),
        ("%dD_m_Y", 21_915, datetime(2020, 1, 1)),
        ("%td", 2_936_549, datetime(9999, 12, 31)),
        ("%tw", 60 * 52 + 2, datetime(2020, 1, 15)),
        ("%tw", -1, datetime(1959, 12, 24)),
        ("%tmCCYY-NN", 722, datetime(2020, 3, 1)),
        ("%tq", 241, datetime(2020, 4, 1)),
        ("%th", 121, datetime(2020, 7, 1)),
        ("%ty", 2020, datetime(2020, 1, 1)),
        ("%tcDDmonCCYY_HH:MM", MILLISECONDS_TO_2020 + 1_001, datetime(2020, 1, 1, 0, 0, 1, 1000)),
        ("%tC", MILLISECONDS_TO_2020 + 27_000, datetime(2020, 1, 1)),
        ("%tcHH:MM", MILLISECONDS_TO_2020, datetime(2020, 1, 1)),
        ("%tchh:MM_am", 5_400_000, timedelta(hours=1.5)),
        ("%tg", 7, 7),
        ("%td", 1e12, 1e12),
    ],
)
def test_stata_format_is_applied(display_format, value, expected, tmp_path):
    data = write_statistical_file(
        pyreadstat.write_dta, tmp_path, [value, np.nan], variable_format=display_format
    )
    assert read_columns(data)["x"].to_pylist() == [expected, None]


@pytest.mark.parametrize(
    ("display_format", "expected"),
    [
        *((name, timedelta(hours=290)) for name in ("DTIME11", "TIME11.2")),
        *((name, datetime(2020, 1, 1)) for name in ("ADATE10", "MOYR8", "QYR8", "DATETIME23.2")),
    ],
)
def test_spss_format_is_applied(display_format, expected, tmp_path):
    duration = expected - datetime(1582, 10, 14) if isinstance(expected, datetime) else expected
    values = [duration.total_seconds(), np.nan]
    data = write_statistical_file(
        pyreadstat.write_sav, tmp_path, values, variable_format=display_format
    )
    assert read_columns(data)["x"].to_pylist() == [expected, None]


@pytest.mark.parametrize("write_file", [pyreadstat.write_sav, pyreadstat.write_dta])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({1: "low", 2: " ", 3: "high"}, [1, 2, 3]),
        ({1: "no", 2: "other", 3: "other"}, ["no", "other (2)", "other (3)"]),
        ({1: "NA", 2: "a", 3: "A"}, ["NA", "a", "A"]),
    ],
)
def test_value_labels_keep_values_distinct(write_file, labels, expected, tmp_path):
    data = write_statistical_file(write_file, tmp_path, [1, 2, 3] * 4, variable_value_labels=labels)
    assert read_table(data).frame["x"].tolist() == expected * 4


def test_spss_ordinal_measure_orders_the_non_missing_labels(tmp_path):
    data = write_statistical_file(
        pyreadstat.write_sav,
        tmp_path,
        [3.0, 1.0, 9.0],
        variable_value_labels={3: "good", 1: "poor", 2: "fair", 9: "refused"},
        variable_measure="ordinal",
        missing_ranges=[9],
    )
    cells = read_columns(data)["x"]
    assert cells.type.ordered
    assert cells.chunk(0).dictionary.to_pylist() == ["poor", "fair", "good"]
    assert cells.to_pylist() == ["good", "poor", None]


@pytest.mark.parametrize(
    ("attribute_type", "values", "expected"),
    [
        ("{b,B,+,-} % note", ["b", "B", "+", "-", "?"], ["b", "B", "+", "-", None]),
        ("{'?','a,}',5%}", ["'?'", '"a,}"', "5%", " ?"], ["?", "a,}", "5%", None]),
        ("string", [r"'it\'s'", r'"a\t\"b\" % c"', "007"], ["it's", 'a\t"b" % c', "007"]),
        ("string", ["dry sand", r"'\u00e9\\'"], ["dry sand", "é\\"]),
        ("NUMERIC", ["1.020", "?", "1e3"], [1.02, None, 1000]),
        ("date", ["2001-04-03T12:12:12", "?"], [datetime(2001, 4, 3, 12, 12, 12), None]),
        ("date yy-MM-dd", ["11-02-03", "50-02-03"], [datetime(2011, 2, 3), datetime(1950, 2, 3)]),
        ('date "d MMM yyyy h a"', ["'2 Feb 2001 3 PM'"], [datetime(2001, 2, 2, 15)]),
        ("date yyyyMMddHHZ", ["2001020305+0200"], [datetime(2001, 2, 3, 3, tzinfo=UTC)]),
        ("date 'HH:mm'", ["08:30"], [timedelta(hours=8.5)]),
    ],
)
def test_arff_attribute_is_applied(attribute_type, values, expected):
    assert read_columns(create_arff(attribute_type, *values))["x"].to_pylist() == expected


def test_arff_escaped_names_comments_and_separators_are_parsed():
    text = (
        "@RELATION r\r\n@attribute 'cat\\'s age' real\r\n% @attribute z real\r\n"
        "@attribute c{u,v}\r\n@data % rows\r\n1,u % it's, fine\r\n% none\r\n2\tv\r\n3,,u,\r\n"
    )
    columns = {name: cells.to_pylist() for name, cells in read_columns(text.encode()).items()}
    assert columns == {"cat's age": [1, 2, 3], "c": ["u", "v", "u"]}


def test_arff_invalid_date_is_reported():
    table = read_table(create_arff("date dd.MM.yyyy", "01.02.2003", "02.02.2003", "31.02.2003"))
    assert table.frame["x"].isna().tolist() == [False, False, True]
    assert any("31.02.2003" in note for note in table.notes)


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (create_arff("relational", "'1'"), "relational"),
        (create_arff("real", "{0 1"), "sparse"),
        (create_arff("real") + b"1,2,{5}", "instance weight"),
        (create_arff("real"), "no rows"),
    ],
)
def test_unsupported_arff_is_rejected(data, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_table(data)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array(pd.array(["2020-02", None], "period[M]")), [datetime(2020, 2, 1), None]),
        (pa.array(pd.array(["2020Q2"], "period[Q]")), [datetime(2020, 4, 1)]),
        (pa.array([time(8, 30), None], pa.time32("ms")), [timedelta(hours=8.5), None]),
        (pa.array([timedelta(hours=30)], pa.duration("s")), [timedelta(hours=30)]),
        (pa.array([UUID(int=5).bytes, None], pa.uuid()), [str(UUID(int=5)), ""]),
        (pa.array([date(9999, 12, 31), None]), [datetime(9999, 12, 31), None]),
        (pa.array([2**31 - 1], pa.date32()), [datetime(9999, 12, 31, 23, 59, 59)]),
        (pa.array([datetime(2020, 1, 1, tzinfo=UTC)]), [datetime(2020, 1, 1, tzinfo=UTC)]),
        (pa.array([Decimal(2**60 + 1)]), [2**60 + 1]),
        (pa.array([Decimal("1.10")]), [1.1]),
        (pa.array(np.array([0.1], np.float16)), [0.1]),
        (pa.array(pd.arrays.IntervalArray.from_breaks([5, 10, 20])), ["(5, 10]", "(10, 20]"]),
    ],
)
def test_parquet_logical_type_is_applied(values, expected):
    assert read_columns(write_parquet({"x": values}))["x"].to_pylist() == expected


def test_parquet_int96_does_not_overflow():
    expected = [datetime(9999, 12, 31), datetime(1500, 1, 1)]
    data = write_parquet({"x": expected}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_columns(data)["x"].to_pylist() == expected


@pytest.mark.parametrize("is_ordered", [True, False])
def test_only_ordered_categories_are_declared_levels(is_ordered):
    levels = ["small", "medium", "large", "huge"]
    values = pd.Series(pd.Categorical(["huge", None, "small"] * 4, levels, is_ordered))
    data = values.to_frame("x").to_parquet(row_group_size=5)
    for cells in (read_columns(data)["x"], series_to_cells(values)):
        assert cells.to_pylist()[:3] == ["huge", None if is_ordered else "", "small"]
        if is_ordered:
            assert cells.type.ordered
            assert cells.chunk(0).dictionary.to_pylist() == levels


def test_binned_series_keeps_its_order():
    cells = series_to_cells(pd.cut(pd.Series([50, 7]), [5, 10, 100]))
    assert cells.chunk(0).dictionary.to_pylist() == ["(5, 10]", "(10, 100]"]


@pytest.mark.parametrize(
    ("index", "expected_names"),
    [
        (pd.RangeIndex(2001, 2003, name="year"), ["year", "y"]),
        (pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["s", "n"]), ["s", "n", "y"]),
        (pd.period_range("2020-01", periods=2, freq="M"), ["date", "y"]),
        (pd.Index(["a", "b"]), ["", "y"]),
        (pd.Index([7, 3]), ["y"]),
    ],
)
def test_parquet_index_comes_first(index, expected_names):
    assert list(read_columns(pd.DataFrame({"y": [1, 2]}, index).to_parquet())) == expected_names
