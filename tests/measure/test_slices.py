"""Turns inside a call. Which rows get them depends on what they do, and not on how fast."""

import shlex
import socket
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest

import perfwatch
from perfwatch.measure.engine.state import IN_SLICES, IN_WHOLE_CALLS, WAITS
from perfwatch.measure.workers import addresses, threads
from perfwatch.measure.workers.slices import Call, Turns, goes_by_clock
from perfwatch.measure.workers.variables import DRAW

pytestmark = pytest.mark.skipif(not threads.can_be_seen(), reason="only Linux shows the threads")

COMPUTE = """
import os, signal, socket, subprocess, sys, threading, time
def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass
"""
CHILD = """
resumed = []
signal.signal(signal.SIGCONT, lambda *_: resumed.append(1))
start = time.perf_counter()
{}
print(time.perf_counter() - start, time.monotonic(), len(resumed), flush=True)
"""


def run(code, found, call):
    """Adds its own seconds, its seconds by the wall clock, and how often it was paused."""
    command = [sys.executable, "-I", "-S", "-c", COMPUTE + CHILD.format(code)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) as child:
        call.follow(child.pid, child.stdout.fileno(), 600, time.monotonic() + 600)
        seconds, ended, pauses = map(float, child.stdout.read().split())
    found[code] = call.own_seconds(seconds, ended), seconds, pauses


def in_turns(first, second):
    found, usual = {}, Call()
    turns = Turns([usual, usual])
    return turns.run(partial(run, first, found), partial(run, second, found)), found


def test_each_call_is_charged_for_its_own_time_only():
    is_valid, found = in_turns("compute(0.2)", "compute(0.4)")
    (short, wall, pauses), (long, _, _) = found["compute(0.2)"], found["compute(0.4)"]
    assert is_valid and pauses > 2 and short < 0.8 * wall
    assert long / short == pytest.approx(2, rel=0.3)


def test_a_child_that_left_the_group_is_paused_too(tmp_path):
    code = COMPUTE + CHILD.format("compute(0.2)")
    start = f"subprocess.run([sys.executable, '-S', '-c', {code!r}], start_new_session=True, "
    is_valid, _ = in_turns(start + f"stdout=open({str(tmp_path / 'out')!r}, 'w'))", "compute(0.3)")
    assert is_valid and int((tmp_path / "out").read_text().split()[2]) > 2


SPINNING = "threading.Thread(target=compute, args=[9], daemon=True).start(); "


@pytest.mark.parametrize(
    "code",
    [
        "time.sleep(0.6)",
        "threading.Event().wait(0.6)",
        SPINNING + "time.sleep(0.6)",
        "held = socket.create_connection(('127.0.0.1', PORT)); compute(0.2)",
        "held = open('/dev/zero'); compute(0.2)",
    ],
)
def test_a_call_that_waits_or_reaches_outside_gets_no_slices(code, monkeypatch):
    monkeypatch.setattr(threads, "_DEVICE", threads.re.compile("/dev/zero"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = code.replace("PORT", str(server.getsockname()[1]))
        run(code, {}, call := Call())
        assert not call.only_computed
        assert not in_turns("compute(0.1)", code)[0]


def test_calls_that_write_to_one_file_do_not_count(tmp_path):
    code = f"held = open({str(tmp_path / 'out')!r}, '{{}}'); compute(0.15)"
    assert not in_turns(code.format("w"), code.format("a"))[0]
    assert in_turns(code.format("r"), code.format("rb"))[0]


def test_a_process_that_has_a_device_open_is_never_paused(monkeypatch):
    monkeypatch.setattr(threads, "_DEVICE", threads.re.compile("/dev/"))
    stops = []
    monkeypatch.setattr(Call, "stop", lambda call: stops.append(call))
    with open("/dev/zero") as device:  # noqa: PTH123
        monkeypatch.setattr(subprocess, "Popen", partial(subprocess.Popen, stdin=device))
        assert not in_turns("compute(0.1)", "compute(0.1)")[0]
    assert not stops


@pytest.mark.parametrize(
    ("file", "is_device"),
    [("nvidia0", True), ("kfd", True), ("infiniband/uverbs0", True), ("shm/a (deleted)", False)],
)
def test_what_counts_as_a_device(file, is_device):
    assert bool(threads._DEVICE.match(f"/dev/{file}")) is is_device


@pytest.mark.parametrize(
    ("seconds", "cpu_seconds", "is_found"),
    [(2.03, 1.0, True), (4.0, 2.0, False), (2.6, 1.3, False), (2.0, 2.0, False)],
)
def test_a_loop_that_waits_for_a_time_of_day_is_found_out(seconds, cpu_seconds, is_found):
    undisturbed = SimpleNamespace(seconds=2, usage=SimpleNamespace(cpu_seconds=2))
    paused = SimpleNamespace(seconds=seconds, usage=SimpleNamespace(cpu_seconds=cpu_seconds))
    assert goes_by_clock(undisturbed, paused) == is_found


@pytest.mark.slow
def test_a_head_that_begins_to_sleep_gets_whole_calls_and_shows_in_full(pair):
    pair.write(
        COMPUTE
        + """
del timer
def time_computes():
    lib.log("once")
    compute(lib.pick(0.26, 0.52))
    if lib.SIDE == "head" and lib.count("once") == 6: time.sleep(0.3)
def time_sleeps_later():
    lib.log("call")
    compute(0.26)
    if lib.SIDE == "head" and lib.count("call") > 2: time.sleep(1)
"""
    )
    rows = pair.rows(threshold=30)
    computes, sleeps = rows["time_computes"], rows["time_sleeps_later"]
    assert (computes.verdict, computes.notes) == ("regressed", (IN_SLICES,))
    assert computes.base == pytest.approx(0.26, rel=0.3)
    assert (sleeps.verdict, sleeps.notes) == ("regressed", (IN_WHOLE_CALLS, f"head: {WAITS}"))
    assert sleeps.head - sleeps.base > 0.75


@pytest.mark.slow
def test_a_pytest_benchmark_is_run_in_slices(pair, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pair.share_packages()
    test = "def test_it(benchmark): benchmark.pedantic(compute, [lib.pick(0.26, 0.52)])"
    pair.write("", base_files={"test_it.py": f"import lib{COMPUTE}{test}"}, head_files={"a": ""})
    (row,) = pair.measure(pytest="test_it.py -p pytest_benchmark.plugin").rows
    assert (row.verdict, row.notes) == ("regressed", (IN_SLICES,))
    assert row.base == pytest.approx(0.26, rel=0.3)


@pytest.mark.slow
def test_a_program_is_run_in_slices_and_a_python_at_shared_addresses(repository, monkeypatch):
    monkeypatch.chdir(repository.path)
    log = repository.path.with_name("log")
    model = """
import sys, time
print(id(sys.modules) >> 12, file=open(sys.argv[1], "a"), flush=True)
while time.process_time() < {}: pass
"""
    repository.commit({"model.py": model.format(0.26)})
    repository.commit({"model.py": model.format(0.52)})
    command = shlex.join([sys.executable, "model.py", str(log)])
    (row,) = perfwatch.continuous("HEAD~1", command=command, bench="wall_time", explain=False).rows
    assert (row.verdict, row.notes) == ("regressed", (IN_SLICES,))
    assert row.base == pytest.approx(0.28, rel=0.3)
    with addresses.drawn({DRAW: "1"}) as (may_draw, _):
        places = Counter(log.read_text().split())
        assert (list(places.values()).count(2) >= row.rounds - 1) is bool(may_draw)
