"""What paired runs say under simulated noise, where the truth is known.

perfwatch's own order of turns, allocation and verdicts see simulated samples, and look after each
round. asv's own comparison sees the same noise as `asv continuous` would sample it: two processes
a side, in the order base, head, head, base, with five samples each.

    python evaluation/simulated.py
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from random import Random
from statistics import median
from typing import NamedTuple

import numpy as np
from asv.commands.compare import _is_result_better
from asv_runner.statistics import compute_stats
from numpy.typing import NDArray

from perfwatch.measure.engine.rounds import side_orders
from perfwatch.measure.engine.visits import Shape
from perfwatch.model.ratios import Finding, log_threshold
from perfwatch.verdicts.allocation import MAX_ROUNDS, allocate, tolerances
from perfwatch.verdicts.paired import Assessment, assess, is_useless

Floats = NDArray[np.float64]
# Log times of one process for each row, at the given moments: (random, rows, moments) -> table.
Process = Callable[[np.random.Generator, int, Floats], Floats]
Orders = Callable[[Random], Iterator[list[str]]]

# As for calls of 7 ms. A visit's fork and warm-up cost as much as two turns.
SHAPE, OVERHEAD = Shape(turns=6, fewest_turns=2, most_turns=9), 2
# asv's time is that of this many rounds of all rows, with the usual turns.
# Calibrating and starting cost these.
BUDGET_IN_ROUNDS, CALIBRATION_COST, START_COST = 16, 0.8, 0.05
ASV_FACTOR, ASV_SAMPLES = 1.1, 5
# asv's statistics are slow, and its rates need fewer runs to show.
ASV_SHARE_OF_RUNS = 10
SLOWDOWNS = np.log1p(np.array([0.01, 0.03, 0.05, 0.1, 0.2, 0.4]))


class Noise(NamedTuple):
    process: Process
    first_turn: float = 0  # what the side that goes first in a round loses, as a log
    drift: float = 0  # what the machine loses with each turn
    shared_gap: float = 0  # what both sides lose in half of the rounds, by their common draw
    on_head: Process | None = None  # where head's first row has another


def gaussian(random: np.random.Generator, rows: int, moments: Floats) -> Floats:
    return random.normal(0, 0.02, (rows, 1)) + random.normal(0, 0.04, (rows, len(moments)))


def heavy_tailed(random: np.random.Generator, rows: int, moments: Floats) -> Floats:
    stalls = random.pareto(1.5, (rows, len(moments))) * 0.02
    return random.standard_t(2, (rows, 1)) * 0.02 + np.minimum(stalls, 3)


def drifting(random: np.random.Generator, rows: int, moments: Floats) -> Floats:
    """The machine's speed swings by 20% within a run, and keeps falling."""
    return gaussian(random, rows, moments) / 2 + 0.2 * np.sin(moments) + 0.01 * moments


def two_level(
    random: np.random.Generator, rows: int, moments: Floats, gap: float = 0.13, slow: float = 0.5
) -> Floats:
    """Each process settles on one of two levels for each row. `slow` is the upper one's share."""
    levels = np.log1p(gap) * (random.random((rows, 1)) < slow)
    return levels + random.normal(0, 0.002, (rows, len(moments)))


def blurred_levels(random: np.random.Generator, rows: int, moments: Floats) -> Floats:
    return two_level(random, rows, moments, 0.2, 0.7) + drifting(random, rows, moments)


def quiet(random: np.random.Generator, rows: int, moments: Floats) -> Floats:
    return gaussian(random, rows, moments) / 4


def one_two_level(random: np.random.Generator, rows: int, moments: Floats) -> Floats:
    """The other rows' noise says nothing about this one's."""
    return np.vstack([two_level(random, 1, moments), quiet(random, rows - 1, moments)])


NOISES = {
    "Gaussian": Noise(gaussian),
    "heavy-tailed": Noise(heavy_tailed),
    "drifting": Noise(drifting, drift=0.03),
    "two-level": Noise(two_level),
    "two levels 30% apart": Noise(partial(two_level, gap=0.3)),
    "two levels 20% apart, the slow one in 1 process of 5": Noise(
        partial(two_level, gap=0.2, slow=0.2)
    ),
    "two levels 20% apart, the slow one in 7 of 10, and drifting": Noise(blurred_levels),
    "two levels 20% apart, by the hash seed": Noise(quiet, shared_gap=0.2),
    "one two-level row among quiet ones": Noise(one_two_level),
    "the first side is 6% slower": Noise(quiet, first_turn=0.06),
    "two-level, and the first side is 6% slower": Noise(two_level, first_turn=0.06),
}


