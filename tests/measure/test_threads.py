"""How the samples of several threads and ranks become one row's stacks."""

from collections import Counter

import pytest

from perfwatch.measure.stacks.inlined import with_inlined
from perfwatch.measure.stacks.threads import Thread, by_rank
from perfwatch.model.profiles import ProfiledFunction

JOIN = ("join", "/usr/lib/python3.11/threading.py", 9)
OPENMP, MPI = "/usr/lib/libgomp.so.1", "/usr/lib/libmpi.so.12"


def thread(*samples, **options):
    """Each of `samples` is a number of them, and then its frames. A bare name is the project's."""
    stacks = [
        (tuple((one, "/app.py", 1) if isinstance(one, str) else one for one in frames), 1.0)
        for count, *frames in samples
        for _ in range(count)
    ]
    return Thread(stacks, **options)


def seconds(*threads, rank=None):
    found = Counter()
    for batch in by_rank(threads)[rank].weights:
        for stack, weight in batch.items():
            found[" > ".join(name for name, _, _ in stack)] += weight
    return dict(found)


def test_the_work_of_other_threads_takes_the_place_and_the_time_of_the_wait():
    main = thread((20, "step", "prepare"), (80, "step", "solve", JOIN), is_main=True)
    workers = [thread((80, "work"), (20, "idle", JOIN)) for _ in range(4)]
    assert seconds(main, *workers) == pytest.approx(
        {"step > prepare": 20, "step > solve > work": 80}
    )


def test_a_wait_for_nothing_that_was_sampled_stays():
    assert seconds(thread((5, "step", JOIN), is_main=True)) == {"step > join": 5}


def test_the_time_that_threads_waited_for_a_core_is_taken_from_the_wait_for_them():
    barrier = ("GOMP_parallel", OPENMP, 0), ("", OPENMP, 0)
    main = thread((10, "g"), (30, "f", *barrier), is_main=True, queued=27)
    assert seconds(main) == pytest.approx({"g": 10, "f > waiting for threads": 3})


def test_an_openmp_region_counts_once_and_for_its_function():
    region, unnamed = ("GOMP_parallel", OPENMP, 0), ("", OPENMP, 0)
    process = thread((8, "f", region, "g"), (2, "f", region, unnamed), (9, unnamed, "g"))
    assert seconds(process) == {"f > g": 8, "f > waiting for threads": 2}


@pytest.mark.parametrize(
    "sampled, restored",
    [
        ("step qsort_r", "step closest qsort_r"),
        ("step other qsort_r", "step closest qsort_r"),
        ("step other cos", "step other cos"),
        ("step other memcpy", "step other memcpy"),
    ],
)
def test_an_inlined_function_that_ends_in_a_call_is_put_back(sampled, restored):
    bodies = {
        "step": "closest(); other();",
        "closest": "cos(); memcpy(); qsort();",
        "other": "cos()",
    }
    defined = {
        name: ProfiledFunction(name=name, file="a.c", line=1, text=f"{name}() {{ {body} }}")
        for name, body in bodies.items()
    }
    frames = (defined.get(name, ProfiledFunction(name=name, file="")) for name in sampled.split())

    found = with_inlined([(function, 0) for function in frames], defined)

    assert " ".join(function.name for function, _ in found) == restored


def test_each_rank_has_its_own_waiting():
    waits = thread((3, "step", ("PMPI_Wait", MPI, 0), ("poll", "/lib/libc.so.6", 0)), rank=0)
    works = thread((3, "step"), rank=1)
    assert seconds(waits, works, rank=0) == {"step > waiting in MPI": 3}
    assert seconds(waits, works, rank=1) == {"step": 3}
