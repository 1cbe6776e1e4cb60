"""The manual's Python and sh examples run as they stand, page after page, and so do the docstrings'."""

import doctest
import inspect
import re
import shlex
from itertools import product
from pathlib import Path

import files
import gait_lab
import numpy as np
import pandas as pd
import pytest
from motions import families, gait

import gputraj as gt

DOCTEST_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"), key=lambda page: page.name != "gait.md")]


def _write_the_files_that_the_pages_name():
    random = np.random.default_rng(0)
    Path("trials").mkdir()
    for subject, (name, speed) in product(("S01", "S02", "S03"), {"slow": 1.0, "fast": 1.6}.items()):
        motion = {marker: random.normal(values * [speed, 1, 1], 0.002) for marker, values in gait(speed=1.2).items()}
        files.write_c3d(f"trials/{subject}_{name}.c3d", motion, events=files.strikes())
    files.write_c3d("patient.c3d", gait(speed=1.2), events=files.strikes())
    Path("lab").mkdir()
    for number, turn in enumerate((0, 180)):
        gait_lab.write_walk(f"lab/walk{number}.c3d", turn=turn)
    Path("events.csv").write_text("file,side,event,time\nwalk0,Right,Foot Strike,0.5\nwalk0,Right,Foot Strike,1.5\n")
    shapes = families()[0]
    files.long_table(shapes).to_csv("gestures.csv", index=False)
    files.long_table(shapes[:3]).to_csv("templates.csv", index=False)
    pairs = [(a, b, int(a % 3 == b % 3)) for a in range(12) for b in range(a)]
    pd.DataFrame(pairs, columns=["a", "b", "rating"]).to_csv("ratings.csv", index=False)


def test_the_manuals_examples_run(command):
    _write_the_files_that_the_pages_name()
    for page in PAGES:
        names = {}
        for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text("utf-8")):
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
            elif language == "sh":
                for line in code.replace("\\\n", " ").splitlines():
                    command(*shlex.split(line)[1:])
            elif language == "toml":
                Path("grid.toml").write_text(code)
                command("sweep", "study.zarr", "-o", "grid", "--config", "grid.toml", "--max-iter", "1")
                assert len(pd.read_csv("grid/sweep.csv")) == 48
    assert gt.open_archive("study.zarr").meta.groupby(["subject", "speed", "side"]).ngroups == 12


@pytest.mark.parametrize("name", gt.__all__)
def test_each_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    found = doctest.DocTestFinder().find(getattr(gt, name), name, globs={"gt": gt, "np": np})
    docstrings = [each for each in found if each.examples]
    assert name in [each.name for each in docstrings], f"gt.{name} has no example"
    for docstring in docstrings:  # a class's methods may have their own
        folder = tmp_path / docstring.name
        folder.mkdir()
        monkeypatch.chdir(folder)
        failures = []
        doctest.DocTestRunner(verbose=False, optionflags=DOCTEST_FLAGS).run(docstring, out=failures.append)
        assert not failures, "".join(failures)


def _our_calls(name):
    """The function of this name, or the class's constructor and public methods, but for those of libraries."""
    public = getattr(gt, name)
    if not inspect.isclass(public):
        return {name: public}
    return {
        f"{name}.{member}": method
        for member, method in inspect.getmembers(public, inspect.isroutine)
        if member == "__init__" or not member.startswith("_")
        if (getattr(method, "__module__", None) or "").startswith("gputraj")
    }


@pytest.mark.parametrize("name", gt.__all__)
def test_no_public_call_hides_its_options(name):
    hidden = [
        f"{title}({parameter})"
        for title, call in _our_calls(name).items()
        for parameter in inspect.signature(call).parameters.values()
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        # Matplotlib's styles and the user's own metadata columns cannot be listed.
        if parameter.name != "style" and title != "Trajectories.select"
    ]
    assert not hidden


def _anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_pages_and_headings_that_exist():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in _anchors_of(target), f"{page.name}: {name}#{anchor}"


def test_the_source_names_only_pages_that_exist():
    for source in [*ROOT.glob("gputraj/**/*.py"), *ROOT.glob("scripts/*.py")]:
        for name in re.findall(r"docs/\w+\.md", source.read_text("utf-8")):
            assert (ROOT / name).exists(), f"{source.name}: {name}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_every_scorer_is_described():
    descriptions = gt.scorers.__doc__.split("An ignored change")[0]
    assert [name for name in gt.scorers().index if f"`{name}`" not in descriptions] == []
