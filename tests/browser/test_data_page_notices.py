"""Nothing on the Data page is replaced, ignored or lost without a message."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.browser.driver import run_dashboard


def write_homes(directory):
    rng = np.random.default_rng(0)
    homes = pd.DataFrame(
        {
            "kind": rng.choice(["flat", "house", "cottage"], 150),
            "area": rng.uniform(20, 200, 150).round(1),
            "rooms": rng.integers(1, 8, 150),
            "age": rng.uniform(0, 90, 150).round(1),
            "price": rng.normal(500, 80, 150).round(),
        }
    )
    homes.to_csv(directory / "homes.csv", index=False)
    homes.assign(price=None).to_csv(directory / "unsold.csv", index=False)
    later = homes.drop(columns="kind").assign(space=rng.uniform(size=150))
    later.to_csv(directory / "later.csv", index=False)


def test_filters_added_columns_and_uploads_are_never_silent(driver, tmp_path):
    write_homes(tmp_path)
    filter_input = driver.page.get_by_label("Filter", exact=True)
    driver.upload_file(tmp_path / "homes.csv")
    driver.click_text("Filter and add")
    driver.enter_text("Filter", 'kind != "huose"')
    driver.assert_text_visible("No row has 'huose'. Did you mean 'house'?")
    driver.enter_text("Filter", 'kind != "house"')
    driver.enter_text("Filter", "aera < 100")
    driver.assert_text_visible("Did you mean 'area'?")
    driver.click_button("Undo")
    expect(filter_input).to_have_value('kind != "huose"')
    assert "aera" not in driver.get_page_text()

    for formula in ("area / rooms", "area * 2"):
        driver.enter_text("Name", "space")
        driver.enter_text("Formula", formula)
        driver.click_text("Add")
    driver.assert_text_visible("There is a column 'space' already, added as area / rooms.")

    driver.upload_file(tmp_path / "unsold.csv")
    driver.assert_text_visible("unsold.csv was not loaded. Its column 'price' is empty")
    driver.assert_text_visible("homes.csv has 150 rows")

    driver.enter_text("Filter", "aera < 100")
    driver.upload_file(tmp_path / "later.csv")
    expect(filter_input).to_have_value('kind != "huose"')
    driver.assert_text_visible("replaces the file's column of that name")
    driver.open_page("Tune")
    driver.assert_text_visible("Your filter does not fit this table")

    driver.open_page("Data")
    driver.upload_file(tmp_path / "unsold.csv")
    driver.click_button("Open it without your choices")
    driver.assert_text_visible("unsold.csv has 150 rows")


def test_damaged_autosave_is_named_after_restart(create_driver, tmp_path, monkeypatch):
    monkeypatch.setenv("KNN_LAB_HOME", str(tmp_path))
    write_homes(tmp_path)
    with run_dashboard() as server:
        driver = create_driver(server.url)
        driver.upload_file(tmp_path / "homes.csv")
        context = driver.page.context
        driver.page.close()
    (entry_path,) = tmp_path.glob("autosave/*/*.json")
    entry_path.write_bytes(entry_path.read_bytes()[:200])
    with run_dashboard(port=server.port) as server:
        driver = create_driver(server.url, context)
        driver.assert_text_visible(f"Its entry for homes.csv, {entry_path.name}, is damaged.")
        driver.assert_text_visible("The autosave of 'homes.csv' is damaged")
    assert len(list(entry_path.parent.glob("*.table"))) == 1
