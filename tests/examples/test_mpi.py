"""examples/mpi, in environments that asv builds."""

import json

import pytest

pytestmark = pytest.mark.slow

UPDATE = "        u[1:-1] += 0.25 * (u[:-2] - 2 * u[1:-1] + u[2:])\n"
# A check left in by mistake: only the last rank makes it, and it takes many times the step.
CHECK = """\
        if self.right == MPI.PROC_NULL:
            assert all(np.isfinite(cell) for cell in u[::2])
"""


def test_a_slowdown_of_one_rank_is_flagged_and_nothing_else(planted, command, monkeypatch):
    planted("mpi", "heat/__init__.py", UPDATE, UPDATE + CHECK, quiet="energy")
    monkeypatch.setenv("PERFWATCH_HOST", "127.0.0.1")
    done = command("continuous", "main", "--threshold", "50", "--no-explain", "--format", "json")
    assert done.code == 1, done.out + done.err
    rows = {row["benchmark"]: row for row in json.loads(done.out)["rows"]}
    step, energy = rows.pop("rod.Rod.time_step"), rows.pop("rod.Rod.time_energy")
    assert not rows
    assert step["verdict"] == "regressed"
    assert (step["head_facts"]["ranks"], step["head_facts"]["slowest_rank"]) == (2, 1)
    assert energy["verdict"] in ("unchanged", "inconclusive")