def base_first(_: Random) -> Iterator[list[str]]:
    """An unfair order, to show that the simulation sees a bias."""
    return itertools.repeat(["base", "head"])


def timed_run(
    noise: Noise, slowdowns: Floats, seed: int, orders: Orders = side_orders
) -> tuple[Assessment, float]:
    """With its time against asv's. `slowdowns` are the true log ratios."""
    random, total = np.random.default_rng(seed), len(slowdowns)
    thresholds = np.full(total, log_threshold(2))
    changes, rounds = np.full((total, MAX_ROUNDS), np.nan), np.zeros(total, int)
    values = changes.copy()
    spent, phase = CALIBRATION_COST, random.uniform(0, 7)
    for order in orders(Random(seed)):
        taken = np.s_[:, : max(1, rounds.max())]
        state = assess(changes[taken], thresholds, values=values[taken])
        chosen = allocate(state, spent / BUDGET_IN_ROUNDS, is_strict=False)
        if not chosen.any():
            break
        turns, times = np.array(order * SHAPE.most_turns), {}
        for side in order:
            own = np.flatnonzero(turns == side)
            times[side] = noise.process(random, total, phase + spent + own / (len(turns) * total))
            if noise.on_head and side == "head":
                times[side][:1] = noise.on_head(random, 1, own)
            times[side] += noise.drift * own + noise.first_turn * (side == turns[0])
        ratios = slowdowns[:, None] + times["head"] - times["base"]
        bases = times["base"] + np.log1p(noise.shared_gap) * random.integers(2, size=(total, 1))
        for row, tolerance in zip(np.flatnonzero(chosen), tolerances(state)[chosen], strict=True):
            visit = until_enough(ratios[row].tolist(), SHAPE._replace(tolerance=tolerance))
            changes[row, rounds[row]] = median(visit)
            values[row, rounds[row]] = median((bases + ratios / 2)[row, : len(visit)].tolist())
            spent += (OVERHEAD + len(visit)) / (OVERHEAD + SHAPE.turns) / total
        rounds[chosen] += 1
        spent += START_COST
    return state, spent / BUDGET_IN_ROUNDS


def until_enough(ratios: list[float], shape: Shape) -> list[float]:
    return next(ratios[:n] for n in itertools.count() if shape.is_enough(ratios[:n]))


def paired_run(
    noise: Noise, slowdowns: Floats, seed: int, orders: Orders = side_orders
) -> Assessment:
    return timed_run(noise, slowdowns, seed, orders)[0]


def flags_any(state: Assessment) -> bool:
    return bool((state.finding >= Finding.HIGHER).any())


def has_no_verdict(state: Assessment) -> bool:
    bounds = np.where(state.is_open, state.change + state.margin, 0)
    is_suspect = state.is_probable & (state.change > 0)
    return bool((is_suspect | is_useless(bounds, state.thresholds)).any())


def asv_flags_any(noise: Noise, rows: int, seed: int) -> bool:
    random = np.random.default_rng(seed)
    starts = random.uniform(0, 7) + np.arange(4) * BUDGET_IN_ROUNDS / 4
    visits = [np.exp(noise.process(random, rows, np.full(ASV_SAMPLES, start))) for start in starts]
    base, head = np.hstack([visits[0], visits[3]]), np.hstack(visits[1:3])
    # asv's test is slow, and cannot flag a row whose medians lie within its factor.
    far_apart = np.abs(np.log(np.median(head, 1) / np.median(base, 1))) > np.log(ASV_FACTOR)
    for pair in zip(base[far_apart].tolist(), head[far_apart].tolist(), strict=True):
        sides = sorted(
            ((*compute_stats(samples, 1), samples) for samples in pair), key=lambda s: s[0]
        )
        (faster, *faster_data), (slower, *slower_data) = sides
        if _is_result_better(faster, slower, faster_data, slower_data, ASV_FACTOR):
            return True
    return False


