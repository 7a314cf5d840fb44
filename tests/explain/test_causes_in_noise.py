"""Which functions are named, from seeded samples of made-up programs."""

import json
from collections import Counter
from dataclasses import asdict, replace

import numpy as np
import pytest

from perfwatch.explain.causes import Evidence, is_explained, with_causes, with_causes_in_run
from perfwatch.explain.edits import function_edits
from perfwatch.explain.outline import outline
from perfwatch.model.profiles import (
    Calls,
    ChangedSource,
    ProfiledFunction,
    ProfiledKernel,
    SampledStacks,
    SideProfile,
)
from perfwatch.report.explanations import NO_CAUSE, describe
from perfwatch.report.terminal import format_text

from ..support.samples import SLOWER, comparison

SOURCE = """\
LOOPS = 4
def root():
    large(), middle(), small()
def large():
    "It is documented."
    helper(1)
def middle():
    for _ in range(LOOPS): helper(2)
def small():
    helper(3)
def helper(size):
    return [size]
"""
USUAL = {"root": 0.02, "root large helper": 0.6, "root middle helper": 0.3, "root small": 0.08}


def side(random, text, seconds, calls=(), file="app.py", count=4000):
    """`seconds` are by stack, which is its names with spaces between."""
    lines = text.split("\n")
    functions = {
        (file, span.name): ProfiledFunction(
            name=span.name,
            file=file,
            line=span.start,
            in_repository=True,
            text="\n".join(lines[span.start - 1 : span.end]),
        )
        for span in outline("app.py", text).spans
    }
    stacks = [tuple(((file, name), 0) for name in names.split()) for names in seconds]
    shares = np.array([*seconds.values()]) / sum(seconds.values())
    batches = [
        dict(zip(stacks, random.multinomial(count // 8, shares), strict=True)) for _ in range(8)
    ]
    counted = {(file, name): Calls(number, number) for name, number in dict(calls).items()}
    return SideProfile({None: SampledStacks(batches, count)}, functions, counted, kernels=[[[]]])


def measured(edits, extra, calls=((), ()), seed=0, slowdown=None, count=4000):
    random, head = np.random.default_rng(seed), SOURCE
    for old, new in edits.items():
        head = head.replace(old, new)
    ratio = 1 + (slowdown or sum(extra.values()))
    profiles = (
        side(random, SOURCE, USUAL, calls[0], count=count),
        side(random, head, Counter(USUAL) + Counter(extra), calls[1], count=count),
    )
    row = replace(SLOWER, base=1, head=ratio, ratio=ratio, interval=(ratio - 0.01, ratio + 0.01))
    return row, Evidence(profiles, {}, {"app.py": ChangedSource(SOURCE, head)})


def explained(*arguments, **options):
    return with_causes(*measured(*arguments, **options))


def names(row):
    return [cause.name for cause in row.causes if not cause.uncertain]


def test_the_edit_is_named_and_not_the_leaf_nor_a_harmless_edit_around_it():
    edits = {"helper(3)": "helper(30)", "small()\ndef large": "small(),\ndef large"}
    for seed in range(10):
        row = explained(edits, {"root small helper": 0.12}, seed=seed)
        assert names(row) == ["small"] and row.causes[0].callees == ("helper",)
        assert row.causes[0].head - row.causes[0].base == pytest.approx(0.12, rel=0.25)


@pytest.mark.parametrize(
    ("edited", "others", "is_named"), [("3", 0.01, True), ("3", 0.5, False), ("1", 0.01, False)]
)
def test_a_row_that_is_one_kernel_gets_the_edit_that_it_is_compiled_from(edited, others, is_named):
    row, evidence = measured({f"helper({edited})": "helper(30)"}, {}, slowdown=0.04)
    for profile in evidence.profiles:
        parts = [profile.functions["app.py", name] for name in ("small", "root")]
        turn = [
            ProfiledKernel(name="flux", calls=1, seconds=1, parts=parts),
            ProfiledKernel(name="halo", calls=1, seconds=others),
        ]
        profile.kernels, profile.ranks = [[turn] * 5], {}
    found = [(one.name, one.edit_line, one.diff) for one in with_causes(row, evidence).causes]
    assert found == [("flux", 10, ("- helper(3)", "+ helper(30)"))] * is_named


def test_a_harmless_edit_around_everything_yields_to_one_whose_share_rose():
    edits = {"helper(3)": "helper(30)", "small()\ndef large": "small(),\ndef large"}
    row = explained(edits, {"root small helper": 0.04}, slowdown=0.3)
    assert [cause.name for cause in row.causes] == ["small"]


def test_each_graph_adds_up_to_its_row_and_what_did_not_change_is_within_the_noise():
    frames = explained({"(3)": "(30)"}, {"root small helper": 0.5}).profile.frames

    assert (frames[0].name, frames[0].base, frames[0].head) == ("root", 1, 1.5)
    moved = [one.name for one in frames if abs(one.head - one.base) > one.noise]
    assert moved == ["root", "small", "helper"]


def test_a_constant_is_an_edit_of_the_function_that_reads_it():
    (cause,) = explained({"= 4": "= 5", "documented": "said"}, {"root middle helper": 0.075}).causes

    assert (cause.name, cause.line, cause.edit_line) == ("middle", 7, 1)
    assert cause.diff == ("- LOOPS = 4", "+ LOOPS = 5")


@pytest.mark.parametrize(
    "file, text, is_read",
    [
        ("settings.toml", "LOOPS = {}", True),
        ("settings.toml", "size = {}", False),
        ("sizes.h", "const int CELLS = 9, LOOPS = {};", True),
        ("sizes.h", "const int LOOPS = 9, CELLS = {};", False),
    ],
)
def test_another_files_constant_counts_only_under_a_distinct_name(file, text, is_read):
    functions = side(np.random.default_rng(0), SOURCE, USUAL).functions
    sources = {file: ChangedSource(text.format(1), text.format(2))}
    assert bool(function_edits(sources, functions, functions)) == is_read


@pytest.mark.parametrize("name, readers", [("HELP", []), ("helper", ["large", "middle", "small"])])
def test_a_line_of_a_long_string_is_an_edit_of_its_constant_and_defines_none(name, readers):
    functions = side(np.random.default_rng(0), SOURCE, USUAL).functions
    functions.pop(("app.py", "helper"))
    base, head = (f'{SOURCE}{name} = """\nLOOPS : {kind}\n"""' for kind in ("int", "a number"))
    found = function_edits({"app.py": ChangedSource(base, head)}, functions, functions)
    assert [name for _, name in found] == readers


def test_counts_make_a_cause_certain_that_few_samples_do_not():
    row, evidence = measured({"= 4": "= 5"}, {"root middle helper": 0.075}, count=400)
    assert with_causes(row, evidence).causes[0].uncertain
    for profile, loops in zip(evidence.profiles, (4, 5), strict=True):
        profile.calls = {("app.py", "middle"): Calls(1, 1)}
        profile.calls_by_caller = {(("app.py", "middle"), ("app.py", "helper")): loops}

    (cause,) = with_causes(row, evidence).causes

    assert (cause.name, cause.uncertain, cause.callee_calls) == ("middle", False, (4, 5))


def test_the_time_in_a_new_decorators_wrapper_counts_for_the_decorated_function():
    edits = {"def small": "@checked\ndef small", "def helper": "def wrapper(): 1\ndef helper"}
    row, evidence = measured(edits, {"root wrapper": 0.3})
    root, wrapper, small = (("app.py", name) for name in ("root", "wrapper", "small"))
    evidence.profiles[0].calls_by_caller = {(root, small): 1}
    evidence.profiles[1].calls_by_caller = {(root, wrapper): 1, (wrapper, small): 1}

    (cause,) = with_causes(row, evidence).causes

    assert (cause.name, cause.diff) == ("small", ("+ @checked",))


def test_rows_with_one_explanation_get_it_once():
    rows = [replace(explained({}, {}, slowdown=0.2, count=8), benchmark=name) for name in "ab"]
    text = format_text(comparison(*rows))
    assert text.count(NO_CAUSE) == 1


@pytest.mark.parametrize("calls, cause", [(8, "middle"), (6, "helper")])
def test_an_edited_function_that_is_only_called_more_often_is_not_the_cause(calls, cause):
    edits = {"(LOOPS)": "(8)", "[size]": "[+size]"}
    counts = {"helper": 6, "middle": 1}, {"helper": calls, "middle": 1}
    assert names(explained(edits, {"root middle helper": 0.3}, counts)) == [cause]


@pytest.mark.parametrize(
    ("extra", "count", "is_enough"),
    [
        ({"root small": 0.5}, 40_000, True),
        ({"root small": 2}, 160, False),
        ({"root small": 0.4, "root middle helper": 0.1}, 40_000, False),
    ],
)
def test_sampling_ends_once_unedited_code_leaves_nothing_to_explain(extra, count, is_enough):
    row, evidence = measured({}, extra, count=count)
    assert is_explained(with_causes(row, evidence), evidence.profiles) == is_enough


def test_without_an_edit_the_deepest_function_with_the_growth_is_named():
    row = explained({"(1)": "(+1)"}, {"root small": 0.2})
    assert names(row) == ["small"]
    assert list(describe(row))[1:] == [
        "Edited functions that ran elsewhere: large (app.py:4).",
        "No edited function or kernel is involved.",
    ]


def test_a_slowdown_that_the_profile_does_not_show_has_only_an_uncertain_cause():
    for seed in range(10):
        row = explained({"helper(2)": "helper(+2)"}, {}, seed=seed, slowdown=0.2)
        assert [cause.uncertain for cause in row.causes] == [True]
    said = list(describe(row))
    assert said[0].startswith("Uncertain") and "`perfwatch profile`" in said[1]


def test_a_function_that_only_moves_to_another_file_has_not_grown():
    random, slower = np.random.default_rng(0), SOURCE.replace("(3)", "(30)")
    base = side(random, SOURCE, USUAL, file="old.py")
    head = side(random, slower, USUAL | {"root small": 0.28}, file="new.py")
    sources = {"old.py": ChangedSource(SOURCE, ""), "new.py": ChangedSource("", slower)}

    row = with_causes(replace(SLOWER, base=1, head=1.2), Evidence((base, head), {}, sources))

    assert [(one.name, one.diff) for one in row.causes] == [
        ("small", ("- helper(3)", "+ helper(30)"))
    ]


def test_timers_that_no_function_is_named_after_get_the_causes_of_their_size():
    random, slower = np.random.default_rng(0), SOURCE.replace("(3)", "(30)").replace("(2)", "(20)")
    base = side(random, SOURCE, USUAL)
    head = side(random, slower, USUAL | {"root small": 0.28, "root middle helper": 1})
    base.seconds, head.seconds = 1, 1.9
    evidence = Evidence((base, head), {}, {"app.py": ChangedSource(SOURCE, slower)})

    rows = [replace(SLOWER, base=0.1, head=0.1 + growth) for growth in (0.2, 0.7)]

    assert [names(with_causes_in_run(row, evidence)) for row in rows] == [["small"], ["middle"]]


def test_a_profile_stays_within_its_size():
    long = [f"f{number}" + "x" * 500 for number in range(900)]
    text, random = "".join(f"def {name}(): 1\n" for name in long), np.random.default_rng(0)
    sides = [side(random, text, dict.fromkeys(long, 1)) for _ in "ab"]
    for one, word in zip(sides, "ab", strict=True):
        one.sources = {"kernel": f"{word * 300}\n" * 5000}

    profile = with_causes(replace(SLOWER, ratio=1.0), Evidence(tuple(sides), {}, {})).profile

    assert (len(profile.frames), len(profile.code_diff)) == (400, 81)
    assert len(json.dumps(asdict(profile))) < 150_000
