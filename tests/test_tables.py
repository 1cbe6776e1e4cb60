"""Plain tables, as people and spreadsheets really save them."""

import files
import numpy as np
import pandas as pd
import pytest
from motions import walks

import gputraj as gt
from gputraj.io.formats import columns, sheets

ARRAYS = [each.round(4) for each in walks(4, 2, 12, 20)]
TABLE = files.long_table(ARRAYS, label=["up", "down", "up", "down"], age=[20.5, 30, 40, 50])
CLEAN = TABLE.to_csv(index=False)
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "spaces": TABLE.to_string(index=False),
    "a BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title rows": "Reaching study, 2024\nexported by hand,,,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,,\n\n", 9),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "upper case": TABLE.rename(columns=str.upper).to_csv(index=False),
    "rows out of order": TABLE.sample(frac=1, random_state=0).to_csv(index=False),
    "columns out of order": TABLE.iloc[:, ::-1].to_csv(index=False),
    "an index": TABLE.to_csv(),
    "all quoted": TABLE.to_csv(index=False, quoting=1),
    "spaces after commas": CLEAN.replace(",", ", "),
    "metadata only on first rows": TABLE.assign(
        **{n: TABLE[n].where(TABLE["time"] == 0) for n in ("age", "label")}
    ).to_csv(index=False),
    "no last newline": CLEAN.strip(),
}


@pytest.fixture
def load(tmp_path):
    def call(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return gt.load(tmp_path / "t.csv", **options)

    return call


def assert_clean(data):
    assert data.channels == ("x", "y") and all(map(np.array_equal, data, ARRAYS)) and len(data) == 4
    assert data.meta["label"].tolist() == ["up", "down"] * 2 and (data.meta["rate"] == 100).all()


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_result(load, way):
    assert_clean(load(SAVED[way]))


@pytest.mark.parametrize("way", SAVED)
def test_large_files_give_it_too(load, way, monkeypatch):
    monkeypatch.setattr(sheets, "_STRETCH", 400)
    monkeypatch.setattr(columns, "LONG_FILE", 500)
    assert_clean(load(SAVED[way]))


@pytest.mark.parametrize("rows", [1000, 50_000])
def test_a_gap_is_never_closed(load, rows):
    table = pd.DataFrame(walks(1, 3, rows, rows)[0], columns=list("xyz"))
    table[100:150] = np.nan
    for filler, message in (("NaN", "missing for 50 frames"), ("", "50 empty rows")):
        with pytest.raises(ValueError, match=message):
            load(table.to_csv(index=False, na_rep=filler))


def test_rare_decimal_commas_and_ids_like_comments(load):
    assert load("x;y\n" + "1;2\n" * 13 + "0,125;1,250\n" + "3;4\n" * 2000)[0][13].tolist() == [0.125, 1.25]
    assert len(load("id,x,y\na,1,2\na,3,4\n#3,5,6\n#3,7,8\n# the end, at last\n")) == 2


def test_a_subject_is_one_subject_however_each_file_types_it(tmp_path):
    for name, subjects in (("a", [1, 2]), ("b", [1, "A3"])):
        files.long_table(ARRAYS[:2], subject=subjects).to_csv(tmp_path / f"{name}.csv", index=False)
        gt.ingest(tmp_path / f"{name}.csv", tmp_path / "a.zarr", append=True)
    for data in (gt.load(tmp_path), gt.open_archive(tmp_path / "a.zarr")):
        assert data.meta["subject"].tolist() == ["1", "2", "1", "A3"] and len(data.select(subject=1)) == 2
    with pytest.raises(ValueError, match="no trajectory has subject 9"):
        data.select(subject=9)


def test_parquet(tmp_path):
    TABLE.to_parquet(tmp_path / "t.parquet")
    assert_clean(gt.load(tmp_path / "t.parquet"))


@pytest.mark.parametrize("separator", [" ", ",", "\t", ";"])
def test_columns_with_no_header(load, separator):
    assert np.array_equal(load(files.rows(ARRAYS[0], separator))[0], ARRAYS[0])


def test_units_in_titles_are_converted(load):
    data = load("Time (ms),x (mm),y [mm]\n" + files.rows(ARRAYS[0], leading=lambda k: [5 * k]))
    assert (data.unit, data.meta["rate"][0]) == ("m", 200)
    np.testing.assert_allclose(data[0], ARRAYS[0] / 1000)


def test_ids_stay_text(load):
    assert (
        load(TABLE.assign(id=TABLE["id"].map(["007", "7", "NA", "1e3"].__getitem__)).to_csv(index=False))
        .meta["id"]
        .nunique()
        == 4
    )


def test_unusual_columns_can_be_named(load):
    assert_clean(load(CLEAN.replace("id", "nr.", 1).replace("time", "zeit"), id="nr.", time="zeit"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (CLEAN + "Total,,3,4,5,6\n", "sums up"),
        ("#DIV/0!,1.23456,2.34567\n" + files.rows(walks(1)[0]), "line 1, column 1"),
        ("x,y\n", "no columns of numbers"),
        ("x,x\n1,2\n3,4\n", "two columns named"),
        ("x,y\n1,2\n3,oops\n5,6\n7,8\n9,9\n", "line 3, column 2"),
        ("x,y\n1,2\n3,4,5\n6,7\n8,9\n", "2 titles, but"),
        ("x\ty\n1,234\t5,678\n2,345\t6,789\n", "decimals or thousands"),
        (files.rows(ARRAYS[0], leading=lambda k: [k]), "only counts"),
        ("frame,x\n1,2.5\n2,3.5\n1,4.5\n2,5.5\n", "comes twice"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("x y\n1 2.5 3.5\n2 4.5 5.5\n", "2 titles, but"),
    ],
    ids=range(12),
)
def test_what_is_ambiguous_is_named(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


def test_a_study_table_and_a_pattern_give_metadata(tmp_path):
    for k, subject in enumerate(["ann", "bob"]):
        (tmp_path / subject).mkdir()
        (tmp_path / subject / f"run_{k + 9}.txt").write_text(files.rows(ARRAYS[k]))
    pd.DataFrame({"File": ["bob/run_10.txt", "ann\\run_9.txt"], "mass": [80.5, 60]}).to_csv(
        tmp_path / "study.csv", sep=";", decimal=",", index=False
    )
    data = gt.load(tmp_path / "study.csv", pattern="{subject}/run_{speed}")
    assert data.meta[["subject", "speed", "mass"]].to_numpy().tolist() == [["bob", 10, 80.5], ["ann", 9, 60]]
    assert np.array_equal(data[0], ARRAYS[1])
    assert len(gt.load(tmp_path)) == len(gt.load(str(tmp_path / "*" / "*.txt"))) == 2
