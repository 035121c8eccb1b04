"""Dialects, encodings and layouts of one table are all read as the same frame."""

import datetime
import io

import openpyxl
import pandas as pd
import pytest

from knn_core import InputError, read_table
from knn_core.runtime.errors import AmbiguousInputError

CITIES = ["Oslo", "Lima", "Kyiv"]
HEADER = "city,kind,size,price\n"
ROWS = [
    f"{CITIES[index % 3]},{'ab'[index % 2]},{index**2 + 0.5},{900 + index * 37}\n"
    for index in range(12)
]
BODY = "".join(ROWS)
REFERENCE_CSV = HEADER + BODY
FIRST_HALF = "".join(ROWS[:6])
SECOND_HALF = "".join(ROWS[6:])


def read_frame(text, encoding="utf-8", **options):
    return read_table(text.encode(encoding), **options).frame


def create_workbook(**sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def test_reference_csv_has_expected_values_and_dtypes():
    frame = read_frame(REFERENCE_CSV)
    assert frame.iloc[2].to_dict() == {"city": "Kyiv", "kind": "a", "size": 4.5, "price": 974}
    assert list(map(str, frame.dtypes)) == ["category", "category", "float64", "int64"]


CSV_VARIANTS = {
    "semicolons": REFERENCE_CSV.replace(",", ";"),
    "tabs": REFERENCE_CSV.replace(",", "\t"),
    "pipes": REFERENCE_CSV.replace(",", "|"),
    "decimal commas": REFERENCE_CSV.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\r\n" + REFERENCE_CSV.replace(",", ";"),
    "crlf": REFERENCE_CSV.replace("\n", "\r\n"),
    "cr": REFERENCE_CSV.replace("\n", "\r"),
    "no final newline": REFERENCE_CSV.strip(),
    "bom": "\ufeff" + REFERENCE_CSV,
    "all quoted": '"' + REFERENCE_CSV.replace(",", '","').replace("\n", '"\n"')[:-1],
    "quoted and spaced": '"' + REFERENCE_CSV.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "title": "House prices, 2024\n\n" + REFERENCE_CSV,
    "padded title": "House prices,,,\n,,,\n" + REFERENCE_CSV,
    "export metadata": "Report:,Houses\nExported,2024-03-01\nRows,12\n" + REFERENCE_CSV,
    "wide metadata": "Report,Houses,Year,2024\n\n" + REFERENCE_CSV,
    "comments": "# made by a script\n# version 2\n" + REFERENCE_CSV,
    "group names": "Place,,Measures,\n" + REFERENCE_CSV,
    "units": HEADER + ",,m²,EUR\n" + BODY,
    "no units": HEADER + ",,-,-\n" + BODY,
    "NUL byte": REFERENCE_CSV.replace("Oslo", "Oslo\0", 1),
    "full units": HEADER + "name,code,(sq m),(thousands)\n" + BODY,
    "empty rows": "\n" + HEADER + "\n" + BODY.replace("\nLima", "\n,,,\n  \nLima") + "\n,,,\n",
    "empty columns": ","
    + REFERENCE_CSV.replace("\n", "\n,")
    .replace("kind,", "kind,,")
    .replace(",a,", ",a,,")
    .replace(",b,", ",b,,"),
    "trailing separator": REFERENCE_CSV.replace("\n", ",\n"),
    "trailing separator below the header": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator in the header": HEADER.replace("\n", ",\n") + BODY,
    "totals": REFERENCE_CSV + "Total,,512,13242\n",
    "unlabelled totals": REFERENCE_CSV + ",,512,13242\n",
    "totals and a source": REFERENCE_CSV + "\nGrand Total,,512,13242\nSource: land registry\n",
    "subtotals": HEADER
    + FIRST_HALF
    + ",North Total,58,5955\n"
    + SECOND_HALF
    + ",South Total,454,7287\n",
    "full subtotals": HEADER
    + FIRST_HALF
    + "Subtotal,a,58,5955\n"
    + SECOND_HALF
    + "Subtotal,b,454,7287\n",
    "totals first": HEADER + "Total,all,512,13242\n" + BODY,
    "average row": REFERENCE_CSV + "12,Average,42.7,1103\n",
    "summary footer": REFERENCE_CSV + "\nSummary\ncity,count\nOslo,4\nLima,4\n",
    "full-width metadata": "Exported by,Finance,Region,North\n" + REFERENCE_CSV,
    "truncated": REFERENCE_CSV + "Oslo,a,14",
    "truncated in quotes": REFERENCE_CSV + 'Oslo,a,14,"1',
    "repeated header": HEADER + FIRST_HALF + HEADER + SECOND_HALF,
    "label variants": REFERENCE_CSV.replace("Oslo", " OSLO ", 1).replace("Lima", "Ｌima", 1),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_variant_equals_reference_csv(variant):
    pd.testing.assert_frame_equal(read_frame(CSV_VARIANTS[variant]), read_frame(REFERENCE_CSV))


@pytest.mark.parametrize(
    "variant", ["totals", "unlabelled totals", "truncated", "repeated header", "empty rows"]
)
def test_dropped_rows_are_reported(variant):
    messages = read_table(CSV_VARIANTS[variant].encode()).notes
    assert any(message.startswith("Dropped ") and " row" in message for message in messages)


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("utf-8", ["Zürich", "東京"]),
        ("utf-16", ["Zürich", "東京"]),
        ("utf-16-le", ["Zürich", "Málaga"]),
        ("cp1252", ["Zürich", "Málaga"]),
        ("cp1251", ["Москва", "Новосибирск"]),
        ("gbk", ["北京市", "上海市"]),
        ("cp932", ["東京都のまち", "さいたま市"]),
        ("cp949", ["서울특별시", "부산광역시"]),
    ],
)
def test_encoding_is_detected(encoding, cities):
    text = REFERENCE_CSV.replace("Oslo", cities[0]).replace("Lima", cities[1])
    assert read_frame(text, encoding)["city"][:2].tolist() == cities


