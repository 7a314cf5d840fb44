"""pytest-benchmark suites, in ready environments. Times come from the clock of `lib`."""

import json
import os
import subprocess
import textwrap
from collections import Counter
from pathlib import Path

import pytest

import perfwatch
from perfwatch.formats import pytest_benchmark
from perfwatch.model import Status, Verdict
from perfwatch.model.errors import InputError

TIMER = "-p benchmark --benchmark-timer=lib.now"
CONFTEST = """
import lib, pytest

def pytest_addoption(parser):
    parser.addoption("--cost", type=float, default=1)

def pytest_collection_modifyitems(items):
    for item in items:
        if "marked" in item.name:
            item.add_marker(pytest.mark.skip(reason="by conftest"))

def pytest_benchmark_update_json(output_json):
    for entry in output_json["benchmarks"]:
        entry["fullname"] = entry["fullname"].partition("::test_")[2]

@pytest.fixture(scope="session")
def grid(request):
    lib.log("grid")
    yield {"cost": request.config.getoption("cost")}
    lib.log("grid-gone")
"""
FIXTURES = """
import lib, pytest, sys

@pytest.mark.parametrize("size, shape", [(2, "flat"), (3, object())])
def test_sized(benchmark, grid, size, shape):
    assert sys.gettrace() is None
    grid["cost"] *= size  # which no other row may see
    assert benchmark(lambda: lib.spend(grid["cost"]) or "result") == "result"
    benchmark.extra_info.update(cells=size, rate=1 / benchmark.stats["median"], nested={})

def test_plain():
    lib.log("no-benchmark")
"""
CALLS = """
import lib, pytest

def test_marked(benchmark, grid):
    benchmark(lib.spend, 1)

@pytest.mark.xfail(reason="known", raises=ZeroDivisionError)
def test_expected(benchmark):
    benchmark(lambda: 1 / 0)

def test_counted(benchmark, grid):
    stock = list(range(2 + 3 * 2 + 1))
    step = lambda: (lib.spend(grid["cost"]), stock.pop())[1]
    assert benchmark.pedantic(step, rounds=3, iterations=2, warmup_rounds=1) == 0

def test_consuming(benchmark):
    def setup():
        lib.spend(100)
        return ([1, 2, 3],), {}
    drain = lambda items: lib.spend(sum(items.pop() for _ in range(3)))
    benchmark.pedantic(drain, setup=setup, teardown=lambda items: lib.spend(100), rounds=2)

def test_first_call(benchmark):
    costs = iter([7])
    benchmark.pedantic(lambda: lib.spend(next(costs, 1)))

def test_device(benchmark):
    calls = []
    benchmark.pedantic(lambda: calls.append(lib.spend(1)), rounds=3, iterations=2)
    benchmark.extra_info["gtx_metrics"] = [0.25] * len(calls)

def test_wrong(benchmark):
    assert benchmark.pedantic(lambda: lib.spend(1) or "no", rounds=9) == "yes"
"""
SETS_AT_IMPORT = """
import lib
lib.spend = lambda seconds, spend=lib.spend: spend(10 * seconds)

def test_setting(benchmark):
    benchmark(lib.spend, 1)
"""


@pytest.fixture
def project(pair, monkeypatch):
    """Only the plugins that a test names are loaded, which saves most of a session's start."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pair.share_packages()

    def commit(base, head=None):
        pair.repository.commit({".gitignore": "__pycache__", **base})
        pair.repository.git("switch", "--quiet", "--create", "feature")
        pair.repository.commit(head)
        return pair

    return commit


def test_tests_mean_what_they_mean_in_pytest_and_have_the_readers_names(
    project, tmp_path, monkeypatch
):
    options = f"{TIMER} -p xdist -p pytest_cov -n 2 --cov --benchmark-disable -x"
    files = {
        "pytest.ini": f"[pytest]\naddopts = {options}",
        "conftest.py": CONFTEST,
        "tests/test_fixtures.py": FIXTURES,
        "tests/test_calls.py": CALLS,
        "tests/test_a_setting.py": SETS_AT_IMPORT,
    }
    pair = project(files)
    (run,) = pair.run(pytest="tests --cost 5")
    results = {result.name: result for result in run.results}
    assert {name: one.value for name, one in results.items() if one.status is Status.OK} == {
        "sized(size=2, shape=flat)": 10,
        "sized(id=3-shape1)": 15,
        "counted": 5,
        "consuming": 6,
        "first_call": 7,
        "device": 0.25,
        "setting": 10,
    }
    assert results["sized(id=3-shape1)"].facts == {"cells": 3, "rate": 1 / 15}
    assert (results["marked"].status, results["marked"].reason) == (Status.SKIPPED, "by conftest")
    assert (results["expected"].status, results["expected"].reason) == (
        Status.SKIPPED,
        "xfail: known",
    )
    assert results["wrong"].status is Status.FAILED
    assert "'no' == 'yes'" in results["wrong"].reason

    # Three rows use the session fixture, in a calibration and three rounds.
    log = Counter(text for _, _, text in pair.log())
    assert log["grid"] == log["grid-gone"] <= 6
    assert not log["no-benchmark"]

    saved = tmp_path / "saved.json"
    plain = f"-o addopts= {TIMER} --benchmark-max-time=1e-9 --benchmark-json={saved}"
    command = [pair.pythons["head_python"], "-m", "pytest", *plain.split()]
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # pytest-benchmark would not measure
    # Its calibration would wait for the test's clock to move.
    subprocess.run([*command, "-k", "counted or device"], check=True)
    old = pytest_benchmark.read(json.loads(saved.read_text()), None)
    assert old.environment == run.environment
    assert [(one.key, one.version) for one in old.results] == [
        (results[name].key, results[name].version) for name in ("counted", "device")
    ]


THREADED = """
import lib, pytest, threading

