"""Excel workbooks, as users save them, give what the same table gives as CSV."""

import datetime
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from files import trc, vicon

import gputraj as gt

TITLES = ["trial", "time (ms)", "hand_x (mm)", "hand_y (mm)", "hand_score"]
ROWS = [[trial, 20 * k, k / 8 + trial, k * k / 16, 0.25 if k == 5 else 0.75] for trial in (1, 2) for k in range(12)]
TABLE = [TITLES, *ROWS]


def save(path, change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    book.save(path)
    return path


def rewritten(path, change):
    with zipfile.ZipFile(path) as bundle:
        parts = {name: bundle.read(name) for name in bundle.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, content in parts.items():
            bundle.writestr(name, change(content) if "sheet1" in name else content)
    return path


def with_column(place, cell):
    return [TITLES, *([*row[:place], cell(row[place]), *row[place + 1 :]] for row in ROWS)]


def hide_second(book):
    book.worksheets[1].sheet_state = "hidden"


def merge_trials(book):
    book.active.merge_cells("A2:A13")
    book.active.merge_cells("A14:A25")


def format_a_far_cell(book):
    book.active["Z1048576"].number_format = "0.0"


def after_midnight(milliseconds):
    return datetime.datetime(2024, 3, 1) + datetime.timedelta(milliseconds=milliseconds)


SAVED = {
    "clean": {"data": TABLE},
    "a title and empty rows": {"data": [["Reaches, 2024"], [], TITLES, [], *ROWS[:12], [], [" "], *ROWS[12:], [" "]]},
    "away from the corner": {"data": [[], [], *([None, None, *row] for row in TABLE)]},
    "a title in the corner": {"data": [["Reaches"], [], *([None, *row] for row in TABLE)]},
    "notes and an empty sheet": {"notes": [["Age", 31], ["Hand", "left"]], "empty": [], "data": TABLE},
    "a hidden sheet": {"data": TABLE, "old": TABLE[:15], "change": hide_second},
    "numbers as text": {"data": [[f" {cell}" for cell in row] for row in TABLE]},
    "some numbers as text": {"data": with_column(3, lambda y: str(y) if y > 2 else y)},
    "decimal commas as text": {"data": with_column(3, lambda y: str(y).replace(".", ",") if y > 2 else y)},
    "a row of units too": {"data": [TITLES, [None, "ms", "mm", "mm"], *ROWS]},
    "dates": {"data": with_column(1, after_midnight)},
    "times of day": {"data": with_column(1, lambda ms: after_midnight(ms).time())},
    "durations": {"data": with_column(1, lambda ms: datetime.timedelta(milliseconds=ms))},
    "merged ids": {"data": TABLE, "change": merge_trials},
    "a repeated header": {"data": [*TABLE[:13], TITLES, *TABLE[13:]]},
    "text in one column": {"data": [[",".join(map(str, row))] for row in TABLE]},
    "a far cell with only a format": {"data": TABLE, "change": format_a_far_cell},
}


def assert_as_csv(recording, folder):
    pd.DataFrame(ROWS, columns=TITLES).to_csv(folder / "clean.csv", index=False)
    clean = gt.read(folder / "clean.csv")
    assert (recording.roles, recording.unit, recording.lengths.tolist()) == (clean.roles, "mm", [12, 12])
    assert recording.rate == pytest.approx(50, rel=1e-4)
    np.testing.assert_array_equal(recording["hand"], clean["hand"])
    pd.testing.assert_frame_equal(recording.meta, clean.meta)


@pytest.mark.parametrize("way", SAVED)
def test_it_gives_what_the_csv_gives(tmp_path, way):
    assert_as_csv(gt.read(save(tmp_path / "t.xlsx", **SAVED[way])), tmp_path)


def test_formulas_give_their_results_or_a_message(tmp_path):
    path = save(tmp_path / "t.xlsx", data=with_column(4, lambda score: f"={score}"))
    with pytest.raises(ValueError, match="cell E2, have never been calculated"):
        gt.read(path)
    result = rb"<f>\1</f><v>\1</v>"
    rewritten(path, lambda xml: re.sub(rb"<f>([\d.]+)</f><v ?/?>(</v>)?", result, xml))
    assert_as_csv(gt.read(path), tmp_path)


def test_errors_are_gaps(tmp_path):
    recording = gt.read(save(tmp_path / "t.xlsx", data=[["x", "y"], [1, 2], ["#DIV/0!", "#N/A"], [3, "n/a"], [4, 5]]))
    np.testing.assert_array_equal(recording["position"], [[1, 2], [np.nan, np.nan], [3, np.nan], [4, 5]])


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ({"raw": TABLE, "filtered": TABLE}, r"2 sheets \(raw, filtered\); name one \(--sheet\)"),
        ({"data": with_column(3, lambda y: "lost" if y == 4 else y)}, "row 10, column 4 has 'lost'"),
        ({"data": with_column(3, lambda y: "1,234")}, "decimals or thousands"),
        ({"data": [*TABLE, ["Mean", 1, 2, 3, 4]]}, "sums up the others"),
        ({"data": with_column(3, lambda y: f"{y} mm")}, "row 2, column 4 has '0.0 mm'"),
        ({"data": []}, "it is empty"),
        ({"data": TABLE, "change": lambda book: book.active.cell(10**6, 16000, 1)}, "row 1,000,000, so delete"),
    ],
)
def test_faults_are_named(tmp_path, sheets, cause):
    with pytest.raises(ValueError, match=cause):
        gt.read(save(tmp_path / "t.xlsx", **sheets))