def test_encoding_option_is_applied_and_validated():
    data = REFERENCE_CSV.replace("Oslo", "Łódź").encode("cp1250")
    assert read_table(data, encoding="cp1250").frame["city"][0] == "Łódź"
    with pytest.raises(InputError, match="Line 2 is not utf-8"):
        read_table(data, encoding="utf-8")
    with pytest.raises(InputError, match="not a known text encoding"):
        read_table(REFERENCE_CSV.encode(), encoding="klingon")


@pytest.mark.parametrize(
    ("text", "expected_names", "expected_row_count"),
    [
        (BODY, ["column_1", "column_2", "column_3", "column_4"], 12),
        ("red,yes\nblue,no\n" * 6, ["column_1", "column_2"], 12),
        ("colour,liked\n" + "red,yes\nblue,no\n" * 6, ["colour", "liked"], 12),
        ("1,2.5\n3,4.5\n" * 6, ["column_1", "column_2"], 12),
        ("city,kind,2022,2023\n" + BODY, ["city", "kind", "2022", "2023"], 12),
        (
            "2021,2022,2023\n"
            + "".join(f"{index},{index * 3},{index * 9}\n" for index in range(12)),
            ["2021", "2022", "2023"],
            12,
        ),
        ("id,400,450,500,y\n" + "1,2.5,3.5,4.5,6\n" * 12, ["id", "400", "450", "500", "y"], 12),
        ("0,1,2\n" + "0.5,1.5,2.5\n" * 12, ["0", "1", "2"], 12),
        ("a,a,,a_2\n" + BODY, ["a", "a_3", "column_3", "a_2"], 12),
        ("Exported by,Finance\nx,y\n" + "1,2\n3,4\n" * 6, ["x", "y"], 12),
        ("x,y\ncm,kg\n" + "1,2\n3,4\n" * 6, ["x", "y"], 12),
        (
            "name,y\nann,unknown\n" + "".join(f"n{index},{index}\n" for index in range(30)),
            ["name", "y"],
            31,
        ),
        (
            "x,y\n" + "".join(f"r{index},{index},{index**2}\n" for index in range(12)),
            ["column_1", "x", "y"],
            12,
        ),
    ],
)
def test_header_is_detected(text, expected_names, expected_row_count):
    frame = read_frame(text)
    assert (list(frame), len(frame)) == (expected_names, expected_row_count)