@pytest.fixture(scope="session")
def pool():
    lib.log("pool")
    end = threading.Event()
    threading.Thread(target=end.wait).start()
    yield
    end.set()
    lib.log("pool-gone")

@pytest.fixture
def field(pool):
    lib.log("field")
    yield
    lib.log("field-gone")

@pytest.mark.parametrize("size", [0, 1, 2, 3])
def test_sized(benchmark, field, size):
    if not size:
        pytest.skip("empty")
    benchmark(lib.spend, size)
"""


def test_a_shared_fixture_that_rules_out_a_fork_is_still_paid_once_a_worker(project):
    pair = project({"test_threaded.py": THREADED})
    (run,) = pair.run(pytest=TIMER)
    assert [result.value for result in run.results] == [None, 1, 2, 3]
    log = Counter(text for _, _, text in pair.log())
    assert log["pool"] == log["pool-gone"] == len({process for _, process, _ in pair.log()})
    assert log["field"] == log["field-gone"] >= 2 * log["pool"]


PAIRED = """
import lib, pytest, solver

SIZE = {size}

def test_slower(benchmark):
    benchmark(solver.solve)

def test_resized(benchmark):
    benchmark(lib.spend, SIZE)

def test_stock(benchmark):
    stock = list(range(5))
    benchmark.pedantic(lambda: lib.spend(1 + 0 * stock.pop()), rounds=2, iterations=2)

def test_device(benchmark):
    benchmark.pedantic(lib.spend, (1,), rounds=2, iterations=2)
    benchmark.extra_info["gtx_metrics"] = [lib.pick(0.5, 0.75)] * 5

def test_answer(benchmark):
    assert benchmark(lambda: lib.spend(1) or solver.ANSWER) == 42
"""
SOLVER = "import lib\nANSWER = {}\n\ndef solve():\n    lib.spend({})\n"
OPTIONAL = """
import lib, pytest
pytest.importorskip("extension")

def test_optional(benchmark):
    benchmark(lib.spend, 1)
"""


@pytest.mark.slow
def test_a_change_is_judged_row_by_row_with_heads_tests_on_each_sides_code(project, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "not-for-the-tests")
    # The working tree comes first on both sides' path, as with an editable install.
    monkeypatch.setenv("PYTHONPATH", f"{Path.cwd()}/src{os.pathsep}{Path.cwd()}")
    pair = project(
        {
            "src/solver.py": SOLVER.format(42, 1),
            "src/extension.py": "",
            "tests/__init__.py": "",
            "tests/conftest.py": "import os\nassert 'GITHUB_TOKEN' not in os.environ",
            "tests/test_paired.py": PAIRED.format(size=1),
            "tests/test_optional.py": OPTIONAL,
        },
        {
            "src/solver.py": SOLVER.format(41, 2),
            "src/extension.py": None,
            "tests/test_paired.py": PAIRED.format(size=3),
            # Base must not find it above its checkout.
            "pytest.ini": "[pytest]\nmarkers = new",
        },
    )
    # A plugin imports the tests' package before pytest does.
    arguments = f"tests -p tests {TIMER}"
    comparison = pair.measure(pytest=arguments)
    rows = {row.name.partition("::test_")[2]: row for row in comparison.rows}
    assert {name: (row.verdict, row.base, row.head) for name, row in rows.items()} == {
        "slower": (Verdict.REGRESSED, 1, 2),
        "resized": (Verdict.UNCHANGED, 3, 3),
        "stock": (Verdict.UNCHANGED, 1, 1),
        "device": (Verdict.REGRESSED, 0.5, 0.75),
        "answer": (Verdict.BROKEN, 1, None),
        "optional": (Verdict.REMOVED, 1, None),
    }
    assert not rows["stock"].notes
    assert any("edits tests/test_paired.py" in note for note in comparison.notes)
    assert comparison.command_options == ("--pytest", arguments)


@pytest.mark.slow
def test_codspeeds_fixture_is_measured_and_a_row_that_head_loses_is_not_green(project):
    suite = """
        import lib, time, pytest
        time.perf_counter = lambda real=time.perf_counter: lib.now() + 1e-9 * real()

        def test_copy(codspeed_benchmark):
            step = lambda cost: lib.spend(cost) or cost
            assert codspeed_benchmark.pedantic(step, setup=lambda: ((2,), {})) == 2
    """
    files = {
        "perfwatch.toml": 'pytest = "-p codspeed --codspeed"',
        "conftest.py": "import pytest\n@pytest.fixture\ndef benchmark(codspeed_benchmark):\n"
        "    return codspeed_benchmark",
        "test_copy.py": textwrap.dedent(suite),
        "test_optional.py": OPTIONAL,
        "extension.py": "",
    }
    comparison = project(files, {"extension.py": None}).measure()
    row = next(row for row in comparison.rows if "test_copy" in row.name)
    assert (row.verdict, row.head) == (Verdict.UNCHANGED, pytest.approx(2))
    assert "test_optional" in comparison.incomplete


def test_arguments_that_select_no_benchmark_get_pytests_own_words(project):
    pair = project({"test_plain.py": "def test_plain(): pass"})
    with pytest.raises(InputError, match="unrecognized arguments: --grid"):
        pair.measure(pytest="--grid")
    with pytest.raises(InputError, match="give --command or --pytest, but not both"):
        pair.measure(pytest="", command="true")
    with pytest.raises(InputError, match="--pytest: No closing quotation"):
        pair.measure(pytest="-k 'a")
    with pytest.raises(InputError, match="-E is not for a pytest suite"):
        perfwatch.run(pytest="", environments="virtualenv")
