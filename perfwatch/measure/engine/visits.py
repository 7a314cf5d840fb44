"""How a row spends its time in a round: in how many processes, with how many turns in each.

No rule here looks at which side is slower, so none can favour a side.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from perfwatch.measure.engine.state import RowState

# Each side of a row is sampled for this long, or for this share of what it costs to get there.
VISIT_SECONDS, SHARE_OF_OVERHEAD, SHARE_IF_CLEAR = 0.04, 0.33, 0.05
# Noise comes in bursts. So where both sides take turns, a visit ends once those agree: after
# this share of that time at the earliest, and a short one after these seconds at the latest.
SHORTEST_SHARE, LONGEST_SECONDS = 0.3, 0.06
# What a fork and its exit take at least.
FORK_SECONDS = 0.007
# Turns scatter about this many times as much as processes do, which no further turn averages out.
TURN_NOISE = 3.5
MAX_VISITS = 21
# A turn is several samples where one is so short that the switch of process would dominate it.
TURN_SECONDS = 0.004
MAX_SAMPLES_A_TURN = 100
MAX_TURNS = 20
# What asv takes from a process by default.
ASV_REPEAT = 5


class Shape(NamedTuple):
    """What each side of a row does in a round."""

    visits: int = 1
    samples: int = 1  # a turn
    turns: int = 1  # a visit
    # In place of `turns`, where the other side is there to compare with.
    fewest_turns: int = 1
    most_turns: int = 1
    tolerance: float = 0

    def is_enough(self, changes: Sequence[float]) -> bool:
        """Given the log ratios of a visit's turns so far."""
        if not self.fewest_turns <= len(changes) < self.most_turns:
            return len(changes) >= self.most_turns
        middle = statistics.median(changes)
        spread = statistics.median(abs(change - middle) for change in changes)
        return spread <= self.tolerance * math.sqrt(len(changes))


def shape_of(row: RowState, start: float, longest: float) -> Shape:
    """`start` is its part in the start of its process. `longest` limits a side's seconds."""
    benchmark = row.case.benchmark
    if not benchmark.is_timed or benchmark.needs_own_process:
        return Shape()
    cost = max(side.cost for side in row.working)
    visits, usual = _visits(row, cost, start, longest)
    # Several visits are of one length, or the round's median would lean to the noisiest.
    fewest = most = usual
    if visits == 1:
        usual, most = (min(longest, max(usual, one)) for one in (VISIT_SECONDS, LONGEST_SECONDS))
        fewest = SHORTEST_SHARE * usual
    samples = min(MAX_SAMPLES_A_TURN, max(1, int(max(TURN_SECONDS, usual / MAX_TURNS) / cost)))
    limit = MAX_TURNS
    if not benchmark.warms_up:
        # It may depend on being called no more often than asv calls it.
        samples, limit = 1, min(limit, int(benchmark.repeat) or ASV_REPEAT)
    turns, fewest_turns, most_turns = (
        min(limit, max(1, round(seconds / (cost * samples)))) for seconds in (usual, fewest, most)
    )
    # It takes two to agree.
    fewest_turns = max(fewest_turns, min(2, turns))
    return Shape(visits, samples, turns, fewest_turns, most_turns, row.tolerance)


def _visits(row: RowState, cost: float, start: float, longest: float) -> tuple[int, float]:
    """How many, and for how long each is worth sampling. A sample takes `cost` seconds.

    A round is one observation however long it is. So the more a start costs, the more it pays to
    make the round exact, unless its change is far out of its noise anyway.
    """
    # Calibration's figure includes compiling, which is no reason for longer visits.
    overhead = max(side.overhead if side.overheads else side.set_up_cost for side in row.working)
    overhead += FORK_SECONDS
    share = SHARE_IF_CLEAR if row.clear_change else SHARE_OF_OVERHEAD
    seconds = min(longest, share * (overhead + start))
    a_visit = _worth_sampling(overhead, cost)
    # An odd number, whose median is that of one visit, keeps two levels apart.
    pairs = int(seconds / (overhead + a_visit) / 2)
    if pairs and row.is_forked and row.rounds:  # the first shows what a visit costs
        return min(MAX_VISITS, 1 + 2 * pairs), a_visit
    return 1, min(seconds, _worth_sampling(overhead + start, cost))


def _worth_sampling(overhead: float, cost: float) -> float:
    """The seconds after which another process would tell more than further samples of this one."""
    return max(VISIT_SECONDS, cost, TURN_NOISE * math.sqrt(overhead * max(cost, TURN_SECONDS)))
