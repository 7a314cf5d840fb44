"""Profiles with too few samples, so of cProfile, which `lib.time_profiles` gives the fake clock."""

import json
from dataclasses import replace

import pytest

import perfwatch
from perfwatch import Verdict
from perfwatch.measure.paired import REUSED
from perfwatch.report.terminal import format_text

APP = """\
import lib

def reconstruct():
    lib.spend(0.01)

def limit_slopes():
    lib.spend({slopes})

def advect():
    reconstruct()
    limit_slopes()
{more}
"""
OTHER = "import lib\ndef idle():\n    lib.spend(0.001)\n"
SUITE = """
import app.ppm, app.other
lib.time_profiles()
def time_advect():
    app.ppm.advect()
def time_idle():
    app.other.idle()
"""


def app(slopes=0.005, more=""):
    ppm = APP.format(slopes=slopes, more=more)
    return {"src/app/__init__.py": "", "src/app/other.py": OTHER, "src/app/ppm.py": ppm}


@pytest.fixture(autouse=True)
def _time_to_profile(monkeypatch):
    monkeypatch.setattr("perfwatch.measure.profiling.LEAST_SECONDS", 600)


def test_the_edited_function_is_named_in_every_report(pair, command, tmp_path):
    pair.write(SUITE, base_files=app(), head_files=app(0.045))
    pair.repository.git("remote", "add", "origin", "https://github.com/team/app.git")

    done = command(*pair.arguments, "--format", "json", "--run-files", tmp_path / "out")

    slower, idle = json.loads(done.out)["rows"]
    first = slower["causes"][0]
    assert (first["kind"], first["name"], first["edited"]) == ("function", "limit_slopes", True)
    assert (first["file"], first["line"]) == ("src/app/ppm.py", 6)
    found = first["base"], first["head"], first["share"]
    assert found == pytest.approx((0.005, 0.045, 1), rel=0.05)
    assert [caller["name"] for caller in first["callers"]] == ["advect", "time_advect"]
    assert (idle["causes"], idle["profile"]) == ([], None)
    assert (slower["affected"], idle["affected"]) == (True, False)

    command("ingest", tmp_path / "out", "--db", tmp_path / "other.db")
    stored = ("compare", "main", "HEAD", "--db", tmp_path / "other.db")
    text = command(*stored).out
    assert "limit_slopes (src/app/ppm.py:6, edited here) went from" in text
    assert "Changed code runs in 1 of 2 rows." in text
    (tmp_path / "c.json").write_text(done.out)
    comment = command("comment", tmp_path / "c.json", "--dry-run").out
    assert f"(https://github.com/team/app/blob/{pair.head}/src/app/ppm.py#L6-L7)" in comment


STEPS = """\
import functools, threading
import lib
from app.ppm import limit_slopes, reconstruct

def more_calls():
    limit_slopes()
    {calls}

def other_package():
    limit_slopes()
    {foreign}

{cache}
def table():
    fill()

def fill():
    entry()

def entry():
    lib.spend(0.04)

def lost_cache():
    table(), limit_slopes()
"""


@pytest.mark.slow
def test_an_edit_answers_for_the_calls_that_it_adds_and_for_a_cache_that_it_removes(pair):
    suite = """
    import app.steps
    lib.time_profiles()
    warmup_time = -1
    def time_more_calls(): app.steps.more_calls()
    def time_other_package(): app.steps.other_package()
    def time_lost_cache(): app.steps.lost_cache()
    """
    base = STEPS.format(calls="reconstruct()", foreign="pass", cache="@functools.cache")
    foreign = "threading.Thread(target=lib.spend, args=[0.05]).run()"
    head = STEPS.format(calls="reconstruct(); " * 5, foreign=foreign, cache="")
    pair.write(
        suite, base_files=app() | {"src/app/steps.py": base}, head_files={"src/app/steps.py": head}
    )

    causes = {name: row.causes[0] for name, row in pair.rows(explain=True).items()}

    assert {row: (one.name, one.edited, one.callees) for row, one in causes.items()} == {
        "time_more_calls": ("more_calls", True, ("reconstruct",)),
        "time_other_package": ("other_package", True, ("threading.Thread.run",)),
        "time_lost_cache": ("table", True, ("fill", "entry")),
    }
    assert causes["time_lost_cache"].base == 0


@pytest.mark.slow
def test_a_profile_that_reuses_a_verdict_masks_secrets(pair, monkeypatch, tmp_path):
    monkeypatch.setenv("LICENSE_KEY", secret := "K7q2-Zx91-mm40")
    suite = "import app.steps\nlib.time_profiles()\ndef time_it(): app.steps.step()"
    step = "import lib\ndef step():\n    lib.spend({}), {!r}\n"
    base, head = ({"src/app/steps.py": step.format(seconds, secret)} for seconds in (0.01, 0.05))
    pair.write(suite, base_files=app() | base, head_files=head).measure()

    found = perfwatch.profile("time_it", "main", html=tmp_path / "why.html", **pair.pythons)

    assert REUSED in found.notes and "'***'" in found.rows[0].causes[0].diff[-1]
    assert secret not in (tmp_path / "why.html").read_text()


