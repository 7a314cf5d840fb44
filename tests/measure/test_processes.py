"""A row's value is what it would be alone, and no cache decides it."""

import os

import pytest

from perfwatch.measure.engine.schedule import Schedule

SETTINGS = """
    import atexit, random, tempfile
    {start}
    random.seed(1)
    FOLDER = tempfile.TemporaryDirectory()
    lib.THREADS = 4
    class Evaluate:
        params = [["a", "b"], [1, "all"]]
        def setup(self, formula, threads):
            assert os.path.isdir(FOLDER.name) and "BACKEND" not in os.environ or self.is_ready
            if not getattr(self, "is_ready", False):
                lib.log(f"{{os.getppid()}} {{random.random()}}")
                atexit.register(lib.log, "ended")
            self.is_ready, os.environ["BACKEND"] = True, formula
            if threads == 1:
                lib.THREADS = 1
        def time_call(self, formula, threads):
            lib.spend(4 / lib.THREADS)
"""
A_THREAD = "import threading; threading.Thread(target=time.sleep, args=[99], daemon=True).start()"
SPAWN = {"asv.conf.json": '{"version": 1, "repo": ".", "launch_method": "spawn"}'}


@pytest.mark.parametrize(
    ("start", "files", "is_forked"),
    [("import numpy", {}, True), (A_THREAD, {}, False), ("", SPAWN, False)],
    ids=["fork", "a thread forbids it", "asv's setting forbids it"],
)
def test_what_one_row_sets_reaches_no_other(pair, monkeypatch, start, files, is_forked):
    monkeypatch.setattr("perfwatch.commands.run.ROUNDS", 1)
    pair.write(SETTINGS.format(start=start), base_files=files).share_packages()
    (run,) = pair.run()
    found = {(result.params["param2"], result.value, result.warnings) for result in run.results}
    assert found == {("1", 4, ()), ("all", 1, ())}

    visits = [text.split() for _, _, text in pair.log() if text != "ended"]
    assert len(visits) == len({pid for _, pid, _ in pair.log()}) == len(pair.log()) / 2 == 8
    assert len({draw for _, draw in visits}) == 1
    assert ({parent for parent, _ in visits} != {str(os.getpid())}) is is_forked


def test_a_pool_that_a_row_leaves_is_ended_and_holds_up_no_other(pair, monkeypatch):
    monkeypatch.setattr("perfwatch.commands.run.ROUNDS", 1)
    pair.write("""
        import atexit, concurrent.futures
        pools = []
        def setup(n):
            if not pools:
                atexit.register(lib.log, "ended")
                pools.append(concurrent.futures.ProcessPoolExecutor(1))
                pools[0].submit(int).result()
        def time_it(n): lib.spend(n)
        time_it.params = [1, 2]
    """)
    (run,) = pair.run()
    assert [result.value for result in run.results] == [1, 2]
    assert len(pair.log()) == 4


def test_nor_does_what_a_module_or_an_instance_sets(pair, monkeypatch):
    monkeypatch.setattr("perfwatch.commands.run.ROUNDS", 1)
    work = "    def time_it(self):\n        lib.spend(4 / getattr(lib, 'THREADS', 4))\n"
    start = "import lib\ntimer, number, warmup_time, repeat = lib.now, 1, 0, 2\n"
    serial = {"benchmarks/serial.py": f"{start}lib.THREADS = 1\nclass A:\n{work}"}
    init = "    def __init__(self):\n        lib.THREADS = 2\n"
    (run,) = pair.write(f"class B:\n{init}{work}class C:\n{work}", base_files=serial).run()
    assert [result.value for result in run.results] == [4, 2, 1]


def test_a_workload_that_each_process_builds_counts_in_the_plan(pair, monkeypatch):
    suite = """
        import functools
        build = functools.cache(lambda: time.sleep(0.25))
        def setup():
            build()
        def time_a():
            lib.spend(1)
    """
    costs, choose = [], Schedule._wanted

    def noting(self, *arguments):
        costs.append(self.rounds.cost(self.rows[0]))
        return choose(self, *arguments)

    monkeypatch.setattr(Schedule, "_wanted", noting)
    pair.write(suite).measure()
    assert len(costs) > 2 and min(costs) >= 0.5  # a sleep is never shorter


# Its first choices differ between the sides, as they may.
TUNER = """
    import pathlib, random
    def tuned():
        choice = pathlib.Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], "best")
        if not choice.exists():
            lib.log("tuned")
            count = lib.count("tuned")
            draw = random.Random(f"{lib.SIDE}{count}").choice([1, 1.01])
            choice.write_text(str(lib.pick(1, 1.5) if count == 1 else draw))
        return float(choice.read_text())
    def time_same():
        lib.spend(tuned())
    def time_slower():
        lib.spend(tuned() * lib.pick(1, 2))
"""


@pytest.mark.slow
def test_a_tuners_choice_is_no_regression_and_hides_none(pair):
    rows = pair.write(TUNER).rows()
    assert (rows["time_same"].verdict, rows["time_slower"].verdict) == ("unchanged", "regressed")
    assert rows["time_slower"].ratio == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("is_required", [False, True])
def test_a_run_is_filed_under_the_device_that_it_used(pair, nvidia_smi, monkeypatch, is_required):
    nvidia_smi("0, GPU-a, NVIDIA H100, 570.86, Default")
    monkeypatch.setenv("PERFWATCH_REQUIRE_GPU", str(int(is_required)))
    suite = """
        def perfwatch_facts():
            return {"device": "cpu"}
        def time_a():
            lib.spend(1)
    """
    comparison = pair.write(suite).measure()
    assert "H100" not in comparison.rows[0].machine and comparison.unused_gpu == "NVIDIA H100"
    assert ("did not use the NVIDIA H100" in (comparison.shortfall or "")) is is_required
