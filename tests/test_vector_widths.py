"""Choosing the CPU kernels' vector width. .ci/run runs the contract at both."""

from pathlib import Path


def test_each_forced_width_has_its_own_compiled_code(python, tmp_path):
    code = (
        "from gputraj.backends.cpu.workspace import longest_traced_in_lanes, bytes_needed\n"
        "print(longest_traced_in_lanes(100, 4), bytes_needed.stats.cache_path, sep='|')"
    )
    narrow, wide = (
        python(code, GPUTRAJ_VECTOR_BITS=bits, NUMBA_CACHE_DIR=str(tmp_path)).strip().split("|")
        for bits in ("256", "512")
    )
    assert int(narrow[0]) // 2 == int(wide[0])  # twice the lanes
    assert Path(narrow[1]).is_relative_to(tmp_path)
    assert narrow[1] != wide[1]
