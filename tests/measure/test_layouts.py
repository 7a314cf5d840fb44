"""What both sides of a round share, and what the next round draws anew."""

import os
import shlex
import subprocess
import sys
from collections import Counter

import pytest

from perfwatch.measure.engine.suite import Runner
from perfwatch.measure.workers import addresses, threads
from perfwatch.measure.workers.variables import DRAW, STARTUP


@pytest.fixture
def _may_draw():
    with addresses.drawn({DRAW: "1"}) as (variables, _):
        if not variables:
            pytest.skip("this system does not let a process choose its addresses")


def sides_of(log):
    """For each text, how many sides logged it."""
    return Counter(text for _, text in {(side, text) for side, _, text in log})


@pytest.mark.slow
def test_a_round_has_one_hash_seed_for_both_sides_and_for_all_its_forks(pair, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    monkeypatch.setattr(Runner, "start_time", 1e4)
    monkeypatch.setattr("perfwatch.measure.engine.visits.MAX_VISITS", 3)
    pair.write("""
        def time_it():
            lib.log(f"{hash('a')} {len(os.environ['PERFWATCH_PADDING'])}")
            lib.spend(1)
    """)
    (row,) = pair.measure().rows
    assert sorted(sides_of(pair.log()).values()) == [1, 1] + [2] * row.rounds
    # A slow start is worth several forks, once the first round has shown what one costs.
    processes = Counter(text for _, _, text in set(pair.log()))
    assert sorted(processes.values()) == [1, 1, 2] + [6] * (row.rounds - 1)


@pytest.mark.slow
@pytest.mark.usefixtures("_may_draw")
def test_both_workers_get_one_address_layout_and_their_children_do_not(pair, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
    pair.write("""
        import ctypes, subprocess
        libc = ctypes.CDLL(None)
        libc.sbrk.restype = ctypes.c_size_t
        ASK = "cat /proc/self/personality; echo $LD_PRELOAD"
        def time_it():
            lib.log(f"mapped:{id(sys.modules) >> 12}")
            lib.log(f"heap:{libc.sbrk(0) >> 12}")
            lib.log(",".join(subprocess.getoutput(ASK).split()))
            lib.spend(1)
    """)
    (row,) = pair.measure().rows
    sides = sides_of(pair.log())
    shared = [text.partition(":")[0] for text, count in sides.items() if count == 2]
    # Two rounds may draw the same by chance.
    assert shared.count("mapped") >= row.rounds - 1
    assert len({text for text in sides if "heap" in text}) > row.rounds
    assert [text for text in sides if "," in text] == ["00000000,libm.so.6"]


@pytest.mark.usefixtures("_may_draw")
def test_what_a_wrapper_of_python_preloads_stays_for_its_children():
    wrapper = 'LD_PRELOAD="libm.so.6:$LD_PRELOAD" exec "$0" -c "$1"'
    command = ["sh", "-c", wrapper, sys.executable, "import os; os.system('echo $LD_PRELOAD')"]
    with addresses.drawn({DRAW: "1"}) as (variables, descriptors):
        environ = os.environ | variables | {"PYTHONPATH": str(STARTUP)}
        said = subprocess.check_output(command, env=environ, pass_fds=descriptors, text=True)
    assert said == "libm.so.6:\n"


WAITS = "-c 'import os; print(os.getpid(), flush=True); input()'"
LAUNCHES = "-c 'import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]])'"


@pytest.mark.skipif(not threads.can_be_seen(), reason="only Linux shows the threads")
@pytest.mark.parametrize(
    ("line", "is_drawn"),
    [
        (f"PYTHON {WAITS}", True),
        (f"cd / && A=1 PYTHON -u {WAITS} | cat", True),
        (f"PYTHON -uS {WAITS}", False),
        (f"unset PYTHONPATH; PYTHON {WAITS}", False),
        (f"LD_PRELOAD=libm.so.6 PYTHON {WAITS}", False),
        (f"timeout --foreground 600 PYTHON {WAITS}", False),
        (f"PYTHON {LAUNCHES} {WAITS}", False),
        ("echo $$; exec head -1", False),
    ],
)
def test_of_programs_only_a_python_that_the_shell_starts_gets_addresses(line, is_drawn):
    command = ["bash", "-c", line.replace("PYTHON ", f"{shlex.quote(sys.executable)} ")]
    environ = os.environ | {"PYTHONPATH": str(STARTUP)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environ, **pipes) as shell:
        working = int(shell.stdout.readline())
        found = addresses.can_be_drawn(threads.look_at(shell.pid).processes, working)
        shell.communicate(b"\n")
    assert found is is_drawn
