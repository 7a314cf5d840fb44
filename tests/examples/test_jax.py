"""examples/jax, in environments that asv builds."""

import json

import pytest

from perfwatch.measure.engine.suite import Runner

pytestmark = pytest.mark.slow

UNPACK = "def step(state: State) -> State:\n    now, before = state\n"
# A filter through Fourier space, which takes many times the step.
FILTER = """\
    for _ in range(8):
        now = jnp.fft.ifft2(jnp.fft.fft2(now).at[0, 0].set(0)).real
"""


def test_a_slower_step_is_flagged_and_nothing_else(planted, command, checkout, monkeypatch):
    project = planted("jax", "waves/__init__.py", UNPACK, UNPACK + FILTER, quiet="energy")
    monkeypatch.setenv("PERFWATCH_SOURCE", str(checkout))
    # Each import of JAX takes seconds. test_processes.py has the rounds with empty caches.
    monkeypatch.setattr(Runner, "may_be_tuned", False)
    done = command("continuous", "main", "--threshold", "50", "--no-explain", "--format", "json")
    assert done.code == 1, done.out + done.err
    rows = {row["benchmark"]: row for row in json.loads(done.out)["rows"]}
    step, energy = rows.pop("grid.Step.time_step"), rows.pop("grid.Energy.time_energy")
    assert not rows
    assert (step["verdict"], step["head_facts"]["timer"]) == ("regressed", "host clock")
    assert energy["verdict"] in ("unchanged", "inconclusive")
    compiled = list(project.path.rglob("jit_step-*-cache"))
    assert len({file.parent for file in compiled}) == len(compiled) == 2, "a cache for each side"
