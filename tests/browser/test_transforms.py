"""Reader options, row filters and derived columns on the Data page."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd

from knn_core import Analysis
from knn_core.render.messages.summaries import summarize_sweep


def test_filter_and_derived_column_apply_in_dashboard_cli_and_script(
    server, create_driver, shared_data_directory, tmp_path
):
    path = shared_data_directory / "dc_airbnb.csv"
    where = 'room_type == "Entire home/apt" and price < 1000'
    expected = Analysis(
        path, target="price", where=where, add={"beds per guest": "beds / accommodates"}
    )
    raw_frame = pd.read_csv(path)
    prices = raw_frame["price"].str.replace(r"[$,]", "", regex=True).astype(float)
    filter_mask = (raw_frame["room_type"] == "Entire home/apt") & (prices < 1000)

    driver = create_driver(server.url)
    driver.upload_file(path)
    driver.select_option("Target", "price")
    driver.click_text("Filter and add")
    driver.select_option("Rows whose", "room_type")
    driver.select_option("Value", "Entire home/apt", "stMultiSelect")
    driver.click_button("Keep these")
    driver.select_option("Rows whose", "price")
    driver.select_option("Test", "is under")
    driver.enter_text("Value", "1000")
    driver.click_button("Keep these")
    driver.assert_text_visible(f"Kept {filter_mask.sum():,} of 3,723 rows")
    driver.enter_text("Name", "beds per guest")
    driver.enter_text("Formula", "bed / accommodates")
    driver.click_text("Add")
    driver.assert_text_visible("Did you mean 'beds'?")
    driver.enter_text("Formula", "beds / accommodates")
    driver.click_text("Add")
    driver.run_sweep()
    assert driver.get_summary_text() == summarize_sweep(expected.sweep())
    driver.assert_text_visible("applies only to rows where room_type")

    driver.open_page("Predict")
    driver.enter_text("accommodates", "8")
    driver.enter_text("beds", "2")
    driver.assert_text_visible("beds per guest is 0.25")
    assert driver.get_metric_text("Prediction").startswith("$")

    driver.open_page("Export")
    (tmp_path / "homes.knnlab").write_bytes(driver.download_file("Download the project"))
    (tmp_path / "script.py").write_bytes(driver.download_file("Download the script"))

    def run_python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True)

    cli_output = run_python("-m", "knn_core.cli", "predict", "homes.knnlab", path)
    predictions = pd.read_csv(io.StringIO(cli_output))
    assert predictions["outside_filter"].tolist() == (~filter_mask).tolist()
    np.testing.assert_allclose(
        predictions["prediction"], expected.predict_file(path)[0]["prediction"]
    )
    assert f"Test RMSE: {expected.evaluate().score:.2f}" in run_python("script.py", path)


def test_encoding_outliers_and_dropped_rows_can_be_corrected(server, create_driver, tmp_path):
    towns = ["Şişli", "Ordu"] * 20
    sizes = [index % 7 + 0.5 for index in range(40)]
    prices = [*range(100, 138), 999_999, 999_999]
    lines = ["town,size,price\n"]
    lines += [
        f"{town},{size},{price}\n" for town, size, price in zip(towns, sizes, prices, strict=True)
    ]
    lines.append(f"Total,{sum(sizes)},{sum(prices)}\n")
    (tmp_path / "towns.csv").write_bytes("".join(lines).encode("cp1254"))
    (tmp_path / "one_column.csv").write_text("x\n" + "1\n2\n3\n" * 9)

    driver = create_driver(server.url)
    driver.upload_file(tmp_path / "towns.csv")
    driver.click_button("No: Şişli")
    driver.click_button("Leave out these 2 rows")
    driver.assert_text_visible("Kept 38 of 40 rows")
    driver.click_text("How it was read")
    driver.assert_text_visible("cp1254")
    driver.click_text("Dropped rows")
    driver.click_button("Restore")
    driver.assert_text_visible("towns.csv has 41 rows")
    driver.upload_file(tmp_path / "one_column.csv")
    driver.assert_text_visible("only one column")
    driver.assert_text_visible("Kept 39 of 41 rows")