def identical_code(name: str, rows: int, runs: int, orders: Orders = side_orders) -> str:
    states = (paired_run(NOISES[name], np.zeros(rows), seed, orders) for seed in range(runs))
    flagged, undecided = np.mean([(flags_any(s), has_no_verdict(s)) for s in states], axis=0)
    asv_runs = range(max(1, runs // ASV_SHARE_OF_RUNS))
    theirs = np.mean([asv_flags_any(NOISES[name], rows, seed) for seed in asv_runs])
    return f"| {name} | {rows} | {flagged:.1%} | {undecided:.1%} | {theirs:.0%} |"


def changed_code(name: str, rows: int, runs: int) -> str:
    """One row is slower, by each of SLOWDOWNS in turn."""
    caught, beyond, spent = np.zeros(len(SLOWDOWNS)), 0, 0.0
    for seed in range(runs):
        size = seed % len(SLOWDOWNS)
        truth = np.pad(SLOWDOWNS[[size]], (0, rows - 1))
        state, time = timed_run(NOISES[name], truth, seed)
        caught[size] += (state.finding[0] == Finding.HIGHER) * len(SLOWDOWNS) / runs
        spent += time
        if not flags_any(state) and not has_no_verdict(state):
            # The headline's bound is the widest of all rows, and at least the threshold.
            bound = max(state.thresholds[0], *(e.high for e in state.estimates()))
            beyond += truth[0] > bound
    shares = " | ".join(f"{share:.0%}" for share in caught[1:])
    return f"| {name} | {shares} | {beyond / runs:.1%} | {spent / runs:.2f} |"


def beside_changes(name: str, runs: int) -> str:
    """Many true changes are proven together, which must not let other rows pass for changed."""
    truth = np.pad(np.full(12, np.log(1.1)), (0, 18))
    flags = np.array([paired_run(NOISES[name], truth, seed).finding for seed in range(runs)])
    flags = flags >= Finding.HIGHER
    return f"| {name} | {flags[:, :12].mean():.0%} | {flags[:, 12:].any(axis=1).sum()} of {runs} |"


def changed_share(slow: float, runs: int) -> str:
    """One row of 30 takes its slow level in this share of its processes, and not in 3 of 10."""
    levels = partial(two_level, gap=0.2)
    noise = Noise(partial(levels, slow=0.3), on_head=partial(levels, slow=slow))
    found = [paired_run(noise, np.zeros(30), seed).finding[0] for seed in range(runs)]
    caught, cleared = (found.count(one) / runs for one in (Finding.HIGHER, Finding.WITHIN))
    return f"| {slow:.0%} | {caught:.0%} | {cleared:.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("noises", nargs="*", help="parts of their names; by default all")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--rows", type=int, nargs="+", default=[5, 400], help="on identical code")
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    runs, parts = options.runs, options.noises or [""]
    names = [name for name in NOISES if any(part in name for part in parts)]
    with ProcessPoolExecutor(options.processes) as pool:
        changed = [pool.submit(changed_code, name, 30, runs * 6 // 10) for name in names]
        shares = [pool.submit(changed_share, slow, runs // 10) for slow in (0.7, 1)]
        many = [pool.submit(beside_changes, name, runs // 3) for name in names]
        same = [pool.submit(identical_code, n, rows, runs) for rows in options.rows for n in names]
        unfair = pool.submit(identical_code, "the first side is 6% slower", 5, 50, base_first)
        sizes = " | ".join(f"{size:.0%} caught" for size in np.expm1(SLOWDOWNS[1:]))
        tables = {
            f"One row of 30 is slower\n\n| noise | {sizes} "
            "| green, and slower than the headline's bound | time against asv's |": changed,
            "Head takes the slow level more often than base's 30%\n\n"
            "| on head | caught | called unchanged |": shares,
            "Twelve rows of 30 are 10% slower\n\n| noise | caught | runs with a false flag |": many,
            f"{runs:,} runs on identical code (asv: a tenth as many)\n\n"
            "| noise | rows | flag anything | no verdict | asv flags |": same,
        }
        for header, jobs in tables.items():
            print(f"\n{header}\n|---" + "|--:" * (header.count("|") - 2) + "|")
            for job in jobs:
                print(job.result(), flush=True)
        print(f"\nIf base always went first:\n{unfair.result()}")


if __name__ == "__main__":
    main()
