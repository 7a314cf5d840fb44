"""What one address layout for both sides does to a round's noise, and whether it favours a side.

Head has an edit that moves its objects and frames, and adds no work. Each edit gets rounds with the
system's own addresses, and with perfwatch's draw. A lasting effect would show as an edit whose
rounds are far from zero in the median.

    python evaluation/layouts.py
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from perfwatch.measure.workers import addresses
from perfwatch.measure.workers.variables import DRAW, STARTUP, layout
from perfwatch.model.ratios import log_ratio

TURNS, WARM_UP = 40, 5
SIDE = """\
import os, sys, time
KEPT = [bytes(size % 900) for size in range({objects})]
def work():
    total = 0
    for number in range(20_000):
        total += number * number % 7
def sample({arguments}):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
for _ in sys.stdin:
    print(sample(), flush=True)
"""


def write_side(file: Path, objects: int, arguments: int) -> Path:
    unused = ", ".join(f"unused_{number}=0" for number in range(arguments))
    file.write_text(SIDE.format(objects=objects, arguments=unused))
    return file


def one_round(sides: list[Path], *, is_shared: bool) -> float:
    """Head's change, as a log."""
    environ = os.environ | layout(random.SystemRandom(), {}) | {"PYTHONPATH": str(STARTUP)}
    if not is_shared:
        del environ[DRAW]
    with ExitStack() as cleanup:
        started = {}
        for side in random.sample(sides, 2):
            with addresses.drawn(environ) as (variables, descriptors):
                process = subprocess.Popen(
                    [sys.executable, side],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    bufsize=0,
                    env=environ | variables,
                    pass_fds=descriptors,
                )
            started[side] = cleanup.enter_context(process)
        turns = [{side: turn(one) for side, one in started.items()} for _ in range(TURNS)]
    return statistics.median(log_ratio(*map(one.__getitem__, sides)) for one in turns[WARM_UP:])


def turn(process: subprocess.Popen[bytes]) -> float:
    assert process.stdin and process.stdout
    process.stdin.write(b"\n")
    return float(process.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--edits", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=11)
    options, generator = parser.parse_args(), random.Random(0)
    found: dict[bool, list[list[float]]] = {False: [], True: []}
    with tempfile.TemporaryDirectory() as folder:
        base = write_side(Path(folder, "base.py"), 0, 0)
        for _ in range(options.edits):
            edit = generator.randrange(3000), generator.randrange(30)
            sides = [base, write_side(Path(folder, "head.py"), *edit)]
            for is_shared, edits in found.items():
                edits.append([one_round(sides, is_shared=is_shared) for _ in range(options.rounds)])
    print(
        "| addresses | a round's median error | rounds off by over 3% | largest median of an edit |"
    )
    print("|---|--:|--:|--:|")
    for is_shared, edits in found.items():
        errors = [abs(change) for rounds in edits for change in rounds]
        print(
            f"| {'one draw for both' if is_shared else 'left to the system'} "
            f"| {statistics.median(errors):.2%} "
            f"| {sum(error > 0.03 for error in errors)} of {len(errors)} "
            f"| {max(abs(statistics.median(rounds)) for rounds in edits):.1%} |"
        )


if __name__ == "__main__":
    main()
