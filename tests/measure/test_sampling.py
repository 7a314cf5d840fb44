"""Real samplers. Verdicts come from a fake clock, and only a profiled process does real work."""

import shutil
import sys
from pathlib import Path

import pytest

import perfwatch
from perfwatch.measure.stacks import native
from perfwatch.report.terminal import format_text

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _one_sample_for_a_profile(monkeypatch):
    """In place of the usual one: here a slow machine gets the time that it needs."""
    monkeypatch.setattr("perfwatch.measure.profiling.LEAST_SECONDS", 600)
    monkeypatch.setattr("perfwatch.measure.profiling.SAMPLING_SECONDS", (0.4, 0.8, 1.2))
    monkeypatch.setattr("perfwatch.measure.profiling.USUAL_OPENING", 600)
    monkeypatch.setattr("perfwatch.explain.causes.ENOUGH_SAMPLES", 50)


APP = """\
import copy, multiprocessing, threading

DATA = [{{"a": [number]}} for number in range(200)]

def steady():
    return sum(range(20_000))

def duplicate():
    return copy.{copy}(DATA)

def work():
    return sum(range({size}))

def in_a_thread():
    (thread := threading.Thread(target=work)).start()
    thread.join()

def in_a_process():
    (child := multiprocessing.get_context("fork").Process(target=long_work)).start()
    child.join()

def long_work():
    for _ in range(30): work()
"""
SUITE = """
import app
def setup(idle=[]):
    sum(range(20_000))
    if not idle:
        idle.append(app.threading.Thread(target=lambda: time.sleep(999), daemon=True).start())
def _row(function):
    if sys.argv[0].endswith("profile_worker.py"):
        app.steady(), function()
    lib.spend(lib.pick(0.001, 0.008))
def time_copy(): _row(app.duplicate)
def time_thread(): _row(app.in_a_thread)
def time_process(): _row(app.in_a_process)
"""


def test_python_is_sampled_in_threads_and_children_and_the_edit_is_named(pair):
    base, head = APP.format(copy="copy", size=10), APP.format(copy="deepcopy", size=400_000)
    pair.write(SUITE, base_files={"src/app.py": base}, head_files={"src/app.py": head})

    rows = pair.rows(explain=True)

    assert {name: (row.causes[0].name, row.causes[0].edit_line) for name, row in rows.items()} == {
        "time_copy": ("duplicate", 9),
        "time_thread": ("work", 12),
        "time_process": ("work", 12),
    }
    row = rows["time_copy"]
    (cause,) = row.causes
    assert (cause.callees[0], cause.callee_calls) == ("copy.deepcopy", (0, 1))
    assert cause.diff == ("- return copy.copy(DATA)", "+ return copy.deepcopy(DATA)")
    roots = [frame for frame in row.profile.frames if not frame.depth]
    assert [frame.name for frame in roots if frame.head > 0.0004] == ["time_copy"]
    totals = sum(frame.base for frame in roots), sum(frame.head for frame in roots)
    assert totals == pytest.approx((0.001, 0.008), rel=0.01)
    assert not row.profile.notes


RANKS = """\
from mpi4py import MPI

def work():
    return sum(range({} if MPI.COMM_WORLD.rank else 1000))

def step():
    work()
    MPI.COMM_WORLD.Barrier()
"""


def test_the_rank_whose_work_grew_is_told_from_the_one_that_waits(mpi_pair):
    suite = """
    import app
    def time_it():
        if "profile" in sys.argv:
            app.step()
        lib.spend(lib.pick(0.001, 0.01))
    """
    launcher = f'[[benchmark]]\npattern = "it"\nlauncher = "{Path(sys.prefix)}/bin/mpiexec -n 2"'
    base, head = ({"src/app.py": RANKS.format(size)} for size in (1000, 2_000_000))

    mpi_pair.write(suite, config=launcher, base_files=base, head_files=head)
    row = mpi_pair.rows(explain=True)

    assert row["time_it"].causes[0].name == "work"
    note = row["time_it"].profile.notes[0]
    assert note.startswith("This is rank 1 of 2") and not note.endswith("→ 0.00 s.")


