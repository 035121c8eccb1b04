"""Every supported file format is read as the same table as the equivalent CSV."""

import bz2
import gzip
import io
import json
import re
import subprocess
import sys
import zipfile
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from knn_core import Analysis, InputError, read_table
from knn_core.render.csv_file import to_csv

FRAME = pd.DataFrame(
    {
        "depth": np.arange(20) ** 2 + 0.5,
        "soil": ["clay", "dry sand"] * 10,
        "crop": np.arange(20) * 7 % 11 + 0.25,
    }
)
CSV = FRAME.to_csv(index=False).encode()


def write_to_bytes(write_file):
    """Return the bytes that `write_file` writes to its file argument."""
    buffer = io.BytesIO()
    write_file(buffer)
    return buffer.getvalue()


def create_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def format_frame(header, row_template):
    """Return `header` and the rows of `FRAME`. Field 0 of `row_template` is the row index."""
    return (header + "".join(row_template.format(*row) for row in FRAME.itertuples())).encode()


DATA_BY_FORMAT = {
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "zip": create_zip({"__MACOSX/._t.csv": b"\0" * 999, "t.csv": CSV}),
    "json": FRAME.to_json(orient="records").encode(),
    "json by columns": json.dumps(FRAME.to_dict("list")).encode(),
    "json in an envelope": json.dumps({"n": 20, "data": FRAME.to_dict("records")}).encode(),
    "json lines": FRAME.to_json(orient="records", lines=True).encode(),
    "stata": write_to_bytes(
        lambda file: FRAME.astype({"soil": "category"}).to_stata(file, write_index=False)
    ),
    "arff": format_frame(
        "% a\n@relation r\n@attribute depth real\n@attribute soil {clay,'dry sand'}\n"
        "@attribute crop numeric\n@data\n",
        "{1},'{2}',{3}\n",
    ),
    "spaces": format_frame("depth   soil  crop\n", '{1:7}  "{2}" {3:6}\n'),
    "runs of tabs": format_frame("depth\tsoil\t\tcrop\n", '{1}\t\t"{2}"\t{3}\n'),
    "row names": format_frame('"depth" "soil" "crop"\n', '"{0}" {1} "{2}" {3}\n'),
    "three header rows": format_frame(
        "depth\tsoil\tcrop\ncontinuous\tdiscrete\tcontinuous\n\t\tclass\n", "{1}\t{2}\t{3}\n"
    ),
    "delta parquet": write_to_bytes(
        lambda file: pq.write_table(
            pa.table(FRAME),
            file,
            use_dictionary=False,
            column_encoding={"soil": "DELTA_BYTE_ARRAY"},
        )
    ),
}


@pytest.mark.parametrize("format_name", DATA_BY_FORMAT)
def test_format_equals_csv(format_name):
    table = read_table(DATA_BY_FORMAT[format_name])
    included_names = [name for name, column in table.schema.items() if not column.exclusion_reason]
    pd.testing.assert_frame_equal(table.frame[included_names], read_table(CSV).frame)


