"""A folder of results holds one whole run, whatever stops the next."""

import errno
import json
import os
import shutil
from contextlib import nullcontext
from itertools import count
from pathlib import Path

import files
import pytest
from motions import families

from gputraj.commands.html import folder as folders
from gputraj.commands.html.folder import Folder
from gputraj.io.durable import drafting, replacing
from gputraj.support.compiled import jit

OLD = {"mean.csv": "old", "variance.csv": "old", "gone.csv": "old"}
NEW = {"mean.csv": "new", "variance.csv": "new", "added.csv": "new"}


def run(path, tables):
    folder = Folder(path, overwrite=True)
    with folder.writing():
        for name, text in tables.items():
            (folder.draft / name).write_text(text)
        summary = {"versions": {"gputraj": "0"}, "command": "test", "files": [*tables, "summary.json"]}
        (folder.draft / "summary.json").write_text(json.dumps(summary))


def tables_in(path):
    return {file.name: file.read_text() for file in path.glob("*.csv")}


@pytest.fixture
def results(tmp_path):
    run(tmp_path / "work" / "r", OLD)
    (tmp_path / "work" / "r" / "notes.txt").write_text("mine")
    return tmp_path / "work" / "r"


@pytest.fixture
def no_exchange(monkeypatch):
    """As on Windows and macOS."""

    def refuse(*_):
        raise OSError

    monkeypatch.setattr(folders, "exchange", refuse)


def states_during_a_run(results, monkeypatch):
    """Copies of all that a kill would leave on the disk, before and after each rename."""
    states = []
    numbers = count()

    def watched(step):
        def call(*arguments):
            states.append(shutil.copytree(results.parent, results.parents[1] / str(next(numbers))) / "r")
            step(*arguments)
            states.append(shutil.copytree(results.parent, results.parents[1] / str(next(numbers))) / "r")

        return call

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", watched(os.replace))
        patch.setattr(folders, "exchange", watched(folders.exchange))
        run(results, NEW)
    assert tables_in(results) == NEW
    return states


def test_a_kill_leaves_the_old_run_or_the_new(results, monkeypatch):
    states = states_during_a_run(results, monkeypatch)
    if len(states) > 2:
        pytest.skip("this file system cannot exchange two folders")
    assert [tables_in(state) for state in states] == [OLD, NEW]
    assert all((state / "notes.txt").read_text() == "mine" for state in states)


def test_a_kill_between_renames_mixes_nothing_and_is_mended(results, monkeypatch, no_exchange):
    states = states_during_a_run(results, monkeypatch)
    assert len(states) > 10
    for state in states:
        assert len(set(tables_in(state).values())) <= 1
        assert not (state / "summary.json").exists() or tables_in(state) in (OLD, NEW)
        Folder(state, overwrite=True)
        assert tables_in(state) in (OLD, NEW) and (state / "notes.txt").exists()
        assert not list(state.parent.rglob("*.draft"))


@pytest.mark.parametrize("held", OLD)
def test_a_file_that_is_open_on_windows_keeps_the_old_run(results, monkeypatch, no_exchange, held):
    replace = os.replace

    def as_on_windows(source, target):
        if results / held in (source, target):
            raise PermissionError(errno.EACCES, "in use")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    with pytest.raises(PermissionError, match=f"{held}.*close it"):
        run(results, NEW)
    assert tables_in(results) == OLD and (results / "summary.json").exists()


@pytest.mark.parametrize("inside", [False, True])
def test_own_folders_and_the_working_folder_survive(results, monkeypatch, inside):
    if inside:
        monkeypatch.chdir(results)
    else:
        (results / "figures").mkdir()
    before = results.stat()
    run(results, NEW)
    assert tables_in(results) == NEW and os.path.samestat(before, results.stat())
    assert (results / "figures").is_dir() != inside


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_run_that_finishes_second_replaces_the_first_only_if_asked(tmp_path, overwrite):
    run(tmp_path / "ready", NEW)
    folder = Folder(tmp_path / "r", overwrite)
    with nullcontext() if overwrite else pytest.raises(FileExistsError), folder.writing():
        shutil.copytree(tmp_path / "ready", folder.draft, dirs_exist_ok=True)
        run(tmp_path / "r", OLD)
    assert tables_in(tmp_path / "r") == (NEW if overwrite else OLD) and not list(tmp_path.rglob("*.draft"))


def test_only_abandoned_drafts_are_cleared(tmp_path):
    (tmp_path / ".a.npz.0123abcd.draft").mkdir()
    (tmp_path / ".a.npz.4567abcd.draft").write_text("half")
    (tmp_path / ".a.npz.mine.draft").write_text("mine")
    with drafting(tmp_path / "a.npz") as live:
        with replacing(tmp_path / "a.npz") as file:
            file.write(b"whole")
        assert {path.name for path in tmp_path.iterdir()} == {"a.npz", ".a.npz.mine.draft", live.name}


@pytest.mark.parametrize("named", ["r/values.csv", "r/val*.csv", "study.csv"])
def test_an_input_is_never_deleted(command, named):
    run(Path("r"), {"values.csv": files.long_table(families(2)[0]).to_csv(index=False)})
    Path("study.csv").write_text("file,subject\nr/values.csv,1\n")
    assert "is an input" in command("average", named, "-o", "r", "--overwrite", status=1).err
    assert Path("r/values.csv").exists()


def _double(value):
    return 2 * value


def test_a_full_or_damaged_cache_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "CACHE_FOLDER", tmp_path)
    monkeypatch.setattr(jit._OptionalCache, "warned", False)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="No space") as caught:
        patch.setattr(os, "replace", full)
        assert jit.jit(_double)(2) == 4
    assert str(tmp_path) in str(caught[0].message)
    assert jit.jit(_double)(3) == 6
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:20])
    assert jit.jit(_double)(4) == 8
    cached = jit.jit(_double)
    assert cached(5) == 10 and cached.stats.cache_hits
