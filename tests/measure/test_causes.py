"""Real profiles. The profiler sees a sleep as long as the step of the clock that is judged."""

import json
from dataclasses import replace

import pytest

import perfwatch
from perfwatch import Verdict

APP = """\
import time
import lib

def wait(seconds):
    lib.spend(seconds)
    time.sleep(seconds)

def reconstruct():
    lib.spend(0.01)
    time.sleep(0.01)

def limit_slopes():
    lib.spend({slopes})
    time.sleep({slopes})

def advect():
    reconstruct()
    limit_slopes()
{more}
"""
OTHER = "import lib\ndef idle():\n    lib.spend(0.001)\n"
SUITE = """
import app.ppm, app.other
def time_advect():
    app.ppm.advect()
def time_idle():
    app.other.idle()
"""


def app(slopes=0.005, more=""):
    ppm = APP.format(slopes=slopes, more=more)
    return {"src/app/__init__.py": "", "src/app/other.py": OTHER, "src/app/ppm.py": ppm}


def test_the_edited_function_is_named_in_every_report(pair, cli, tmp_path):
    pair.write(SUITE, base_files=app(), head_files=app(0.045))
    pair.repository.git("remote", "add", "origin", "https://github.com/team/app.git")

    done = cli(*pair.arguments, "--format", "json", "--run-files", tmp_path / "out", cwd=pair.path)

    slower, idle = json.loads(done.stdout)["rows"]
    first = slower["causes"][0]
    assert (first["kind"], first["name"], first["edited"]) == ("function", "limit_slopes", True)
    assert (first["file"], first["line"]) == ("src/app/ppm.py", 12)
    assert first["head"] > 2 * first["base"] > 0 and first["share"] > 0.5
    assert first["callees"] == ["time.sleep"]
    assert [caller["name"] for caller in first["callers"]] == ["advect", "time_advect"]
    assert (idle["causes"], idle["profile"]) == ([], None)
    assert (slower["affected"], idle["affected"]) == (True, False)

    cli("ingest", tmp_path / "out", "--db", tmp_path / "other.db", cwd=pair.path)
    stored = ("compare", "main", "HEAD", "--db", tmp_path / "other.db")
    text = cli(*stored, cwd=pair.path).stdout
    assert "limit_slopes (ppm.py:12, edited here) went from" in text
    assert "Changed code runs in 1 of 2 rows." in text
    (tmp_path / "c.json").write_text(done.stdout)
    comment = cli("comment", tmp_path / "c.json", "--dry-run", cwd=pair.path).stdout
    assert f"(https://github.com/team/app/blob/{pair.head}/src/app/ppm.py#L12-L14)" in comment


@pytest.mark.slow
def test_an_edit_answers_for_the_calls_that_it_adds(pair):
    pair.write(SUITE, base_files=app(), head_files=app(more="    reconstruct()\n" * 4))

    cause = pair.rows(explain=True, bench="advect")["time_advect"].causes[0]

    assert (cause.name, cause.edited, cause.callees) == ("advect", True, ("reconstruct",))


@pytest.mark.slow
def test_an_edit_answers_for_its_calls_into_other_packages(pair):
    more = "    import threading; lib.spend(0.05); threading.Event().wait(0.05)"
    pair.write(SUITE, base_files=app(), head_files=app(more=more))

    cause = pair.rows(explain=True, bench="advect")["time_advect"].causes[0]

    assert (cause.name, cause.callees) == ("advect", ("threading.Event.wait",))


@pytest.mark.slow
def test_a_lost_cache_is_charged_to_the_function_that_had_it(pair):
    source = "import functools, ppm_wait\n{}def table():\n    ppm_wait.wait(0.04)\n"
    waits = {"src/ppm_wait.py": APP.format(slopes=0, more="")}
    suite = """
    import tables, ppm_wait
    warmup_time = -1
    def time_it():
        tables.table(), ppm_wait.reconstruct()
    """
    cached = {"src/tables.py": source.format("@functools.cache\n")}
    pair.write(suite, base_files=waits | cached, head_files={"src/tables.py": source.format("")})

    cause = pair.rows(explain=True)["time_it"].causes[0]

    assert (cause.name, cause.edited, cause.base) == ("table", True, 0)


