"""Which rows get the next round, and how many more they need."""

import math

import numpy as np
from numpy.typing import NDArray

from perfwatch.verdicts.evidence import Floats
from perfwatch.verdicts.paired import (
    LARGE_CHANGE,
    MIN_ROUNDS,
    PROBABLE,
    USEFUL_BOUND,
    Assessment,
    Bools,
)
from perfwatch.verdicts.swaps import LOOKS

# Times are shares of the budget. By default that is the time that asv would take.
# Until the first, every open row is measured. From then on a row needs a chance of being changed,
# which rises through CHANCES at these three times.
SURVEY_TIME, PLANNED_TIME, OVERTIME = 0.25, 0.45, 1.25
CHANCES = (0.001, 0.2, PROBABLE)
# Until this time a row is also measured if it could hide a large change.
# If it runs changed code and other rows do not, a smaller one counts as large.
LATEST_TIME, LARGE_IF_AFFECTED = 0.7, math.log(1.04)
# Whatever the time, a default budget allows this many rounds for a row that has no useful bound
# or leans towards a large change, and for one that is probably changed or whose bound is in reach.
ROUNDS_FOR_BOUND, ROUNDS_FOR_PROOF = 20, 60
MAX_ROUNDS = 200
# Under a hard limit probable changes go first, for as many rounds as a clear one can need.
ROUNDS_FIRST = 14
# One pair of values this far apart is reason enough to go first.
PLAIN_CHANGE = math.log(1.5)
# A row that runs changed code goes on at this chance, whatever the time.
SUSPECT = 0.2
# A round need not be more exact than these shares of its row's change and noise. Noise may be two
# levels, which only exact rounds show, so its part stays between these shares of the threshold.
OF_CHANGE, OF_NOISE, OF_THRESHOLD = 0.08, 0.33, (0.2, 0.75)
# What a round adds to the log of the evidence, if it falls on the right side.
EVIDENCE_A_ROUND = 0.5


def allocate(
    state: Assessment, used: float, *, is_strict: bool, affected: Bools | None = None
) -> Bools:
    """`used` is the share of the budget that is spent. `affected` rows run changed code.

    A strict budget is used to its end. The default one is left as soon as no row is in doubt, and
    is overrun only for a row that looks changed, or where stopping would leave no verdict.
    """
    eligible = state.is_open & (state.rounds < MAX_ROUNDS)
    # An informational row gets the rounds for a value, and for the proof of a plain change.
    is_worth_showing = (state.rounds < MIN_ROUNDS) | (
        is_clear(state) & (state.rounds < ROUNDS_FIRST)
    )
    eligible &= ~state.informational | is_worth_showing
    if is_strict and (urgent := is_urgent(state)).any():
        return urgent
    wanted = (state.rounds < state.least_rounds) | (used < SURVEY_TIME)
    large = np.full(len(wanted), LARGE_CHANGE)
    if affected is not None and not affected.all():
        large[affected] = LARGE_IF_AFFECTED
        if is_strict and (first := eligible & affected & (state.rounds < MIN_ROUNDS)).any():
            return first
        wanted |= affected & (used < PLANNED_TIME)
        # `chance` does not know that such a row is far likelier to have changed than another.
        wanted |= affected & (state.chance >= SUSPECT) & (state.rounds < ROUNDS_FOR_PROOF)
    needed = np.exp(np.interp(used, (SURVEY_TIME, PLANNED_TIME, OVERTIME), np.log(CHANCES)))
    wanted |= (state.is_probable | (state.chance >= needed)) & (state.rounds < ROUNDS_FOR_PROOF)
    size = np.abs(state.change)
    could_be_large = size + state.margin > large
    leans = could_be_large & (size > np.maximum(state.thresholds, LARGE_CHANGE / 2))
    wanted |= (state.is_unbounded | leans) & (state.rounds < ROUNDS_FOR_BOUND)
    # One row without a useful bound costs the verdict.
    is_in_reach = state.margin**2 * np.maximum(state.rounds, 1) < USEFUL_BOUND**2 * ROUNDS_FOR_PROOF
    wanted |= state.is_unbounded & ((used < 1) | (is_in_reach & (state.rounds < ROUNDS_FOR_PROOF)))
    if used < LATEST_TIME:
        # Two levels keep an interval wide for long, though like levels show no change.
        wanted |= could_be_large & ((state.gap == 0) | (size > LARGE_CHANGE / 2))
    # Among few rounds one unlucky process can hide a change. And a program's permutation test may
    # yet prove what would be given up.
    may_be_hidden = state.is_mostly_past | (state.whole_runs & (size > state.thresholds))
    wanted |= may_be_hidden & (state.rounds < min(LOOKS))
    chosen: Bools = eligible & wanted
    return eligible if is_strict and not chosen.any() else chosen


def is_urgent(state: Assessment) -> Bools:
    """The rows that go first under a hard limit."""
    is_plain = state.is_open & (np.abs(state.change) > PLAIN_CHANGE)
    urgent: Bools = (state.is_probable | is_plain) & (state.rounds < ROUNDS_FIRST)
    return urgent & ~state.informational


def is_clear(state: Assessment) -> Bools:
    """The rows whose proof lacks only more rounds."""
    clear: Bools = (state.rounds > 1) & (np.abs(state.change) > state.thresholds + 2 * state.margin)
    return clear


def clear_change(state: Assessment) -> Floats:
    """The size of each change that is clear, or large after a first round. Else 0."""
    size = np.abs(state.change)
    return np.where(is_clear(state) | ((state.rounds == 1) & (size > PLAIN_CHANGE)), size, 0)


def tolerances(state: Assessment) -> Floats:
    """For each row, the error of a round that would not delay its verdict."""
    least, most = (share * state.thresholds for share in OF_THRESHOLD)
    of_noise = np.clip(OF_NOISE * state.noise, least, most)
    return np.maximum(OF_CHANGE * np.abs(state.change), of_noise)


def missing_rounds(state: Assessment) -> NDArray[np.intp]:
    """How many more rounds would settle each row that stands in the way of a verdict."""
    looks_large = np.abs(state.change) > np.maximum(state.thresholds, LARGE_CHANGE)
    needs_proof = state.is_probable | (looks_large & (state.rounds < MIN_ROUNDS))
    for_proof = np.where(needs_proof, 2 - state.evidence / EVIDENCE_A_ROUND, 0)
    # A margin shrinks with the root of the rounds. Half of the bound is left for the estimate.
    known = state.is_unbounded & (state.rounds >= MIN_ROUNDS) & ~needs_proof
    for_bound = state.rounds * np.where(known, (2 * state.margin / USEFUL_BOUND) ** 2 - 1, 0)
    for_first = np.where(state.is_open, state.least_rounds - state.rounds, 0)
    rounds: NDArray[np.intp] = np.ceil(np.max([for_proof, for_bound, for_first], 0)).astype(int)
    return np.where(state.informational, 0, rounds)
