"""The same model in NumPy. It writes its timers in Bencher's format, as ICON's OpenACC code does.

python reference.py numpy.json
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from case import DIFFUSIVITY, SIZE, STEPS, WIND, initial_tracer


def advection(q: np.ndarray, out: np.ndarray) -> None:
    out[1:-1, 1:-1] = q[1:-1, 1:-1] - WIND * (q[1:-1, 1:-1] - q[:-2, 1:-1])


def diffusion(q: np.ndarray, out: np.ndarray) -> None:
    around = q[:-2, 1:-1] + q[2:, 1:-1] + q[1:-1, :-2] + q[1:-1, 2:]
    out[1:-1, 1:-1] = q[1:-1, 1:-1] + DIFFUSIVITY * (around - 4 * q[1:-1, 1:-1])


def main(file: Path) -> None:
    q, moved = initial_tracer(SIZE), initial_tracer(SIZE)
    seconds = {advection: 0.0, diffusion: 0.0}
    for _ in range(STEPS):
        for kernel, fields in ((advection, (q, moved)), (diffusion, (moved, q))):
            start = time.perf_counter()
            kernel(*fields)
            seconds[kernel] += time.perf_counter() - start
    timers = {
        kernel.__name__: {"latency": {"value": 1e3 * total / STEPS}, "num_calls": {"value": STEPS}}
        for kernel, total in seconds.items()
    }
    file.write_text(json.dumps(timers, indent=2))
    print(f"The tracer's peak is {q.max():.9f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