def test_header_row_and_separator_options_override_detection():
    assert read_frame(REFERENCE_CSV, header_row=0).shape == (13, 4)
    assert list(read_frame(REFERENCE_CSV, header_row=2)) == ["Oslo", "a", "0.5", "900"]
    assert read_frame(REFERENCE_CSV.replace(",", ":"), separator=":").equals(
        read_frame(REFERENCE_CSV)
    )


def test_short_rows_are_padded_and_overlong_rows_are_dropped():
    table = read_table(
        REFERENCE_CSV.replace("1.5,937", "1.5").replace("4.5,974", "4.5,974,extra").encode()
    )
    assert table.frame["price"][:3].fillna(0).tolist() == [900, 0, 1011]
    assert "Dropped 1 row: more cells than the table has columns (row 4)." in table.notes


@pytest.mark.parametrize("later_row", ['Lima",b,16.5', 'Lima,"b,16.5', "Lima,b,16.5"])
def test_unclosed_quote_raises_instead_of_merging_rows(later_row):
    text = REFERENCE_CSV.replace("Lima,b,1.5", '"Lima,b,1.5').replace("Lima,a,16.5", later_row)
    with pytest.raises(AmbiguousInputError, match="Line 3 opens a quote"):
        read_frame(text)
    assert len(read_frame(text, quotes=False)) == 12


def test_multiline_cells_and_literal_quotes_are_preserved():
    frame = read_frame(
        REFERENCE_CSV.replace("Oslo", '"Oslo,\nNorway"', 1).replace("Lima", '5" pipe', 1)
    )
    assert (len(frame), *frame["city"][:2]) == (12, "Oslo,\nNorway", '5" pipe')


def test_data_rows_with_the_value_total_are_not_dropped():
    assert len(read_frame(REFERENCE_CSV.replace("Lima", "Total", 2))) == 12


def test_merged_cell_value_is_copied_to_each_row():
    expected_frame = read_frame(REFERENCE_CSV).sort_values(["city", "size"], ignore_index=True)
    buffer = io.BytesIO()
    expected_frame.set_index(["city", "size"]).to_excel(buffer)
    assert read_table(buffer.getvalue()).frame["city"].tolist() == expected_frame["city"].tolist()


def test_workbook_and_parquet_preserve_values_and_types():
    expected_frame = read_frame(REFERENCE_CSV).assign(
        day=pd.date_range("2024-01-01", periods=12, unit="us"),
        ratio=[1.234, 2.345] * 6,
        sold=[True, False] * 6,
    )
    rows = [
        [],
        [None, "A title"],
        [None, *expected_frame],
        *([None, *row] for row in expected_frame.itertuples(index=False)),
    ]
    workbook = create_workbook(Notes=[["Read me"], [datetime.date(2024, 1, 1)]], Houses=rows)
    for data in (workbook, expected_frame.to_parquet()):
        frame = read_table(data).frame
        pd.testing.assert_frame_equal(
            frame.drop(columns="sold"), expected_frame.drop(columns="sold")
        )
        assert frame["sold"].cat.codes.tolist() == [1, 0] * 6
    assert read_table(workbook).sheets == ("Notes", "Houses")
    assert list(read_table(workbook, sheet="notes").frame) == ["Read me"]


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (HEADER.encode(), "header but no rows"),
        (b",,\n,,\n", "no rows|no values"),
        (bytes(range(256)) * 9, "binary file"),
        (create_workbook(Houses=[[1, 2]])[:-200], "not a workbook"),
        (create_workbook(), "Every sheet"),
        (pd.DataFrame({"a": range(500)}).to_parquet()[:-20], "damaged"),
    ],
    ids=range(8),
)
def test_unreadable_file_error_states_the_cause(data, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_table(data)
