"""examples/google-benchmark and examples/gt4py, which are measured by a command."""

import json
import os
import subprocess

import pytest

import perfwatch
from perfwatch.measure.engine.schedule import Schedule

pytestmark = pytest.mark.slow

SUM = "u[at - 1] + u[at + 1] + u[at - n] + u[at + n] - 4 * u[at];"
# A loop that the compiler must keep, and that takes many times the stencil.
DELAY = " for (volatile int k = 0; k < 100; k = k + 1) {}"
DIFFUSE = "        diffuse(moved, DIFFUSIVITY, q, SIZE, offset_provider={})\n"


def test_a_slower_stencil_is_flagged_and_nothing_else(planted, cli):
    header = ["c++", "-E", "-x", "c++", "-include", "benchmark/benchmark.h", os.devnull]
    if subprocess.run(header, capture_output=True).returncode:
        pytest.skip("Google Benchmark is missing: run `bash .ci/program-tools`")
    project = planted("google-benchmark", "stencil.cpp", SUM, SUM + DELAY)
    arguments = ("continuous", "main", "HEAD", "--threshold", "100", "--format", "json")
    done = cli(*arguments, cwd=project.path)
    assert done.returncode == 1, done.stdout + done.stderr
    rows = {(r["benchmark"], r["params"]["n"]): r for r in json.loads(done.stdout)["rows"]}
    flagged = {name for name, row in rows.items() if row["verdict"] == "regressed"}
    assert flagged == {("Laplacian", "64"), ("Laplacian", "512")}
    assert rows["Upwind", "512"]["head_facts"]["gb_per_s"] > 0


def test_gt4pys_timers_are_drawn_against_numpys(planted, kernel_tool, tmp_path, monkeypatch):
    python = kernel_tool("gt4py/bin/python")
    project = planted("gt4py", "model.py", DIFFUSE, DIFFUSE * 2)
    monkeypatch.setenv("PATH", f"{python.parent}{os.pathsep}{os.environ['PATH']}")
    # Each run of GT4Py takes seconds, and compiling a minute: so one round, and no compiler.
    monkeypatch.setattr(Schedule, "_wanted", lambda it, *_: [r for r in it.rows if not r.rounds])
    for name, value in (
        ("MODEL_BACKEND", "itir_python"),
        ("MODEL_SIZE", 5),
        ("GT4PY_BUILD_JOBS", 0),
    ):
        monkeypatch.setenv(name, str(value))
    peak = subprocess.check_output([python, "reference.py", "numpy.json"], text=True)

    comparison = perfwatch.continuous("main", html=tmp_path / "blueline.html")

    rows = {row.name: row for row in comparison.rows}
    calls = {name: (row.base_calls, row.head_calls, row.rounds) for name, row in rows.items()}
    assert calls == {"advection": (20, 20, 1), "diffusion": (20, 40, 1)}
    assert all(row.speedup for row in rows.values()) and comparison.totals[0].matched.rows == 2
    assert "numpy" in (tmp_path / "blueline.html").read_text()
    log = project.path / ".perfwatch/build/command-perfwatch/base/run.log"
    assert peak in log.read_text(), "both compute the same"
