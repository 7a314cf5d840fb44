"""One fault costs one row."""

import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

import perfwatch

from ..support.processes import survivors

pytestmark = pytest.mark.slow

QUICK_TO_GIVE_UP = "compile_timeout = 1"


@pytest.fixture
def quick_proof(monkeypatch):
    """For faults that always occur: one pair of processes confirms each, in place of eight."""
    monkeypatch.setattr("perfwatch.measure.engine.failures.pairs_for_broken", lambda rows: 1)


def test_crashes_hangs_and_noise_cost_their_own_rows(pair, command, quick_proof):
    pair.write(
        """
        import ctypes
        def on_head(): return lib.SIDE == "head"
        def time_raises():
            if on_head(): raise ValueError("wrong shape")
        def time_segfault():
            if on_head(): ctypes.string_at(0)
        def time_exits():
            if on_head(): os._exit(0)
        def time_spins():
            while on_head(): pass
        time_spins.timeout = 1
        def track_text(): return lib.pick(1, "fast")
        def time_odd_bytes(): assert not on_head(), os.fsdecode(b"caf\\xe9")
        def time_fixed(): assert on_head()
        def time_never(): raise KeyError("always")
        def time_noisy():
            os.write(1, b'{"value": 9}\\n\\xff' * 5000)
            sys.stdin.read()
            lib.spend(1)
        """,
        config=QUICK_TO_GIVE_UP,
    )
    done = command(*pair.arguments, "--format", "json")
    rows = {row["benchmark"][6:]: row for row in json.loads(done.out)["rows"]}
    assert done.code == 1
    expected = {
        "time_raises": ("broken", "ValueError: wrong shape"),
        "time_segfault": ("broken", "signal 11"),
        "time_exits": ("broken", "exit code 0"),
        "time_spins": ("broken", "timed out (timeout 1 s)"),
        "track_text": ("broken", "not a number"),
        "time_odd_bytes": ("broken", "caf?"),
        "time_fixed": ("fixed", "AssertionError"),
        "time_never": ("failed", "KeyError"),
        "time_noisy": ("unchanged", ""),
    }
    assert {name: row["verdict"] for name, row in rows.items()} == {
        name: verdict for name, (verdict, _) in expected.items()
    }
    for name, (_, words) in expected.items():
        assert words in (rows[name]["reason"] or "")


def test_a_row_that_another_one_poisons_is_measured_alone(pair):
    pair.write("""
        poisoned = []
        def time_a_poisons():
            poisoned.extend(lib.pick([], [1]))
            lib.spend(1)
        def time_b_suffers():
            assert not poisoned
            lib.spend(1)
    """)
    assert set(pair.verdicts().values()) == {"unchanged"}


def test_a_failure_in_a_later_round_is_confirmed_and_ends_the_row(pair, tmp_path):
    pair.write(f"""
        class Kernel:
            def setup(self):
                lib.log("setup")
                processes = {{l.split()[1] for l in open({str(tmp_path / "log")!r}) if "head" in l}}
                assert lib.SIDE == "base" or len(processes) < 3, "worn out"
            def time_it(self): lib.spend(1)
    """)
    row = pair.rows()["Kernel.time_it"]
    assert row.verdict == "broken" and "worn out" in row.reason
    # Two that worked, the one that failed, and the six that prove a single row broken.
    assert len({process for side, process, _ in pair.log() if side == "head"}) == 9


def test_new_removed_and_edited_benchmarks(pair, quick_proof):
    pair.write(
        """
        def time_edited(): lib.spend(5)
        def time_new(): lib.spend(1)
        def time_new_crash(): raise ValueError
        def time_new_api():
            assert lib.SIDE == "head"
            lib.spend(1)
        def time_grown(n): lib.spend(n)
        time_grown.params = [1, 2]
        """,
        """
        def time_edited(): lib.spend(1)
        def time_old(): lib.spend(1)
        def time_new_api(): lib.spend(1)
        def time_grown(n): lib.spend(n)
        time_grown.params = [2]
        """,
    )
    rows = pair.rows()
    assert {name: row.verdict for name, row in rows.items()} == {
        "time_edited": "unchanged",
        "time_new": "new",
        "time_new_crash": "broken",
        "time_new_api": "incomparable",
        "time_old": "removed",
        "time_grown(param1=1)": "new",
        "time_grown(param1=2)": "unchanged",
    }
    assert rows["time_edited"].base == 5 and "edited" in rows["time_edited"].notes[0]


def test_where_heads_suite_cannot_run_on_base_both_run_bases(pair, quick_proof):
    body = "def time_it(): lib.spend(SIZE)"
    pair.write(f"assert lib.SIDE == 'head'\nSIZE = 2\n{body}", f"SIZE = 1\n{body}")
    row = pair.rows()["time_it"]
    assert (row.verdict, row.head) == ("unchanged", 1)


def test_a_late_failure_of_both_sides_is_not_blamed_on_head(pair, tmp_path):
    pair.write(f"""
        def time_it():
            lib.log("call")
            processes = {{l.split()[1] for l in open({str(tmp_path / "log")!r}) if lib.SIDE in l}}
            assert len(processes) < lib.pick(6, 2)
    """)
    assert pair.verdicts() == {"time_it": "failed"}


