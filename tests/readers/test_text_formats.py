"""JSON shapes, invalid bytes, and text files that hold no table."""

import io
import json
import zipfile

import pandas as pd
import pytest

from knn_core import InputError, read_table

FRAME = pd.DataFrame({"a": [index * 7 % 11 + 0.5 for index in range(12)], "b": [2.25, 4.5] * 6})
RECORDS = FRAME.to_dict("records")
ROWS = FRAME.to_numpy().tolist()


def read_json_frame(document, **options):
    return read_table(json.dumps(document).encode(), **options).frame


def get_invalid_lines(table):
    return [
        (diagnostic.count, diagnostic.details["line"])
        for diagnostic in table.read_diagnostics
        if diagnostic.code == "invalid bytes"
    ]


@pytest.mark.parametrize(
    "document",
    [
        *(json.loads(FRAME.to_json(orient=name)) for name in ("index", "columns", "split")),
        json.loads(FRAME.to_json(orient="table", index=False)),
        {"ok": True, "result": {"count": 12, "records": RECORDS}},
        {"count": 12, "data": FRAME.to_dict("list")},
        {"count": 12, **FRAME.to_dict("list")},
        {"meta": {"page": 1}, "data": FRAME.to_dict("index")},
        {"columns": ["First", "Second"], "data": RECORDS},
        {"fields": [{"name": "a"}, {"name": "b"}], "rows": ROWS},
        {"links": [{"url": "next"}], "items": RECORDS},
        {"links": {"self": {"href": "1"}, "next": {"href": "2"}}, "items": RECORDS},
        {"meta": {"count": 12}, "data": {"count": 12, "records": RECORDS}},
        {"meta": {"tags": ["u"]}, **FRAME.to_dict("list")},
        [["a", "b"], *ROWS],
        [["a", "b"], *([str(cell) for cell in row] for row in ROWS)],
    ],
)
def test_json_shape_is_read(document):
    pd.testing.assert_frame_equal(read_json_frame(document), FRAME)


@pytest.mark.parametrize("orientation", ["index", "columns"])
def test_json_with_named_rows_is_oriented_by_value_types(orientation):
    frame = FRAME.assign(c=["u", "v"] * 6).rename(index=lambda index: f"row {index}")
    actual_frame = read_json_frame(frame.to_dict("dict" if orientation == "columns" else "index"))
    assert list(actual_frame) == ["column_1", "a", "b", "c"]
    assert actual_frame["column_1"].tolist() == frame.index.tolist()


@pytest.mark.parametrize("document", [RECORDS[0], {"0": RECORDS[0]}, {"data": RECORDS[:1]}])
def test_json_with_one_record_is_one_row(document):
    assert read_json_frame(document).to_dict("records") == RECORDS[:1]


@pytest.mark.parametrize(
    ("document", "expected_shape"),
    [
        ([1, 2, 3], "single values"),
        ([], "no rows"),
        ([{"page": 1}, RECORDS], "mixed types"),
        ([RECORDS, RECORDS], "arrays of objects"),
        ([[1, 2], [3]], "1 to 2 values"),
        ({"a": [1, 2], "b": [3]}, "1 to 2 values"),
        ({"train": RECORDS, "test": RECORDS[:3]}, "split over the keys"),
        ({"data": ROWS, "target": [0, 1] * 6}, "'target' in a separate array"),
        (dict(enumerate(ROWS)), "keyed by row"),
        (FRAME.rename(index=lambda index: f"r{index}").to_dict(), "either by row or by column"),
    ],
)
def test_unsupported_json_shape_is_named_in_error(document, expected_shape):
    with pytest.raises(InputError, match=f"JSON holds .*{expected_shape}"):
        read_json_frame(document)


def test_sheet_option_selects_a_json_key():
    assert len(read_json_frame({"train": RECORDS, "test": RECORDS[:3]}, sheet="test")) == 3


def test_json_lines_of_arrays_and_utf16_json_are_read():
    lines = "\n".join(map(json.dumps, [["a", "b"], *ROWS]))
    for data in (lines.encode(), json.dumps(RECORDS, indent=1).encode("utf-16")):
        pd.testing.assert_frame_equal(read_table(data).frame, FRAME)


@pytest.mark.parametrize("header", ["[1],[2]", "[id],[name]", "<b>,<i>", "<title>,<body>"])
def test_csv_header_with_brackets_is_not_json_or_html(header):
    assert read_table((header + "\n" + "1.5,2\n" * 12).encode(), header_row=1).frame.shape == (
        12,
        2,
    )


@pytest.mark.parametrize(
    ("start", "row", "end"), [(b"", b'{"a":1}\n', b""), (b"[", b'{"a":1}, ', b"{}]")]
)
def test_json_row_limit_is_checked_before_parsing(start, row, end, monkeypatch):
    monkeypatch.delattr(json, "JSONDecoder")
    with pytest.raises(InputError, match="Too many rows: 5,100,00"):
        read_table(start + row * 5_100_000 + end)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "start", ["<!doctype html>", "\n<!-- a, b -->\n<HTML lang=en>", '<?xml version="1.0"?><table>']
)
def test_web_page_is_rejected(start, encoding):
    with pytest.raises(InputError, match="web page"):
        read_table((start + "\n<p>one, two</p>" * 30).encode(encoding))


def test_archive_member_with_dot_slash_prefix_is_read():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("./t.csv", FRAME.to_csv(index=False))
        archive.writestr("./.hidden", "x" * 999)
    pd.testing.assert_frame_equal(read_table(buffer.getvalue()).frame, FRAME)


@pytest.mark.parametrize(
    ("encoding", "words", "invalid_bytes"),
    [
        ("utf-8", ["naïve", "東京"], "🙂".encode()[:3]),
        ("utf-8", ["Zürich", "Oslo"], b"\xe9"),
        ("utf-8-sig", ["Lima", "Oslo"], b"\xff"),
        ("cp1252", ["Zürich", "Málaga"], b"\x81"),
        ("cp1251", ["Москва", "Новосибирск"], b"\x98"),
        ("cp932", ["東京都のまち", "さいたま市"], b"\x82"),
        ("gbk", ["北京市", "上海市"], b"\xb1"),
    ],
)
def test_invalid_byte_affects_only_one_cell(encoding, words, invalid_bytes):
    lines = ["city,n", *(f"{words[index % 2]},{index % 7}" for index in range(100))]
    lines[40] = "cut@,3"
    table = read_table("\n".join(lines).encode(encoding).replace(b"@", invalid_bytes))
    assert table.frame["city"].tolist()[38:41] == [words[0], "cut\ufffd", words[0]]
    assert (len(table.frame), table.frame["n"][39]) == (100, 3)
    assert get_invalid_lines(table) == [(1, 41)]
    assert any("line 41" in note for note in table.notes)


@pytest.mark.parametrize("words", [["café"], ["Zürich"] * 60 + ["café"], ["“a”", "5 €"]])
def test_cp1252_with_few_special_characters_is_detected(words):
    cities = ["Oslo"] * 200 + words
    table = read_table("".join(f"{city},1\n" for city in ["city", *cities]).encode("cp1252"))
    assert table.frame.iloc[-1, 0] == words[-1]
    assert not get_invalid_lines(table)