@pytest.mark.slow
def test_a_benchmark_that_spawns_processes_is_profiled(pair):
    suite = """
    import multiprocessing
    def time_it():
        if sys.argv[0].endswith("profile_worker.py"):
            (child := multiprocessing.get_context("spawn").Process(target=int)).start()
            child.join()
            assert child.exitcode == 0
        lib.spend(1)
    """
    assert perfwatch.profile("time_it", "main", **pair.write(suite).pythons).rows[0].profile


@pytest.mark.slow
def test_a_slower_dependency_is_named_as_not_edited(pair):
    pair.write("import dependency\ndef time_it():\n    dependency.solve()", head_files={"a.md": ""})
    for (side, packages), seconds in zip(pair.packages.items(), (0.005, 0.04), strict=True):
        solve = f"import lib, time\ndef solve():\n    lib.spend({seconds}); time.sleep({seconds})"
        (packages / "dependency.py").write_text(solve)
        version = 1 + (side == "head")
        (info := packages / f"dependency-{version}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: dependency\nVersion: {version}\n")

    comparison = pair.measure(explain=True)

    assert [(cause.name, cause.edited) for cause in comparison.rows[0].causes] == [("solve", False)]
    comment = perfwatch.format_comment(comparison)
    assert "No edited function or kernel is involved" in comment
    assert "These packages moved: `dependency 1 → 2`" in comment
    assert "No benchmark calls a function of a changed Python file" in comment
    quiet = replace(comparison, rows=(replace(comparison.rows[0], verdict=Verdict.UNCHANGED),))
    assert "No benchmark covers the change" in perfwatch.format_comment(quiet)


@pytest.mark.slow
def test_profiling_never_touches_a_judged_process_and_can_be_left_out(pair):
    suite = """
    def time_it():
        lib.log("profiled" if sys.argv[0].endswith("profile_worker.py") else "judged")
        lib.spend(lib.pick(1, 2))
    def time_same():
        lib.log("profiled" if sys.argv[0].endswith("profile_worker.py") else "judged")
        lib.spend(1)
    """
    pair.write(suite)
    assert pair.rows(bench="time_it")["time_it"].profile is None
    assert pair.rows(bench="time_same", explain=True)["time_same"].profile is None
    assert {what for _, _, what in pair.log()} == {"judged"}

    assert pair.rows(explain=True)["time_it"].profile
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
def test_profile_draws_an_unchanged_row_and_names_no_cause(pair, cli):
    pair.write(SUITE, base_files=app(), head_files=app(more="    pass"))
    pythons = pair.arguments[3:]

    done = cli("profile", "time_advect", "main", *pythons, "--format", "json", cwd=pair.path)

    (row,) = json.loads(done.stdout)["rows"]
    assert (done.returncode, row["verdict"], row["causes"]) == (0, "unchanged", [])
    page = (pair.path / ".perfwatch/profile.html").read_text()
    assert "limit_slopes (src/app/ppm.py)" in page
    assert not (pair.path / ".perfwatch/results.db").exists()
    several = cli("profile", "time_", "main", *pythons, cwd=pair.path)
    assert several.returncode == 2 and "name one of suite.time_advect" in several.stderr


def test_affected_measures_only_rows_that_run_changed_files(pair):
    pair.write(SUITE, base_files=app(), head_files=app(0.01) | {"src/app/kernel.cu": ""})

    comparison = pair.measure(affected=True)

    assert [row.verdict for row in comparison.rows] == ["regressed", "skipped"]
    notes = "\n".join(comparison.notes)
    assert "Left out by --affected: suite.time_idle." in notes
    assert "cannot see which rows use src/app/kernel.cu" in notes


def test_affected_has_no_verdict_where_it_leaves_out_everything(pair, cli):
    pair.write(SUITE, base_files=app(), head_files={"src/app/unused.py": ""})

    done = cli(*pair.arguments, "--affected", cwd=pair.path)

    assert done.returncode == 3 and "left out every row" in done.stdout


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