def test_everything_is_new_where_base_has_no_suite(pair):
    pair.repository.commit({"README": ""})
    pair.repository.git("tag", "before")
    pair.write("def time_it(): assert lib.SIDE == 'head'")
    comparison = perfwatch.continuous("before", "HEAD", **pair.pythons)
    assert [row.verdict for row in comparison.rows] == ["new"] and not comparison.shortfall


def test_a_module_that_does_not_import_breaks_its_own_rows(pair, quick_proof):
    faults = {"raises": "import missing_module", "aborts": "import os; os.abort()"}
    rows = "def track_a(): return 1\ndef track_b(): return 1"
    base = {f"benchmarks/{n}.py": rows for n in faults}
    head = {f"benchmarks/{new}{n}.py": text for n, text in faults.items() for new in ("", "new_")}
    pair.write("def time_good(): lib.spend(1)", base_files=base, head_files=head)
    broken = [row.format(n) for n in faults for row in ("{}.track_a", "{}.track_b", "new_{}")]
    assert pair.verdicts() == {"time_good": "unchanged"} | dict.fromkeys(broken, "broken")


def test_a_row_that_fails_in_a_fork_gets_a_new_interpreter(pair):
    pair.write("""
        CONTEXT = os.getpid()
        def time_it():
            assert os.getpid() == CONTEXT, "forked after the context was made"
            lib.spend(1)
    """)
    assert pair.verdicts() == {"time_it": "unchanged"}


def test_each_side_compiles_once_into_its_own_cache_outside_the_timeout(pair):
    pair.write("""
        def time_it():
            built = os.path.join(os.environ["GT_CACHE_ROOT"], "kernel")
            if not os.path.exists(built):
                lib.log(built)
                time.sleep(1.5)
                open(built, "w").write(lib.SIDE)
            assert open(built).read() == lib.SIDE
            lib.spend(1)
        time_it.timeout = 1
    """)
    for _ in range(2):
        assert pair.verdicts() == {"time_it": "unchanged"}
    (_, _, base), (_, _, head) = pair.log()
    assert base != head and len(base) == len(head)


ONE_PROCESS_AT_A_TIME = """
    import fcntl
    class Kernel:
        params = [1, 2, 3]
        def setup(self, n):
            global gpu
            if "gpu" not in globals():
                gpu = open({lock!r}, "w")
                try:
                    fcntl.flock(gpu, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError:
                    lib.log("refused")
                    raise
        def time_it(self, n): lib.spend(lib.pick(1, 1.2 if n == 3 else 1))
"""


@pytest.mark.parametrize("known_by", ["flag", "driver", "failure"])
def test_a_device_that_admits_one_process(pair, tmp_path, nvidia_smi, known_by):
    pair.write(ONE_PROCESS_AT_A_TIME.format(lock=str(tmp_path / "gpu")))
    if known_by == "driver":
        nvidia_smi("0, GPU-aa, NVIDIA H100, 570.1, Exclusive_Process")
    comparison = pair.measure(exclusive=known_by == "flag")
    assert [row.verdict for row in comparison.rows] == ["regressed", "unchanged", "unchanged"]
    assert any("alternated by process" in note for note in comparison.notes)
    assert bool(pair.log()) == (known_by == "failure")


def test_the_waiting_side_is_stopped(pair, tmp_path):
    pair.write(f"""
        def time_it():
            lib.log("call")
            lib.spend(1)
            others = [l.split()[1] for l in open({str(tmp_path / "log")!r}) if lib.SIDE not in l]
            while others and os.path.exists(f"/proc/{{others[-1]}}"):
                if open(f"/proc/{{others[-1]}}/stat").read().split()[2] == "T":
                    return lib.log("stopped")
    """)
    assert pair.verdicts() == {"time_it": "unchanged"}
    assert {side for side, _, text in pair.log() if text == "stopped"} == {"base", "head"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_signal_keeps_the_rounds_and_leaves_no_process(pair, tmp_path, stop):
    pair.write(f"""
        import subprocess
        def time_it():
            lib.log("call")
            lib.spend(1)
            with open({str(tmp_path / "draws")!r}, "a+") as draws:
                print(os.environ.get("PERFWATCH_ADDRESSES"), file=draws)
                draws.seek(0)
                rounds = len(set(draws)) - 1
            if rounds > 2:
                child = subprocess.Popen(["sleep", "600"], start_new_session=True)
                lib.log(child.pid)
                time.sleep(600)
    """)
    command = [sys.executable, "-m", "perfwatch", *pair.arguments, "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None and all(text == "call" for _, _, text in pair.log()):
            time.sleep(0.05)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        printed = json.load(process.stdout)
    assert process.returncode == 3 and "interrupted" in printed["incomplete"]
    assert family and not survivors(member.pid for member in family)
    stored = perfwatch.compare("main", "HEAD")
    assert stored.rows[0].rounds == 2 and stored.shortfall
