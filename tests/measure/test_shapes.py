"""Suites that measure in setup_cache, fail now and then, set up slowly or run out of time."""

import re
from collections import Counter

import pytest

from perfwatch.measure.engine.visits import Shape

SEEDED = """
    import random
    def draw(kind):
        "The next of a seeded series of draws, which goes on from process to process."
        lib.log(kind)
        taken = sum(line.split()[::2] == [lib.SIDE, kind] for line in open({log!r}))
        return random.Random(f"{{lib.SIDE}} {{kind}} {{taken}}")
"""


@pytest.fixture
def seeded(pair, tmp_path):
    return lambda suite: pair.write(SEEDED.format(log=str(tmp_path / "log")) + suite)


def logged(pair, text):
    return Counter(side for side, _, found in pair.log() if found == text)


@pytest.mark.slow
def test_what_setup_cache_measured_is_measured_again(seeded):
    pair = seeded("""
    class Simulation:
        params = [0, 1, 2]
        def setup_cache(self):
            noise = draw("cache")
            return [noise.gauss(1, 0.03) * lib.pick(1, 2 if n == 0 else 1) for n in self.params]
        def track_step(self, measured, n): return measured[n]
    """)
    slower, *others = pair.measure().rows
    assert (slower.params, slower.verdict) == ({"param1": "0"}, "regressed")
    assert {row.verdict for row in others} <= {"unchanged", "inconclusive"}
    assert min(logged(pair, "cache").values()) >= slower.rounds


@pytest.mark.parametrize(
    ("value", "verdict", "runs"),
    [
        ("len(data)", "unchanged", 1),
        ("len(data) * lib.pick(1, 2)", "regressed", 3),
        ("draw('call').gauss(lib.pick(1, 2), 0.01)", "regressed", 1),
    ],
)
def test_a_setup_cache_that_prepares_data_stays_cheap(seeded, value, verdict, runs):
    pair = seeded(f"""
    def setup_cache():
        lib.log("cache")
        return [1, 2, 3]
    def track_it(data): return {value}
    """)
    assert pair.verdicts() == {"track_it": verdict}
    assert logged(pair, "cache") == {"base": runs, "head": runs}


def test_a_setup_cache_that_fails_once_breaks_nothing(pair, tmp_path):
    pair.write(f"""
        def setup_cache():
            if lib.SIDE == "head" and not os.path.exists({str(tmp_path / "once")!r}):
                open({str(tmp_path / "once")!r}, "w")
                raise OSError
        def time_it(): lib.spend(1)
    """)
    assert pair.verdicts() == {"time_it": "unchanged"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("where", "fault", "share"),
    [("call", "raise OSError('by chance')", 0.1), ("setup", "os._exit(1)", 0.05)],
)
def test_a_flaky_row_is_judged_on_its_good_samples(seeded, where, fault, share):
    pair = seeded(f"""
    def chance(where):
        if where == {where!r} and draw(where).random() < {share}: {fault}
    class Rows:
        params, repeat = [0, 1, 2], 4
        def setup(self, n): chance("setup")
        def time_it(self, n):
            lib.spend(lib.pick(1, 2 if n == 0 else 1))
            chance("call")
    """)
    comparison = pair.measure()
    assert [row.verdict for row in comparison.rows] == ["regressed", "unchanged", "unchanged"]
    assert any("flaky" in note for row in comparison.rows for note in row.notes)
    assert not any("suite does not run" in note for row in comparison.rows for note in row.notes)


def test_a_quick_flaky_benchmark_gets_samples_of_few_calls(pair):
    pair.write("""
        calls = [0]
        def time_it():
            lib.spend(lib.pick(1e-6, 2e-6))
            calls[0] += 1
            assert calls[0] % 20
        time_it.number, time_it.warmup_time = 0, -1
    """)
    (row,) = pair.measure().rows
    assert (row.verdict, row.ratio) == ("regressed", pytest.approx(2))
    assert row.notes == ("flaky; only its good samples count: AssertionError",)


@pytest.mark.slow
def test_a_row_that_is_flaky_on_head_alone_is_broken(seeded):
    pair = seeded("""
    def time_it():
        lib.spend(1)
        assert lib.SIDE == "base" or draw("call").random() > 0.2, "a race"
    time_it.repeat = 5
    """)
    row = pair.rows()["time_it"]
    assert row.verdict == "broken" and "in none on base" in row.reason and "a race" in row.reason


@pytest.mark.slow
def test_one_fault_that_breaks_many_rows_is_proven_once(pair):
    pair.write("""
        def time_it(n):
            lib.log(n)
            assert lib.SIDE == "base"
        time_it.params = [1, 2, 3]
    """)
    assert set(pair.verdicts().values()) == {"broken"}
    processes = Counter(text for side, _, text in set(pair.log()) if side == "head")
    # A fork, a new interpreter in case the fork was at fault, and two that confirm it.
    assert processes["1"] > 7 and processes["2"] == processes["3"] == 4


