"""Work on other cores. A test's own process has threads, so each case runs in a fresh one."""

import os
import signal
import subprocess
import sys
import textwrap
from itertools import product

import numpy as np
import psutil
import pytest

from perfwatch.store.file_scanner import CHUNK_BYTES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def python(code, cores=3):
    """The command that runs `code` as on a machine with so many cores."""
    start = f"""
        import os, signal, sys, threading, time
        os.sched_getaffinity = lambda _: range({cores})
        from perfwatch.project.parallel import workers
        from perfwatch.project import parallel
    """
    return [sys.executable, "-c", textwrap.dedent(start) + textwrap.dedent(code)]


def output(code, cores=3):
    done = subprocess.run(python(code, cores), capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("cores", "before", "is_elsewhere"),
    [
        (3, "", True),
        (3, "signal.signal(signal.SIGCHLD, signal.SIG_IGN)", True),
        (1, "", False),
        (3, "threading.Thread(target=time.sleep, args=[99], daemon=True).start()", False),
        (3, "parallel.START_METHOD = 'spawn'", False),
    ],
    ids=["three cores", "children are reaped", "one core", "another thread", "a script spawns"],
)
def test_work_goes_to_other_processes_where_that_is_safe(cores, before, is_elsewhere):
    code = f"""
        {before}
        with workers(3) as submit:
            print(submit(os.getpid).result() != os.getpid())
    """
    assert output(code, cores) == f"{is_elsewhere}\n"


def test_a_worker_starts_no_threads_for_blas():
    printed = output("""
        import numpy
        with parallel.one_blas_thread(), workers(3) as submit:
            def native_threads():
                numpy.ones((300, 300)) @ numpy.ones((300, 300))
                return len(os.listdir("/proc/self/task")) - threading.active_count()
            print(submit(native_threads).result())
    """)
    assert printed == "0\n"


def test_a_killed_worker_is_an_error():
    printed = output("""
        with workers(3, lambda number: os.kill(os.getpid(), number)) as submit:
            submit(signal.SIGKILL).result()
    """)
    assert "OperationError: a worker process was killed" in printed


@pytest.mark.parametrize("is_killed", [False, True])
def test_no_worker_outlives_its_parent(is_killed):
    code = """
        with workers(3, bytes) as submit:
            submit(2**21).result()
            print(flush=True)
            sys.stdin.read()
    """
    with subprocess.Popen(python(code), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        assert len(psutil.Process(parent.pid).children()) == 3
        if is_killed:
            os.kill(parent.pid, signal.SIGKILL)
        # The output ends only when the last process that has it does.
        assert parent.communicate(timeout=60) == (b"", None)


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_database_and_site_are_the_same_on_one_core_and_on_two(asv_file, write, tmp_path, method):
    runs, random = 600, np.random.default_rng(0)
    for number, machine in product(range(runs // 2), ("box", "node")):
        values = random.lognormal(random.normal(0, 0.03), 0.01, 8)
        values[0] *= 1.2 ** (number // 100)
        rows = {f"time_{at}": [[one], [], "v", [[one, one]]] for at, one in enumerate(values)}
        asv_file(number, rows, machine=machine, padding=" " * (4 * CHUNK_BYTES // runs))
    write("results/box/cut.json", b"{")
    write("results/box/stray.json", {})

    def build(cores, method):
        name = f"{method}{cores}"
        printed = output(
            f"""
            import multiprocessing.process, perfwatch
            from perfwatch.cli import main  # as the command's own script has it
            parallel.START_METHOD, started = "{method}", []
            start = multiprocessing.process.BaseProcess.start
            multiprocessing.process.BaseProcess.start = lambda p: started.append(p) or start(p)
            print(perfwatch.ingest("results", db="{name}.db"))
            perfwatch.publish("{name}", db="{name}.db")
            perfwatch.export_csv(sys.stdout, db="{name}.db")
            print(len(started))
            """,
            cores,
        )
        site = tmp_path / name
        files = {str(path.relative_to(site)): path.read_bytes() for path in site.rglob("[!.]*.*")}
        del files["regressions.xml"]  # it has the time of the build
        *lines, processes = printed.splitlines()
        return (lines, files), int(processes)

    alone, none = build(1, "fork")
    # Two read, and two search.
    assert none == 0 and build(2, method) == (alone, 4)
    assert f"runs={runs}" in alone[0][0] and "cut.json: not valid JSON" in alone[0][0]
    assert b"2 open regressions" in alone[1]["badge.svg"]
