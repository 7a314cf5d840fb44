"""`compare` of two commits of main, which asks the history."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import perfwatch
from perfwatch.history.bands import fit_band
from perfwatch.history.drift import LevelChange


def levels(*values, each=20):
    return [value for value in values for _ in range(each)]


def verdicts(comparison):
    return {row.name: (row.verdict, row.ratio and round(row.ratio, 1)) for row in comparison.rows}


def test_the_steps_between_decide_and_single_values_do_not(local, make):
    spiky = levels(1, 1, 1)
    spiky[12] = spiky[50] = 9
    series = {
        "step": levels(1, 3, 3),
        "undone": levels(1, 3, 1),
        "gain": levels(2, 2, 1),
        "spiky": spiky,
        "flat": levels(1, 1, 1),
    }
    local.add(*make.runs(series, noise=0.002))
    comparison = perfwatch.compare(make.commit(10), make.commit(50))
    assert verdicts(comparison) == {
        "step": ("regressed", 3),
        "gain": ("improved", 0.5),
        "spiky": ("inconclusive", 1),
        "undone": ("unchanged", 1),
        "flat": ("unchanged", 1),
    }
    assert make.commit(20)[:8] in comparison.rows[0].notes[0]
    assert verdicts(perfwatch.compare(make.commit(50), make.commit(10)))["gain"] == ("regressed", 2)


def test_what_a_driver_did_does_not_count(local, make):
    series = {"both": levels(1, 2, 0.5), "driver": levels(1, 1, 3)}
    local.add(*make.runs(series, run=lambda n: {"facts": {"driver": str(n >= 40)}}))
    assert verdicts(perfwatch.compare(make.commit(10), make.commit(50))) == {
        "both": ("regressed", 2),
        "driver": ("incomparable", None),
    }


def test_the_last_commit_is_judged_by_its_own_value(local, make):
    local.add(*make.runs({"a": [*levels(1, 1), 1.15]}, noise=0.002))
    [row] = perfwatch.compare(make.commit(10), make.commit(40)).rows
    assert row.verdict == "regressed" and row.ratio == pytest.approx(1.15, rel=0.01)


def test_one_cold_call_neither_regresses_nor_passes(local, make):
    for at, number, values in ((0, 100, (1.0, 1.0)), (1, 1, (9.0, 90.0))):
        results = map(partial(make.result, number=number), ("cold", "slow"), values)
        local.add(make.run(at, *results))
    comparison = perfwatch.compare(make.commit(0), make.commit(1))
    assert {row.name: row.verdict for row in comparison.rows} == {
        "cold": "incomparable",
        "slow": "regressed",
    }
    assert "no value to compare for cold" in comparison.shortfall


def test_a_date_means_each_machines_last_result_and_the_others_are_named(local, make):
    runs = make.runs(dict.fromkeys("ab", levels(1, 2, 2)), run=lambda n: {"machine": f"m{n % 2}"})
    runs[45] = replace(runs[45], results=runs[45].results[:1])
    local.add(*runs, make.run(3, machine="old"), make.run(30, machine="new"))
    comparison = perfwatch.compare("2024-01-11", "2024-02-15")
    assert comparison.heads[0].commit == make.commit(45) and not comparison.shortfall
    assert sorted((row.machine, row.name, row.verdict) for row in comparison.rows) == [
        (machine, name, "regressed") for machine in ("m0", "m1") for name in "ab"
    ]
    assert "Left out, with no result between the two: old." in comparison.notes
    assert "Left out, with no result up to the earlier side: new." in comparison.notes
    for day, words in (("2023-01-01", "give a later date"), ("2024-13-01", "is no date")):
        with pytest.raises(perfwatch.InputError, match=words):
            perfwatch.compare(day, "2024-02-15")


def test_the_threshold_that_the_report_names_judges(local, make, repository, monkeypatch):
    monkeypatch.chdir(repository.path)
    files = {0: {"perfwatch.toml": ""}, 8: {"perfwatch.toml": "threshold = 50", "a.py": ""}}
    commits = [repository.commit(files.get(number)) for number in range(16)]
    series = {"a": levels(1, 1.2, each=8)}
    local.add(*make.runs(series, noise=0.002, run=lambda n: {"commit": commits[n]}))
    [row] = perfwatch.compare(commits[6], commits[9]).rows
    assert (row.threshold, row.verdict) == (2, "regressed")


def test_a_head_that_is_not_measured_is_never_cleared(local, make, repository, monkeypatch):
    monkeypatch.chdir(repository.path)
    commits = [repository.commit() for _ in range(20)]
    series = {"a": [1] * 5 + [2] * 14}
    local.add(*make.runs(series, noise=0.002, run=lambda n: {"commit": commits[n]}))
    assert not perfwatch.compare(commits[7], commits[18]).got_worse
    comparison = perfwatch.compare(commits[7], "main")
    assert comparison.got_worse and not comparison.has_regression
    assert f"main is not measured, and these results end at {commits[18][:8]}" in (
        comparison.shortfall
    )
    assert perfwatch.compare(commits[2], "main").has_regression


def test_a_row_that_was_not_measured_at_a_side_is_noted(local, make):
    runs = make.runs({"often": levels(1, 1, 1), "rarely": levels(1, 1, 3)}, noise=0.002)
    runs[21:45] = (replace(run, results=run.results[:1]) for run in runs[21:45])
    local.add(*runs)
    comparison = perfwatch.compare(make.commit(20), make.commit(42))
    assert list(verdicts(comparison)) == ["often"]
    assert "Left out on gpu (py3.12), with no result between the two: rarely." in comparison.notes
    notes = perfwatch.compare(make.commit(10), make.commit(42)).notes
    assert "Each machine counts with its own last result up to each side." in notes


def test_the_line_has_a_steps_own_levels_and_the_band_stays_among_the_values():
    values = np.array([1.0, 5, 1] * 12 + [1.0] * 4 + [8.0] * 60 + [6.0] * 10 + [9.0] * 100)
    rows = np.arange(values.size)
    changes = [LevelChange(39, 40, 1, 8), LevelChange(99, 100, 8, 6)]
    band = fit_band(rows, rows, values, changes)
    assert band.level_at(np.array([99, 100])).tolist() == [8, 6]
    assert band.edges[1] == 5 and max(high for _, high in band.outline(rows, values)) <= 9