@pytest.mark.slow
def test_a_benchmark_that_spawns_processes_is_profiled(pair):
    suite = """
    import multiprocessing
    def time_it():
        if sys.argv[0].endswith("profile_worker.py") and not lib.count("spawned"):
            lib.log("spawned")
            (child := multiprocessing.get_context("spawn").Process(target=int)).start()
            child.join()
            assert child.exitcode == 0
        lib.spend(1)
    """
    assert perfwatch.profile("time_it", "main", **pair.write(suite).pythons).rows[0].profile
    assert len(pair.log()) == 2


@pytest.mark.slow
def test_the_edit_inside_a_dependency_is_named(pair):
    suite = "import dependency\nlib.time_profiles()\ndef time_it():\n    dependency.solve()"
    pair.write(suite, head_files={"a.md": ""})
    for (side, packages), seconds in zip(pair.packages.items(), (0.005, 0.04), strict=True):
        solve = f"import lib\ndef solve():\n    lib.spend({seconds})"
        (packages / "dependency.py").write_text(solve)
        version = 1 + (side == "head")
        (info := packages / f"dependency-{version}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: dependency\nVersion: {version}\n")

    comparison = pair.measure(explain=True)

    assert [(cause.name, cause.edited) for cause in comparison.rows[0].causes] == [("solve", True)]
    comment = perfwatch.format_comment(comparison)
    assert "`solve` (`dependency.py:2`, edited in `dependency 1 → 2`)" in comment
    assert "    - lib.spend(0.005)\n    + lib.spend(0.04)" in comment
    assert "No benchmark runs changed Python code" not in comment
    quiet = replace(comparison, rows=(replace(comparison.rows[0], verdict=Verdict.UNCHANGED),))
    assert "No benchmark covers the change" in perfwatch.format_comment(quiet)


@pytest.mark.slow
def test_profiling_never_touches_a_judged_process_and_can_be_left_out(pair):
    suite = """
    def time_it():
        lib.log("profiled" if sys.argv[0].endswith("profile_worker.py") else "judged")
        lib.spend(lib.pick(1, 2))
    def time_same():
        lib.log("judged")
        lib.spend(1)
    """
    pair.write(suite)
    assert pair.rows(bench="time_it")["time_it"].profile is None
    assert {what for _, _, what in pair.log()} == {"judged"}

    rows = pair.rows(explain=True)
    assert rows["time_it"].profile and rows["time_same"].profile is None
    kinds = [what for _, _, what in pair.log()]
    assert "judged" not in kinds[kinds.index("profiled") :]


@pytest.mark.slow
def test_the_verdict_stands_when_profiling_fails(pair):
    suite = """
    def time_it():
        if sys.argv[0].endswith("profile_worker.py"):
            raise RuntimeError("no profiling here")
        lib.spend(lib.pick(1, 2))
    def peakmem_it():
        return b"x" * lib.pick(1, 300_000_000)
    """
    comparison = pair.write(suite).measure(explain=True)

    assert [(row.verdict, row.causes) for row in comparison.rows] == [("regressed", ())] * 2
    assert sorted(note for note in comparison.notes if "profile" in note) == [
        "No profile of suite.peakmem_it: it does not measure time.",
        "No profile of suite.time_it: RuntimeError: no profiling here.",
    ]


@pytest.mark.slow
def test_profile_draws_an_unchanged_row_and_names_no_cause(pair, command):
    pair.write(SUITE, base_files=app(), head_files=app(more="    pass"))
    pythons = pair.arguments[3:]

    done = command("profile", "time_advect", "main", *pythons, "--format", "json")

    (row,) = json.loads(done.out)["rows"]
    assert (done.code, row["verdict"], row["causes"]) == (0, "unchanged", [])
    page = (pair.path / ".perfwatch/profile.html").read_text()
    assert "limit_slopes (src/app/ppm.py:6)" in page
    assert not (pair.path / ".perfwatch/results.db").exists()
    several = command("profile", "time_", "main", *pythons)
    assert several.code == 2 and "name one of suite.time_advect" in several.err