@pytest.mark.slow
def test_a_slow_setup_serves_many_calls_unless_they_change_their_input(pair):
    pair.write("""
        class _Slow:
            warmup_time, number = -1, 0
            def setup(self):
                time.sleep(0.11)
                self.items, self.calls = [1, 2], 0
            def time_it(self):
                lib.spend(self.call())
                self.calls += 1
            def call(self): return 0.001
            def teardown(self): lib.log(f"{type(self).__name__} {self.calls}")
        class Kept(_Slow): pass
        class Single(_Slow): number = 1
        class GetsFaster(_Slow):
            def call(self):
                had, self.items = self.items, []
                return 0.001 if had else 0.0001
        class Raises(_Slow):
            def call(self):
                self.items.pop()
                return 0.001
        class Dies(_Slow):
            def call(self):
                self.items.pop()
                return 0.001 if self.items else os._exit(1)
    """)
    rows = pair.measure().rows
    assert [(row.verdict, row.head) for row in rows] == [("unchanged", pytest.approx(0.001))] * 5
    served = (text.split() for _, _, text in pair.log())
    assert {name for name, calls in served if int(calls) > 8} == {"Kept"}
    noted = [row.name for row in rows if any("setup is slow" in note for note in row.notes)]
    assert noted == ["suite.Kept.time_it"]


@pytest.mark.slow
def test_slow_setups_run_at_once_unless_that_fails(pair, tmp_path):
    pair.write(f"""
        import fcntl
        def setup(name):
            with open({str(tmp_path / "lock")!r}, "w") as lock:
                if name == "locks": fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                lib.log(name); time.sleep(0.3); lib.log(name)
        def time_it(name): lib.spend(1)
        time_it.params = ["free", "locks"]
    """)
    assert [(row.verdict, row.notes) for row in pair.measure().rows] == [("unchanged", ())] * 2
    for name, at_once in (("free", True), ("locks", False)):
        # Each process of the last round sets up twice.
        first, second, *_ = [side for side, _, text in pair.log() if text == name][-8:]
        assert (first != second) == at_once


@pytest.mark.parametrize(
    ("changes", "taken"),
    [
        ([0.3, 0.301, 0, 0, 0], 2),
        ([0.5, 0.01, 0.011, 0.4, 0.2], 3),
        ([0.1, -0.1, 0.3, -0.3, 0.5, -0.5], 5),
    ],
)
def test_a_visit_ends_once_its_turns_agree_whichever_side_is_slower(changes, taken):
    shape = Shape(turns=3, fewest_turns=2, most_turns=5, tolerance=0.004)
    for ratios in (changes, [-change for change in changes]):
        assert next(n for n in range(9) if shape.is_enough(ratios[:n])) == taken


def test_a_row_gets_more_turns_while_they_disagree(pair, monkeypatch):
    monkeypatch.setattr("perfwatch.measure.engine.visits.VISIT_SECONDS", 600)
    monkeypatch.setattr("perfwatch.measure.engine.visits.SHORTEST_SHARE", 0)
    monkeypatch.setattr("perfwatch.measure.engine.visits.MAX_VISITS", 1)
    pair.write("""
        calls = []
        def time_it(step):
            calls.append(1)
            lib.log(step)
            lib.spend(lib.pick(1, 1 + step * (len(calls) - 3)))
        time_it.params, time_it.repeat = [0, 0.1], 5
    """)
    pair.measure()
    in_last_process = {step: calls for (_, _, step), calls in Counter(pair.log()).items()}
    assert in_last_process == {"0": 2, "0.1": 5}


@pytest.mark.slow
def test_a_long_call_is_warmed_up_only_if_its_first_is_slower(pair):
    pair.write("""
        done = []
        def time_it(first):
            time.sleep(0.26)
            lib.log(first)
            lib.spend(1 if done else first)
            done.append(1)
        time_it.warmup_time, time_it.params = -1, [1, 2]
    """)
    assert [row.head for row in pair.measure().rows] == [1, 1]
    in_last_process = {first: calls for (_, _, first), calls in Counter(pair.log()).items()}
    assert in_last_process == {"1": 1, "2": 2}


def test_under_a_budget_a_plain_change_is_proven_before_further_rows_start(pair, monkeypatch):
    monkeypatch.setattr("perfwatch.measure.engine.calibration.batch_seconds", lambda _: 0)
    pair.write("""
        def time_a(): lib.log("a"); lib.spend(lib.pick(1, 2.8))
        def time_b(): lib.log("b"); lib.spend(1)
    """)
    slower, _ = pair.measure(budget=600).rows
    order = [text for _, _, text in pair.log()]
    assert (slower.verdict, slower.rounds) == ("regressed", 6) and order == sorted(order)


@pytest.mark.slow
def test_a_budget_that_ends_too_soon_gives_no_verdict_and_names_a_better_one(pair, command):
    pair.write("def time_it(): time.sleep(0.3); lib.spend(lib.pick(1, 1.4))")
    first = command(*pair.arguments, "--budget", "1.5")
    assert first.code == 3 and "No verdict" in first.out
    assert float(re.search(r"--budget (\d+) should settle it", first.out)[1]) > 1.5