@pytest.mark.parametrize("format_name", DATA_BY_FORMAT)
def test_corrupt_file_is_read_or_raises_input_error(format_name):
    data = DATA_BY_FORMAT[format_name]
    for corrupt_data in (data[:12], data[: len(data) // 2], data[:40] + data[60:]):
        try:
            assert len(read_table(corrupt_data).frame) <= len(FRAME) + 6
        except InputError as error:
            assert str(error)


def test_spss_value_labels_and_missing_values_are_applied(tmp_path):
    frame = pd.DataFrame({"sex": [1.0, 2.0] * 10, "age": [*range(30, 49), -99.0]})
    labels = {"sex": {1: "male", 2: "female"}, "age": {-99: "refused"}}
    pyreadstat.write_sav(
        frame, tmp_path / "t.sav", variable_value_labels=labels, missing_ranges={"age": [-99]}
    )
    actual_frame = read_table(tmp_path / "t.sav").frame
    assert actual_frame["sex"].tolist()[:2] == ["male", "female"]
    assert (actual_frame["age"].min(), actual_frame["age"].isna().sum()) == (30, 1)


def test_totals_row_is_dropped_only_if_sums_match_and_can_be_restored():
    data = CSV + b"3.5,Total Loss,2\n7,Total,1\n"
    assert len(read_table(data).frame) == 22
    data_with_totals = CSV + f"{FRAME['depth'].sum()},Total,{FRAME['crop'].sum()}\n".encode()
    dropped_rows = read_table(data_with_totals).dropped_rows
    assert [(row.row_number, row.cells[1]) for row in dropped_rows] == [(22, "Total")]
    assert len(read_table(data_with_totals, keep_rows=[22]).frame) == 21
    assert len(Analysis(data_with_totals, target="crop").predict_file(data_with_totals)[0]) == 21


def test_workbook_data_sheet_is_read_with_durations_and_error_cells():
    workbook = openpyxl.Workbook()
    workbook.active.append(["A cover"])
    workbook.active["Z90"] = "page 1"
    for name, row_count in (("hidden", 90), ("data", 20)):
        sheet = workbook.create_sheet(name)
        sheet.append(["duration", "n"])
        for index in range(row_count):
            sheet.append([timedelta(hours=2 * index + 0.5), index or "#DIV/0!"])
    workbook["hidden"].sheet_state = "hidden"
    table = read_table(write_to_bytes(workbook.save))
    assert table.frame["duration"].tolist() == [2 * index + 0.5 for index in range(20)]
    assert "error cells" in [diagnostic.code for diagnostic in table.read_diagnostics]


def test_sheet_size_limit_applies_to_namespace_prefixed_cells():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = 1
    workbook.active["XFD1000000"] = 2
    archive = zipfile.ZipFile(io.BytesIO(write_to_bytes(workbook.save)))
    members = {name: archive.read(name) for name in archive.namelist()}
    sheet_xml = re.sub(rb"<(/?)(?=\w)", rb"<\1x:", members["xl/worksheets/sheet1.xml"])
    members["xl/worksheets/sheet1.xml"] = sheet_xml.replace(b"xmlns=", b"xmlns:x=")
    with pytest.raises(InputError, match="limit"):
        read_table(create_zip(members))


def test_parquet_preserves_datetime_index_and_converts_durations_to_hours():
    frame = pd.DataFrame(
        {"duration": pd.to_timedelta(np.arange(20, 40), "h")}, pd.date_range("2020", periods=20)
    )
    actual_frame = read_table(write_to_bytes(frame.to_parquet)).frame
    assert actual_frame["duration"].tolist() == list(range(20, 40))
    assert actual_frame.select_dtypes("datetime").iloc[:, 0].tolist() == frame.index.tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="Reads the peak memory usage from /proc.")
@pytest.mark.parametrize("archive_format", ["gzip", "zip"])
def test_oversized_archive_is_rejected_with_bounded_memory(archive_format, tmp_path):
    path = tmp_path / "large"
    block = b"1,2\n" * 2_500_000
    if archive_format == "gzip":
        path.write_bytes(gzip.compress(block) * 500)
    else:
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open("t.csv", "w") as member,
        ):
            member.writelines([block] * 51)
    script = (
        "import sys, knn_core\ntry: knn_core.read_table(sys.argv[1])\n"
        "except knn_core.InputError as error: print(error, open('/proc/self/status').read())"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert "the limit is 500,000,000" in output
    peak_kilobytes = int(re.search(r"VmHWM:\s*(\d+)", output)[1])
    assert peak_kilobytes < 400_000


def test_legacy_encoding_diagnostic_lists_alternative_decodings():
    data = ("town,n\n" + "Şişli,1\nOrdu,2\n" * 10).encode("cp1254")
    diagnostics = read_table(data).read_diagnostics
    (encoding_diagnostic,) = (
        diagnostic for diagnostic in diagnostics if diagnostic.code == "decoded sample"
    )
    assert "Şişli" in (
        *encoding_diagnostic.examples,
        *encoding_diagnostic.details["others"].values(),
    )


def test_csv_export_escapes_formulas_after_semicolons_and_tabs():
    text = to_csv(pd.DataFrame({"x": ["a;=1+1", "a;-5", "a\t@b"]}))
    assert text.split()[1:] == ["a;'=1+1", "a;-5", "a", "'@b"]
