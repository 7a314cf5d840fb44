"""How time and memory grow with the input, and what it costs to refuse one past a limit.

    python evaluation/limits.py

Growth is measured in this process, without starting Python: the best of three times, and the
peak of Python's allocations. Refusals are whole commands, under a cap on memory and time.
"""

import gzip
import itertools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import chdir
from pathlib import Path

import perfwatch
from perfwatch.project import Project

USUAL = 2_000  # results a file, or ten a file in a folder
CAP_BYTES, CAP_SECONDS = 512 * 2**20, 10
TIMES = [1.0 + index / 7 for index in range(10)]
TEN = list("0123456789")
PLACE = {"machine": "gpu", "environment": "py3.12", "measured_at": "2024-01-01T00:00:00Z"}
NVBENCH_STATE = {
    "device": 0,
    "summaries": [{"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "1.5"}]}],
}


def each(size, entry):
    return {f"suite.time_{index}": entry for index in range(size)}


def entries(size):
    entry = {"params": {"n": "1"}, "status": "ok", "unit": "seconds", "value": 1.5}
    return [{"benchmark": name, **entry} for name in each(size, None)]


def asv(results, number=0, **fields):
    header = {"version": 2, "commit_hash": f"{number:08x}" * 5, "params": {"machine": "gpu"}}
    columns = ["result", "params", "samples"]
    return {**header, "result_columns": columns, "results": results, **fields}


FORMATS = {
    "asv 2": lambda size: asv(each(size // 10, [TIMES, [TEN], [TIMES] * 10])),
    "asv 1": lambda size: asv(each(size // 10, {"result": TIMES, "params": [TEN]}), version=1),
    "GT4Py": lambda size: {
        name: {"metadata": {"name": name}, "metrics": {"compute": TIMES}}
        for name in each(size, None)
    },
    "Bencher": lambda size: each(size, {"latency": {"value": 1.5}}),
    "pytest-benchmark": lambda size: {
        "machine_info": {},
        "benchmarks": [
            {"fullname": name, "stats": {"median": 1.5, "data": TIMES}} for name in each(size, None)
        ],
    },
    "BenchmarkTools": lambda size: [
        "BenchmarkGroup",
        {"data": each(size, ["Trial", {"times": TIMES}])},
    ],
    "NDSL": lambda size: {"setup": {}, "times": each(size, {"times": [TIMES, TIMES]})},
    "nvbench": lambda size: {
        "meta": {"version": {"json": {"major": 1}}},
        "devices": [{"id": 0, "name": "gpu"}],
        "benchmarks": [{"name": name, "states": [NVBENCH_STATE]} for name in each(size, None)],
    },
    "Google Benchmark": lambda size: {
        "context": {"num_cpus": 1},
        "benchmarks": [{"name": f"{name}/8", "real_time": 1.5} for name in each(size, None)],
    },
    "hyperfine": lambda size: {
        "results": [{"command": name, "times": TIMES} for name in each(size, None)]
    },
    "pyperf": lambda size: {
        "version": "1.0",
        "benchmarks": [
            {"metadata": {"name": name}, "runs": [{"values": TIMES}]} for name in each(size, None)
        ],
    },
    "kernel report": lambda size: {"perfwatch_kernels": 1, **PLACE, "results": entries(size)},
    "run file": lambda size: {
        "perfwatch_run": 1,
        "run": {"source": "script", **PLACE, "results": entries(size)},
    },
}
PAST_THE_LIMITS = {
    "a file of 1 GiB": ("x.json", 2**30),
    "gzip that unpacks to 10 GiB": ("x.json", gzip.compress(bytes(2**20)) * 10 * 2**10),
    "a million levels": ("x.json", "[" * 10**6),
    "10^12 combinations": ("x.json", json.dumps(asv({"a": [None, [TEN] * 12]}))),
    "1,000 grids of 10^5": ("x.json", json.dumps(asv(each(1000, [None, [TEN] * 5])))),
    "10^5 names of 1 MB": ("x.json", json.dumps(asv({"a" * 10**6: [None, [TEN] * 5]}))),
    "a perfwatch.toml of 1 GiB": ("perfwatch.toml", 2**30),
    "a key of 100,000 parts": ("perfwatch.toml", "a." * 10**5 + "a = 1"),
    "an asv.conf.json of 100,000 levels": ("asv.conf.json", "[" * 10**5),
}
DATABASES = (f"{number}.db" for number in itertools.count())


def ingest():
    done = perfwatch.ingest("input", unit="ms", db=next(DATABASES))
    if done.problems or not done.values:
        sys.exit(f"not stored: {done.problems}")


def one_file(document):
    def prepare(size):
        Path("input").write_text(json.dumps(document(size)))
        return ingest

    return prepare


def folder(size):
    """The worst case for telling environments apart: a pin moves at every commit."""
    Path("input").mkdir()
    for number in range(size // 10):
        document = asv(each(10, [[1.5]]), number, requirements={"numpy": str(number)})
        Path(f"input/{number:08x}-numpy{number}.json").write_text(json.dumps(document))
    return ingest


def export(size):
    folder(size)
    perfwatch.ingest("input")

    def work():
        with Path(os.devnull).open("w") as nowhere:
            perfwatch.export_csv(nowhere)

    return work


def configuration(size):
    tables = (f'[[benchmark]]\npattern = "{name}"\n' for name in each(size // 20, None))
    Path("perfwatch.toml").write_text("".join(tables))
    Path("asv.conf.json").write_text(json.dumps({"repo": ".", "matrix": each(size // 20, [])}))
    return lambda: (Project.find().config, Project.find().asv)


def cost(prepare, size):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        work, times = prepare(size), []
        for _ in range(3):
            started = time.perf_counter()
            work()
            times.append(time.perf_counter() - started)
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return min(times), peak / 1e6


def refusal(name, content):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        if isinstance(content, int):
            Path(name).touch()
            os.truncate(name, content)
        else:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        command = ["ingest", name] if name == "x.json" else ["changes"]
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "perfwatch", *command],
            preexec_fn=cap,
            timeout=CAP_SECONDS,
            capture_output=True,
            text=True,
        )
    if done.returncode != 2 or "limit" not in done.stderr:
        sys.exit(f"not refused: {done.stderr}")
    return time.perf_counter() - started


def main():
    os.environ.pop("PERFWATCH_DB", None)
    cases = {name: one_file(document) for name, document in FORMATS.items()}
    cases |= {"asv folder": folder, "export": export, "configuration": configuration}
    print(f"{'':18}{'usual':>19}{'ten times':>19}   growth of time, of memory")
    for name, prepare in cases.items():
        costs = cost(prepare, USUAL), cost(prepare, 10 * USUAL)
        cells = "".join(f"{seconds:8.3f} s {megabytes:5.1f} MB" for seconds, megabytes in costs)
        growth = "".join(f"{large / small:8.1f}" for small, large in zip(*costs, strict=True))
        print(f"{name:18}{cells}{growth}", flush=True)
    print(f"\nRefused with exit code 2, in at most {CAP_BYTES >> 20} MiB:")
    for name, (file, content) in PAST_THE_LIMITS.items():
        print(f"{name:36}{refusal(file, content):5.1f} s", flush=True)


if __name__ == "__main__":
    main()
