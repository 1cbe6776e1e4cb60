"""Plain tables, as people and spreadsheets really save them."""

import files
import numpy as np
import pandas as pd
import pytest
from motions import walks

import gputraj as gt
from gputraj.io.feeds import LineFeed
from gputraj.io.formats import Hints, columns, sheets
from gputraj.io.ratings import read_ratings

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
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "a header that is a comment": "# " + CLEAN,
    "Excel's CSV": ("Reach at 30°, Müller\n" + CLEAN).encode("cp1252"),
    "Excel's Unicode text": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "a row of units": CLEAN.replace("\n", "\n,,-,s,-,-\n", 1),
    "a line break in a cell": TABLE.assign(remark='slow,\n"tired"').to_csv(index=False),
    "rows in reverse": TABLE.iloc[::-1].to_csv(index=False),
    "tracks interleaved": TABLE.sort_values(["time", "id"]).to_csv(index=False),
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
        ("oops,1.23456,2.34567\n" + files.rows(walks(1)[0]), "line 1, column 1"),
        ("x,y\n", "no columns of numbers"),
        ('x,y\n1,2\n3,"4\n5,6\n7,8\n', "line 3 opens a quotation mark"),
        ("x,x\n1,2\n3,4\n", "two columns named"),
        ("x,y\n1,2\n3,oops\n5,6\n7,8\n9,9\n", "line 3, column 2"),
        ("x,y\n1,2\n3,4,5\n6,7\n8,9\n", "2 titles, but"),
        ("x\ty\n1,234\t5,678\n2,345\t6,789\n", "decimals or thousands"),
        (files.rows(ARRAYS[0], leading=lambda k: [k]), "only counts"),
        ("frame,x\n1,2.5\n2,3.5\n1,4.5\n2,5.5\n", "comes twice"),
        (b"x,y\n\x81\x8d,1\n", "not text"),
        ("x y\n1 2.5 3.5\n2 4.5 5.5\n", "2 titles, but"),
    ],
    ids=range(13),
)
def test_what_is_ambiguous_is_named(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


@pytest.mark.parametrize(("encoding", "separator"), [("cp1252", ";"), ("utf-16", "\t"), ("utf-8", ",")])
def test_a_degree_sign_as_excel_saves_it(load, encoding, separator):
    table = pd.DataFrame({"knee (°)": ARRAYS[0][:, 0], "Hüfte (°)": ARRAYS[0][:, 1]})
    data = load(table.to_csv(index=False, sep=separator).encode(encoding))
    assert (data.channels, data.units) == (("knee", "Hüfte"), ("deg", "deg"))
    assert np.array_equal(data[0], ARRAYS[0])


@pytest.mark.parametrize(
    ("header", "signals"),
    [
        (",toe,toe,heel,heel\n,x,y,x,y", ["toe", "heel"]),
        ("time,toe,,heel,\n,x,y,x,y", ["toe", "heel"]),
        ("A caption,,,,\n,toe,,heel,\ntime,X,Y,X,Y\ns,mm,mm,mm,mm", ["toe", "heel"]),
        (",toe,toe,heel,heel\n,x,y,x,y\ntime,,,,", ["toe", "heel"]),
        ("scorer,net,net,net,net\nbodyparts,toe,toe,heel,heel\ncoords,x,y,x,y", ["toe", "heel"]),
        ("sensor,left,left,right,right\naxis,acc_x,acc_y,acc_x,acc_y", ["left_acc", "right_acc"]),
        (",a.c3d,a.c3d,a.c3d,a.c3d\n,Knee,Knee,Hip,Hip\n,L,L,L,L\n,O,O,O,O\nITEM,X,Y,X,Y", ["Knee", "Hip"]),
        ("'FRAME' 'RIB CAGE' 'HIP'\n 'N' 'X' 'Y' 'X' 'Y'", ["RIB CAGE", "HIP"]),
        ("Study,2024\ntime,toe_x,toe_y,heel_x,heel_y", ["toe", "heel"]),
        ("# t toe_x toe_y heel_x heel_y", ["toe", "heel"]),
    ],
)
def test_header_rows_are_joined_into_names(tmp_path, header, signals):
    values = walks(1, 4, 30, 30)[0]
    (tmp_path / "t.txt").write_text(header + "\n" + files.rows(values, "," if "," in header else " ", lambda k: [k]))
    recording = gt.read(tmp_path / "t.txt")
    assert recording.names == signals
    assert np.array_equal(np.hstack([recording[name] for name in signals]), values)


def test_spreadsheet_errors_are_gaps_and_other_text_is_named(tmp_path):
    path = tmp_path / "t.csv"
    table = pd.DataFrame(walks(1, 2, 80, 80)[0], columns=["knee", "hip"], dtype=object)
    table.loc[60:, "hip"] = "#DIV/0!"
    table.to_csv(path, index=False)
    assert np.flatnonzero(np.isnan(gt.read(path)["hip"])).tolist() == list(range(60, 80))
    table.loc[20:, "hip"] = "lost"
    table.set_axis(["x", "y"], axis=1).to_csv(path, index=False)
    with pytest.raises(ValueError, match="line 22, column 2 has 'lost'"):
        gt.read(path)


def test_too_many_columns_are_refused_with_their_number(load):
    with pytest.raises(ValueError, match="20,001 columns, over the limit of 20,000"):
        load(files.rows(np.ones((3, 20_001))))


def test_numbers_in_a_study_table_stay_numbers(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text(files.rows(ARRAYS[0]))
    (tmp_path / "study.csv").write_text(
        "Cohort 2\nfile,mass (kg),age\na.txt,6.05E+01,n/a\nb.txt,n/a,31\nc.txt,60.5,40\n"
    )
    meta = gt.load(tmp_path / "study.csv").meta
    np.testing.assert_array_equal(meta["mass (kg)"], [60.5, np.nan, 60.5])
    (tmp_path / "study.csv").write_text("file;load\n;N\na.txt;1.071,25\nb.txt;60,5\n")
    assert gt.load(tmp_path / "study.csv").meta["load"].tolist() == [1071.25, 60.5]
    assert meta["age"].isna().tolist() == [True, False, False] and meta["age"].sum() == 71


@pytest.mark.parametrize(
    ("first", "message"), [("skipped", "line 2, column 3 has 'skipped'"), ("", "row 1 of the data has no rating")]
)
@pytest.mark.parametrize("ids", ["abcd", "0123"])
def test_no_rating_is_lost_unnoticed(tmp_path, ids, first, message):
    data = gt.Trajectories(ARRAYS, meta=pd.DataFrame({"id": list(ids)}))
    pairs = [f"{a},{b}," for a in ids for b in ids]
    path = tmp_path / "ratings.csv"
    path.write_text("left,right,rating\n" + "0.5\n".join(pairs) + "0.5\n")
    assert len(read_ratings(path, [], data, data)) == 16
    path.write_text(path.read_text().replace("0.5", first, 1))
    with pytest.raises(ValueError, match=message):
        read_ratings(path, [], data, data)


@pytest.mark.parametrize("way", ["clean", "semicolons and decimal commas", "title rows", "a BOM and CRLF", "spaces"])
def test_a_stream_is_read_as_a_file_is(tmp_path, way):
    table = files.long_table(walks(1, 2, 200, 200)).round(4).drop(index=range(100, 130)).assign(confidence=0.9)
    table.loc[150:155, "confidence"] = 0.1
    text = {
        "clean": table.to_csv(index=False),
        "semicolons and decimal commas": table.to_csv(index=False, sep=";", decimal=","),
        "title rows": "Reaching, 2024\n\n" + table.to_csv(index=False),
        "a BOM and CRLF": "\ufeff" + table.to_csv(index=False, lineterminator="\r\n"),
        "spaces": table.to_string(index=False),
    }[way]
    (tmp_path / "t.csv").write_bytes(text.encode())
    feed = LineFeed(text.splitlines(keepends=True), Hints())
    while feed.advance(7):
        pass
    streamed = feed.since(0)
    assert (streamed.names, streamed.frames, streamed.rate) == (["position"], 200, 100)
    assert np.isnan(streamed["x"]).sum() == 30 + 6
    np.testing.assert_array_equal(streamed["position"], gt.read(tmp_path / "t.csv")["position"])


def test_empty_rows_of_a_stream_with_no_clock_are_gaps():
    values = walks(1, 2, 90, 90)[0]
    values[[3, 4, 60, 61, 62]] = np.nan
    feed = LineFeed(["x,y", *files.rows(values).splitlines()], Hints())
    assert feed.advance(100)
    np.testing.assert_array_equal(feed.since(0)["position"], values)


def test_a_stream_names_its_bad_line():
    lines = ["x,y", *(f"{k}.5,1" for k in range(60)), "3,oops", "4,5"]
    feed = LineFeed(lines, Hints())
    with pytest.raises(ValueError, match="line 62, column 2 has 'oops'"):
        feed.advance(100)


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