def test_profile_takes_the_verdict_that_continuous_has_just_given(pair, command):
    suite = SUITE + "def time_sized(n):\n    lib.log('call'); app.ppm.advect()\n"
    suite += "time_sized.params, time_sized.param_names = [64, 640], ['n']"
    pair.write(suite, base_files=app(), head_files=app(0.045))

    def processes():
        return len({process for _, process, _ in pair.log()})

    first = command(*pair.arguments, "-b", "time_sized(n=64)", "--no-explain", "--format", "json")
    before = processes()
    done = command("profile", "time_sized(n=64)", "main", *pair.arguments[3:], "--format", "json")

    ((judged,), (row,)) = (json.loads(one.out)["rows"] for one in (first, done))
    assert "regressed  3.7x slower" in first.err
    assert (row["verdict"], row["rounds"]) == ("regressed", judged["rounds"])
    assert row["causes"][0]["name"] == "limit_slopes"
    assert processes() - before < before


def test_affected_measures_only_rows_that_run_changed_code(pair):
    pair.write(SUITE, base_files=app(), head_files=app(0.01) | {"src/app/kernel.cu": ""})

    comparison = pair.measure(affected=True)

    assert [row.verdict for row in comparison.rows] == ["regressed", "skipped"]
    notes = "\n".join(comparison.notes)
    assert "left out by --affected" in format_text(comparison)
    assert "cannot see which rows use src/app/kernel.cu" in notes


@pytest.mark.slow
def test_affected_goes_by_function_and_keeps_what_a_constant_or_a_compiler_reaches(pair):
    def sources(cost):
        return {
            "src/solver.py": f"def edited():\n    return {cost}\ndef other():\n    return 1",
            "src/tables.py": f"def make():\n    return {cost}\nTABLE = make()",
            "src/sizes.py": f"SIZE = {cost}",
            "src/grid.py": "from sizes import SIZE",
            "src/kernels.py": f"def compiled():\n    return {cost}, 0",
        }

    rows = {
        "edited": "solver.edited()",
        "other": "solver.other()",
        "constant": "grid.SIZE",
        "compiled": "kernels.compiled.__code__.co_consts[-1][0]",
    }
    suite = "".join(
        f"def track_{name}():\n    import {value.partition('.')[0]}\n    return {value}\n"
        for name, value in rows.items()
    )
    suite += """
class Cached:
    def setup_cache(self):
        import solver
        return solver.edited()
    def time_it(self, cost):
        import solver
        lib.spend(cost)
"""
    early = "from tables import *\ndef track_use(): return TABLE\ndef track_make(): return make()"
    pair.write(suite, base_files=sources(1) | {"benchmarks/early.py": early}, head_files=sources(2))

    found = {name: (row.verdict, row.affected) for name, row in pair.rows(affected=True).items()}

    assert found == {
        "track_edited": ("regressed", True),
        "track_other": ("skipped", False),
        "track_constant": ("regressed", True),
        "track_compiled": ("regressed", None),
        "Cached.time_it": ("regressed", None),
        "early.track_use": ("regressed", True),
        "early.track_make": ("regressed", True),
    }


def test_affected_has_no_verdict_where_it_leaves_out_everything(pair, command):
    pair.write(SUITE, base_files=app(), head_files={"src/app/unused.py": ""})

    done = command(*pair.arguments, "--affected")

    assert done.code == 3 and "left out every row" in done.out


STEP = '''\
import numpy as np, pyopencl as cl
from perfwatch.device import get_device

SOURCE = """
kernel void spin(global float *x) {{
    float value = x[get_global_id(0)];
    for (int i = 0; i < {loops}; i++) value = value * 0.999f + 1;
    x[get_global_id(0)] = value;
}}
kernel void shift(global float *x) {{ x[get_global_id(0)] += 1; }}
"""
queue = get_device("cpu").queue
host = np.ones(2048, np.float32)
x = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, host.nbytes)
program = cl.Program(queue.context, SOURCE).build()
spin, shift = program.spin, program.shift

def step():
    cl.enqueue_copy(queue, x, host)
    for _ in range({launches}):
        spin(queue, host.shape, None, x)
    shift(queue, host.shape, None, x)
    queue.finish()
'''


@pytest.mark.slow
@pytest.mark.parametrize("loops, launches, line", [(200_000, 1, 7), (20_000, 10, 18)])
def test_an_opencl_step_is_split_by_kernel(pair, loops, launches, line):
    pair.share_packages()
    pair.write(
        "import app.step\ntimer = time.perf_counter\ndef time_step():\n    app.step.step()",
        base_files={"src/app/step.py": STEP.format(loops=20_000, launches=1)},
        head_files={"src/app/step.py": STEP.format(loops=loops, launches=launches)},
    )

    (row,) = perfwatch.profile("time_step", "main", **pair.pythons).rows

    launched = {one.name: (one.base_calls, one.head_calls) for one in row.profile.kernels}
    assert launched == {"spin": (1, launches), "shift": (1, 1), "copy to the device": (1, 1)}
    cause = row.causes[0]
    assert (cause.kind, cause.name, cause.edited) == ("kernel", "spin", True)
    assert (cause.file, cause.line) == ("src/app/step.py", line)
    assert any("i < 200000" in text for text in row.profile.code_diff) == (launches == 1)
