import os
import subprocess
import sys
from pathlib import Path

import host_cuda
import matplotlib
import pytest
from hypothesis import settings

from gputraj.backends.cuda import device

matplotlib.use("agg")
settings.register_profile("quick", deadline=None, derandomize=True, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(params=["cpu", "host", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    """Each aligner in turn: the CPU's, the CUDA source run on the host, and a real device."""
    yield from _backend(request.param)


@pytest.fixture(params=["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def cuda(request):
    yield from _backend(request.param)


@pytest.fixture(params=["elastic", "sot"])
def method(request):
    """The two kinds of alignment, each with its own kernels."""
    return request.param


def _backend(kind):
    if kind == "host":
        with host_cuda.installed():
            yield "cuda"
        return
    if kind == "gpu" and (reason := device.missing()):
        pytest.skip(reason)
    yield "cuda" if kind == "gpu" else "cpu"


@pytest.fixture
def card():
    with host_cuda.installed() as card:
        yield card


@pytest.fixture(scope="session")
def recordings():
    """Real recordings, which may not be redistributed."""
    folder = Path(os.environ.get("GPUTRAJ_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set GPUTRAJ_DATA to the folder of real recordings")
    return folder


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes, on loopback only."""
    from local_cluster import loopback_cluster

    with loopback_cluster(2) as started:
        yield started


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a gputraj command in an empty folder; gives its output and its errors."""
    from gputraj.commands.main import run

    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        found = run(list(map(str, arguments)))
        output = capsys.readouterr()
        assert found == status, output.err
        return output

    return call


@pytest.fixture
def python():
    """Runs code in a fresh interpreter; gives what it printed."""

    def call(code, **environment):
        done = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return call
