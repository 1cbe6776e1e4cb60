"""What is particular to the CUDA path, as far as a machine with no GPU can show."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from motions import same_bits, walks

import gputraj as gt
from gputraj.backends import choice
from gputraj.backends.cuda import device
from gputraj.backends.cuda.plan import Card, Work, plan

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="NVRTC and AddressSanitizer are used on Linux")


@on_linux
@pytest.mark.parametrize("architecture", [75, 80, 90, 120])
def test_nvrtc_compiles_every_kernel(architecture):
    from machine_code import align_kernel, build

    sources = [
        align_kernel(3, True),
        align_kernel(3, False, 32, True),
        align_kernel(2, True, 256, True, "float64"),
        align_kernel(60, True, charged=True),
        align_kernel(12, True, charged=True, skipping=True),
        align_kernel(3, False, 256, charged=True, open_ends=True),
    ]
    others = [
        device.source(name, np.dtype(dtype), channels, carried=carried)
        for name in ("blend", "warp_members", "add_moments")
        for dtype, channels, carried in (("float32", 3, 0), ("float64", 7, 2))
    ]
    for source in [*sources, *others]:
        assert build(source, architecture).binary.startswith(b"\x7fELF")


@on_linux
@pytest.mark.parametrize(("traced", "most"), [(True, 16), (False, 11)])
def test_the_hot_loop_is_tight(traced, most):
    from machine_code import align_kernel, build, instructions_per_cell

    built = build(align_kernel(3, traced), 90)
    assert built.spilled == 0
    assert 6 < instructions_per_cell(built.binary, 3) <= most


@on_linux
def test_a_band_takes_one_float64_product_and_no_other_float64_arithmetic():
    from machine_code import align_kernel, build, disassembled

    listing = disassembled(build(align_kernel(3, False, banded=True), 90).binary)
    assert re.findall(r"\b(?:DMUL|DADD|DFMA|DSETP|MUFU\.\w*64)", listing) == ["DMUL"]


@on_linux
def test_the_kernels_pass_address_sanitizer():
    runtime = subprocess.run(
        ["g++", "-print-file-name=libasan.so"], capture_output=True, text=True, check=True
    ).stdout.strip()
    library = subprocess.run(
        ["g++", "-print-file-name=libstdc++.so"], capture_output=True, text=True, check=True
    ).stdout.strip()
    environment = {
        "HOST_CUDA_SANITIZE": "1",
        "LD_PRELOAD": f"{runtime} {library}",
        "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0",
    }
    kinds = "(edge and float32) or (long_pairs and lengths0) or sweeps or a_search or (channel_count and 150)"
    arguments = [
        sys.executable,
        "-m",
        "pytest",
        "-qsx",
        "-p",
        "no:cacheprovider",
        str(Path(__file__).with_name("test_contract.py")),
        "-k",
        f"host and ({kinds})",
    ]
    done = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert "9 passed" in done.stdout


@pytest.mark.parametrize(
    ("jobs", "length", "nodes", "team"),
    [(200_000, 400, 100, 1), (1_000_000, 48, 48, 1), (200, 400, 100, 32), (20, 20_000, 20_000, 256)],
)
def test_the_kernel_follows_the_shape(jobs, length, nodes, team):
    work = Work(jobs, length, nodes, channels=3, itemsize=4, traced=True, banded=False)
    assert plan(work, Card.estimated(processors=132), memory=2**33).variant.team == team


@pytest.mark.parametrize(("processors", "team"), [(1, 1), (132, 32)])
def test_batches_fit_a_small_card(card, processors, team):
    data = walks(300, 3, 100, 200)
    card.free, card.processors = 2**21, processors
    same_bits(*(gt.average(data, "sot", nodes=40, max_iter=1, backend=each) for each in ("cuda", "cpu")))
    assert card.launches.count(("align", team)) > 2


def test_elastic_batches_fit_a_small_card(card):
    data = gt.rowing_strokes(100)
    card.free = 2**22
    same_bits(*(gt.average(data, backend=each) for each in ("cuda", "cpu")))
    assert card.launches.count(("warp_members", 1)) > 6


def test_only_the_objective_leaves_the_card(card):
    fetched = []
    for iterations in (1, 1, 11):  # the first also tries the kernels
        card.fetched = 0
        gt.average(walks(40), "sot", nodes=30, starts=1, max_iter=iterations, tol=0, backend="cuda")
        fetched.append(card.fetched)
    assert 0 < fetched[2] - fetched[1] <= 10 * 1024


LOOPS = {
    "trimming": lambda data, count: gt.average(data, "sot", 4, starts=1, trim=0.2, max_iter=count, tol=0),
    "k-means": lambda data, count: gt.KMeans(2, nodes=4, init=data[:2], max_iter=count, tol=0).fit(data),
}


@pytest.mark.parametrize("loop", LOOPS)
def test_members_and_labels_stay_on_the_card(card, monkeypatch, loop):
    monkeypatch.setattr(choice, "LEAST_GPU_WORK", 0)
    data = walks(4000, 1, 3, 9)
    copied = []
    for iterations in (1, 1, 3):  # the first also tries the kernels
        card.fetched = card.sent = 0
        LOOPS[loop](data, iterations)
        copied.append(card.fetched + card.sent)
    assert 0 < (copied[2] - copied[1]) / 2 < 2 * len(data)


@pytest.mark.parametrize("method", ["elastic", "sot", "linear"])
def test_no_warp_or_path_leaves_the_card_for_a_variance(card, method):
    mean = gt.average(walks(5), method, nodes=30, backend="cpu")
    fetched = []
    for count in (5, 5, 100):  # the first also tries the kernels
        card.fetched = 0
        gt.variance(walks(count), mean, backend="cuda")
        fetched.append(card.fetched)
    assert 0 < fetched[2] < fetched[1] + 100


def test_auto_takes_the_gpu_only_for_enough_work(card, monkeypatch):
    assert gt.average(walks(5), max_iter=1).backend == "cpu"
    monkeypatch.setattr(choice, "LEAST_GPU_WORK", 1e3)
    assert gt.average(walks(5), max_iter=1).backend == "cuda"


def test_with_no_gpu_the_message_says_what_to_install(python):
    code = (
        "import sys; sys.modules['cupy'] = None\nimport gputraj as gt\ntry: gt.align([1], [2], "
        "backend='cuda')\nexcept ValueError as e: print(e)"
    )
    assert "cupy-cuda12x" in python(code)


def test_a_broken_cupy_leaves_the_cpu_working(card, monkeypatch):
    monkeypatch.setattr(choice, "LEAST_GPU_WORK", 1e3)
    monkeypatch.setattr("host_cuda.RawModule", None)
    assert gt.average(walks(5), max_iter=1).backend == "cpu"


def test_doctor_checks_the_gpu(cuda, command):
    said = command("doctor").out
    assert "the same bits as the CPU" in said and "22 scorers" in said and "cells/s" in said


def test_doctor_reaches_the_kernel_of_large_jobs_on_a_large_card(card, command, monkeypatch):
    card.processors = 132
    source = device.source
    monkeypatch.setattr(
        device,
        "source",
        lambda *kind, **more: source(*kind, **more).replace("? threadIdx.x : 0, rank", "? 0 : 0, rank"),
    )
    assert "team=1," in command("doctor", status=1).err