CPP = """\
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <thread>
namespace flow {
inline double limiter(double x) {
    return @LIMITER@;
}
__attribute__((noinline)) double advect(int cells) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(2)
    for (int i = 0; i < cells; i++) sum += limiter(i);
    return sum;
}
__attribute__((noinline)) double radiate(int cells) {
    double sum = 0;
    for (int i = 0; i < cells; i++) sum += @SOURCE@;
    return sum;
}
}
int main() {
    double sum = 0;
    if (int cells = getenv("PERFWATCH_SPY") ? 3000000 : 0) {
        sum = flow::advect(2 * cells);
        std::thread([&] { sum += flow::radiate(cells); }).join();
    }
    fprintf(fopen(getenv("PERFWATCH_OUTPUT"), "w"),
            "{\\"advect\\": {\\"latency\\": {\\"value\\": @MS@}},"
            "\\"radiate\\": {\\"latency\\": {\\"value\\": @MS@}}}");
    return sum < 0;
}
"""


def program(repository, file, base, head, build, command="./model"):
    settings = f'command = "{command}"\nbuild_command = "{build} {file} -o model"\nunit = "ms"\n'
    repository.commit({file: base, "perfwatch.toml": settings})
    repository.git("switch", "--quiet", "--create", "feature")
    repository.commit({file: head})


@pytest.fixture(params=[native.Gperftools, pytest.param(native.Perf, marks=pytest.mark.long)])
def tool(request, monkeypatch):
    if request.param is native.Gperftools:
        monkeypatch.setattr(native.Perf, "works", lambda: False)
    if not isinstance(native.find_tool(), request.param):
        is_perf = request.param is native.Perf
        pytest.skip("this kernel has no perf that may run" if is_perf else "gperftools is missing")


def test_each_timer_of_a_program_gets_its_own_cause(repository, monkeypatch, tool):
    monkeypatch.chdir(repository.path)
    base, head = (
        CPP.replace("@LIMITER@", limiter).replace("@SOURCE@", source).replace("@MS@", time)
        for limiter, source, time in (
            ("std::sin(x)", "std::sin(i)", "10"),
            ("std::tgamma(2 + std::sin(x))", "std::tgamma(2 + std::sin(i))", "50"),
        )
    )
    program(repository, "model.cpp", base, head, "c++ -O2 -g -fopenmp", "env ./model")

    rows = perfwatch.continuous("main").rows

    assert {row.name: (row.causes[0].name, row.causes[0].line) for row in rows} == {
        "advect": ("flow::limiter", 6),
        "radiate": ("flow::radiate", 15),
    }
    assert not any(row.profile.notes for row in rows)
    assert all(row.causes[0].file == "model.cpp" and row.causes[0].edited for row in rows)


FORTRAN = """\
module physics
contains
  real(8) function radiation(n)
    radiation = 0
    do i = 1, n
      radiation = radiation + {}
    end do
  end function
end module
program model
  use physics
  character(4096) :: text
  call get_environment_variable('PERFWATCH_SPY', text)
  if (text /= '') print *, radiation(3000000)
  call get_environment_variable('PERFWATCH_OUTPUT', text)
  open (10, file=trim(text))
  write (10, '(a)') '{{"radiation": {{"latency": {{"value": {}}}}}}}'
end program
"""


def test_without_debug_information_the_symbol_is_matched_and_the_flag_named(
    repository, monkeypatch
):
    if not (shutil.which("gfortran") and native.find_tool()):
        pytest.skip("it needs gfortran and a sampler")
    monkeypatch.chdir(repository.path)
    base, head = FORTRAN.format("sin(1d0 * i)", 10), FORTRAN.format("gamma(2 + sin(1d0 * i))", 50)
    program(repository, "model.f90", base, head, "gfortran")

    comparison = perfwatch.continuous("main")

    text = " ".join(format_text(comparison).split())
    assert "radiation (model.f90:3, edited here)" in text and "The edit is at model.f90:6" in text
    assert "Add -g to the compiler's flags" in text


SCRIPT = """\
import os
def solve():
    return sum(range({}))
if open("is_sampled").read().strip():
    for _ in range(20):
        solve()
print('{{"solve": {{"latency": {{"value": {}}}}}}}', file=open(os.environ["PERFWATCH_OUTPUT"], "w"))
"""


def test_a_python_program_is_sampled_as_python(repository, monkeypatch):
    monkeypatch.chdir(repository.path)
    command = f"echo ${{PERFWATCH_SPY:+yes}} > is_sampled; {sys.executable} model.py"
    base, head = SCRIPT.format(500_000, 10), SCRIPT.format(1_000_000, 20)
    program(repository, "model.py", base, head, "true", command)

    (row,) = perfwatch.profile("solve", "main").rows

    assert (row.causes[0].name, row.causes[0].edit_line) == ("solve", 3)
