"""How much of a call's time is its own, by what its threads did in slices of 10 ms."""

import pytest

from perfwatch.measure.workers.threads import Thread, Tree
from perfwatch.measure.workers.usage import Usage

# A slice has the milliseconds for which each thread ran. The rest it waited for a core.
ALONE, CROWDED = [10], [5]
POOL, TOO_MANY_THREADS = [10] * 16, [2.5] * 4


def usage_of(slices):
    usage = Usage()
    for number, times in enumerate(slices):
        ran = {tid: Thread("R", 0, ms / 1e3, (10 - ms) / 1e3) for tid, ms in enumerate(times, 1)}
        usage.add(number / 100, (number + 1) / 100, Tree(), Tree(threads=ran))
    return usage


def own_shares(*sides):
    base, head = map(usage_of, sides)
    return base.own_share(0, 9, head), head.own_share(0, 9, base)


def test_the_time_of_other_processes_is_left_out():
    assert own_shares([ALONE] * 100, [CROWDED] * 200) == pytest.approx((1, 0.5))


def test_a_pool_that_spins_at_an_import_leaves_a_call_serial():
    call = [POOL] * 5 + [CROWDED] * 95
    assert own_shares(call, call) == pytest.approx((0.525, 0.525))
    assert usage_of(call[:6]).runs_one_thread
    assert not usage_of(call[:5]).runs_one_thread


def test_waiting_for_its_own_threads_is_its_own_time():
    call = [TOO_MANY_THREADS] * 9 + [ALONE] * 91
    assert own_shares(call, call) == pytest.approx((1, 1))


@pytest.mark.parametrize(("in_base", "in_head"), [(0, 5), (5, 0), (20, 20)])
def test_nothing_is_left_out_beside_a_parallel_part_that_is_large_or_one_sided(in_base, in_head):
    base, head = ([POOL] * count + [CROWDED] * 100 for count in (in_base, in_head))
    assert own_shares(base, head) == (1, 1)
