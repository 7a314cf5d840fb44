"""What turns inside a call gain, and what they cost, by the length of a slice.

Two new Pythons make a call each, whole or in slices. Head does 5% more work, or for `cache use`
the same work on twice the data. The table has head / base with its standard deviation, and base's
time against that of a whole call.

    python evaluation/slices.py [--pairs 8] [--seconds 1]
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial

from perfwatch.measure.workers import slices

WORKER = """\
import sys, time, numpy as np
data = np.ones({doubles})
def step():
    {step}
for line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(line)):
        step()
    print(time.perf_counter() - start, time.monotonic(), flush=True)
"""
MULTIPLY = "np.multiply(data, 1.0, out=data)"
# A step, base's and head's number of doubles, and head's steps for one of base's.
KINDS = {
    "interpreter": ("sum(n * n % 7 for n in range(10_000))", 1, 1, 1.05),
    "memory": (MULTIPLY, 8_000_000, 8_000_000, 1.05),
    "cache use, 0.75 to 1.5 MB": (MULTIPLY, 96_000, 192_000, 0.5),
    "cache use, 12 to 24 MB": (MULTIPLY, 1_500_000, 3_000_000, 0.5),
}
SLICES = (None, 0.01, 0.03, 0.1)


def one_call(worker: subprocess.Popen[str], steps: int, times: dict, call: slices.Call) -> None:
    print(steps, file=worker.stdin, flush=True)
    call.follow(worker.pid, worker.stdout.fileno(), 600, time.monotonic() + 600)
    seconds, ended = map(float, worker.stdout.readline().split())
    times[worker] = call.own_seconds(seconds, ended) if call.is_in_turns else seconds


@contextlib.contextmanager
def worker(step: str, doubles: int) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-c", WORKER.format(doubles=doubles, step=step)]
    # Two calls that write to one log would get no slices.
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, process_group=0, text=True, **pipes) as process:
        one_call(process, 20, {}, slices.Call())
        yield process


def measure(kind: str, pairs: int, seconds: float) -> list[str]:
    step, small, large, more = KINDS[kind]
    with worker(step, small) as base:
        times, steps = {base: 0.0}, 10
        while times[base] < seconds / 4:
            one_call(base, steps := 2 * steps, times, slices.Call())
        steps = 20 * max(1, round(steps * seconds / times[base] / 20))
    found = {length: [] for length in SLICES}
    for number in range(pairs):
        with worker(step, small) as base, worker(step, large) as head:
            calls = [partial(one_call, base, steps, times)]
            calls.append(partial(one_call, head, round(steps * more), times))
            order, whole = calls[:: (-1) ** number], [slices.Call(), slices.Call()]
            for length in SLICES:
                slices.SLICE_SECONDS = length or SLICES[1]
                for call, observed in () if length else zip(order, whole, strict=True):
                    call(observed)
                if not length or slices.Turns(whole).run(*order):
                    found[length].append((times[base], times[head] / times[base] - 1))
    usual = statistics.median(own for own, _ in found[None])
    return [
        f"{statistics.median(change for _, change in one):+.1%} "
        f"± {statistics.stdev(change for _, change in one):.1%}, "
        f"{statistics.median(own for own, _ in one) / usual:.2f}"
        for one in found.values()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", help="parts of their names; by default all")
    parser.add_argument("--pairs", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=1)
    options = parser.parse_args()
    lengths = " | ".join(f"{length * 1000:g} ms" for length in SLICES[1:])
    print(f"| bound by | whole calls | {lengths} |\n|---" + "|--:" * len(SLICES) + "|")
    for kind in KINDS:
        if any(part in kind for part in options.kinds or [""]):
            cells = measure(kind, options.pairs, options.seconds)
            print(f"| {kind} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