def test_damaged_and_swollen_files_are_refused(tmp_path):
    path = save(tmp_path / "t.xlsx", data=TABLE)
    (tmp_path / "cut.xlsx").write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ValueError, match="damaged"):
        gt.read(tmp_path / "cut.xlsx")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gputraj.io.formats._ALWAYS_ALLOWED", 1e5)
        with pytest.raises(ValueError, match="would expand"):
            gt.read(rewritten(path, lambda xml: xml + b" " * 10**7))


def test_sheets_by_name_and_pattern(tmp_path):
    first = [["x", "y"], [0.5, 1], [2, 3]]
    path = save(tmp_path / "t.xlsx", walk1=first, walk2=[*first, [4, 5]], run=TABLE)
    assert_as_csv(gt.read(path, sheet="Run"), tmp_path)
    walks = gt.load(path, sheet="walk*")
    assert (walks.lengths.tolist(), walks.meta["sheet"].tolist()) == ([2, 3], ["walk1", "walk2"])
    with pytest.raises(ValueError, match="different columns"):
        gt.read(path, sheet="*")
    with pytest.raises(ValueError, match="no effect"):
        gt.load(tmp_path / "clean.csv", sheet="run")


def test_an_export_that_was_saved_as_a_workbook(tmp_path):
    text = vicon(np.arange(1.0, 61).reshape(10, 6))
    (tmp_path / "t.csv").write_text(text)
    recording = gt.read(save(tmp_path / "t.xlsx", data=[line.split(",") for line in text.splitlines()]))
    clean = gt.read(tmp_path / "t.csv")
    assert (recording.names, recording.rate, recording.unit) == (clean.names, clean.rate, clean.unit)
    np.testing.assert_array_equal(recording[clean.names[1]], clean[clean.names[1]])


def test_a_study_table(tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", np.ones((5, 2)))
    rows = [
        ["Our study"],
        ["Subject", "File", "mass (kg)", "visit", "score"],
        ["007", "a.npy", 60.5, datetime.date(2024, 3, 1), "#DIV/0!"],
        [None, "b.npy", "61", datetime.date(2024, 4, 2), 3],
    ]
    path = save(tmp_path / "s.xlsx", lambda book: book["files"].merge_cells("A3:A4"), notes=[["hello"]], files=rows)
    meta = gt.load(path).meta[["subject", "mass (kg)", "visit"]]
    assert meta.to_numpy().tolist() == [["007", 60.5, "2024-03-01"], ["007", 61, "2024-04-02"]]


def test_beside_motion_capture_only_a_study_table_counts(tmp_path):
    (tmp_path / "walk.trc").write_text(trc(np.arange(1.0, 31).reshape(10, 3), ["toe"]))
    save(tmp_path / "a results.xlsx", data=TABLE)
    save(tmp_path / "study.xlsx", data=[["file", "age"], ["walk.trc", 31]])
    assert gt.load(tmp_path).meta["age"].tolist() == [31]


def test_a_folder_gives_no_table_twice(tmp_path):
    pd.DataFrame({"x": [0.5, 2], "y": [1, 3]}).to_csv(tmp_path / "a.csv", index=False)
    for name in ("a", "b", "~$b"):
        save(tmp_path / f"{name}.xlsx", data=[["x", "y"], [0.5, 1], [2, 3]])
    assert gt.load(tmp_path).meta["file"].tolist() == [str(tmp_path / "a.csv"), str(tmp_path / "b.xlsx")]
