"""Error rates of `perfwatch compare` beside the rule of `asv compare`, on real results.

    python evaluation/unpaired.py FOLDER [--history 150] [--reports 300] [--seed 0] [--in-order]
        [--others]

FOLDER holds a .tar.xz for each project, with asv's results/ in it. Of each, the machine and
environment with the most commits is taken, or with --others all the rest. Steps are taken out: a
value is divided by the median of the 41 around it. Each commit is head in turn. Base and main's
history come from a new shuffle of the others, or with --in-order are the commits before it.
A report is red if any row is called slower.
Then head has one random row slowed by each size, and is judged again. asv's rule is its own
function at its default factor, given each value's own samples and confidence interval.

An archive with runN/results/ holds recorded runs of `asv continuous`, for commits bdfaa276 and
842faad7. Cases 0 to 5 are unchanged; 6 to 9 do 3 to 20% more work. Each is judged with no history.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from asv.commands.compare import _is_result_better

import perfwatch
from perfwatch.model import Candidate, Result, Run, Side, SideRuns, Status, Testbed
from perfwatch.model.history import Column, History
from perfwatch.project.config import Config
from perfwatch.store.sides import RECENT_COMMITS
from perfwatch.verdicts.comparison import build_comparison

WINDOW, ASV_FACTOR, LEAST_COMMITS = 41, 1.1, 35
SIZES = (1.1, 1.25, 1.5, 2, 5)
BASE, HEAD = "bdfaa276", "842faad7"
LAST_UNCHANGED = 5


class Cell(NamedTuple):
    """One row at one commit."""

    value: float
    stats: dict | None = None
    samples: list | None = None

    def times(self, factor):
        bounds = self.stats and {key: self.stats[key] * factor for key in ("ci_99_a", "ci_99_b")}
        samples = self.samples and [sample * factor for sample in self.samples]
        return Cell(self.value * factor, self.stats and self.stats | bounds, samples)


def cells_of(document):
    """Read here, since perfwatch keeps no confidence intervals, and asv's rule needs them."""
    for name, entry in document["results"].items():
        if document["version"] == 2:
            row = dict(zip(document["result_columns"], entry, strict=False))
            keys = ("ci_99_a", "ci_99_b", "repeat")
            columns = zip(*(row.get(f"stats_{key}") or () for key in keys), strict=False)
            row["stats"] = [dict(zip(keys, one, strict=True)) for one in columns]
        else:
            row = entry if isinstance(entry, dict) else {"result": [entry]}
        for index, params in enumerate(product(*row.get("params") or ())):
            value, stats, samples = (
                column[index] if index < len(column := row.get(key) or ()) else None
                for key in ("result", "stats", "samples")
            )
            if isinstance(value, int | float) and 0 < value < math.inf:
                stats = stats if stats and stats.get("ci_99_a") is not None else None
                yield f"{name}{list(params)}", Cell(value, stats, samples)


def load_testbeds(results):
    """Each one's name, and for each commit its cells by name. The longest comes first."""
    testbeds = defaultdict(list)
    for file in sorted(results.glob("*/*.json")):
        if "commit_hash" in (document := json.loads(file.read_text())):
            name = f"{file.parent.name} {document['params'].get('python')}"
            if cells := dict(cells_of(document)):
                testbeds[name].append((document["date"], cells))
    for name, commits in sorted(testbeds.items(), key=lambda item: -len(item[1])):
        yield name, [cells for _, cells in sorted(commits, key=lambda commit: commit[0])]


def without_steps(commits):
    values = pd.DataFrame([{name: cell.value for name, cell in one.items()} for one in commits])
    # Benchmarks come and go: keep those that mostly ran, and the commits at which they mostly did.
    values = values.loc[:, values.count() >= 0.8 * values.count().nlargest(25).min()]
    values = values[values.notna().mean(axis=1) >= 0.8]
    levels = values.rolling(WINDOW, center=True, min_periods=1).median().to_dict("index")
    return [
        {name: cell.times(1 / level[name]) for name, cell in commits[at].items() if name in level}
        for at, level in levels.items()
    ]


def unit_of(name):
    return "bytes" if re.search(r"\.(peak)?mem_", name) else "seconds"


def as_side(name, cells):
    results = (Result(row, {}, Status.OK, unit_of(row), cell.value) for row, cell in cells.items())
    run = Run(source="asv", machine="m", environment="e", results=tuple(results))
    return SideRuns(Side(name), [run])


def as_history(commits, names):
    values = np.array([[one[n].value if n in one else np.nan for n in names] for one in commits])
    zeros = np.zeros(values.shape, np.int32)
    return History(
        machine="m",
        environment="e",
        commits=tuple(map(str, range(len(commits)))),
        columns=tuple(Column(name, {}, unit_of(name)) for name in names),
        values=values,
        runs={},
        **dict.fromkeys(("failed", "skipped", "versions", "numbers", "calls", "run_ids"), zeros),
    )


def slower_by_perfwatch(history, base, head):
    known = {Testbed("m", "e"): history}
    candidate = Candidate(as_side("base", base), as_side("head", head), history=known)
    rows = build_comparison([candidate], Config()).rows
    return {row.benchmark for row in rows if row.verdict == "regressed"}


def slower_by_asv(history, base, head):
    pairs = ((name, base[name], head[name]) for name in base.keys() & head.keys())
    return {n for n, a, b in pairs if _is_result_better(a.value, b.value, a[1:], b[1:], ASV_FACTOR)}


TOOLS = {"perfwatch": slower_by_perfwatch, "asv": slower_by_asv}


def draws(commits, options, random):
    """For each report, the commits of main's history; the last is base, and then comes head."""
    if options.in_order:
        heads = range(min(options.history, 30), commits)[-options.reports :]
        return [range(max(head - options.history, 0), head + 1) for head in heads]
    heads = np.resize(random.permutation(commits), options.reports)
    others = (random.permutation(np.delete(np.arange(commits), head)) for head in heads)
    return [[*past[: options.history], head] for past, head in zip(others, heads, strict=True)]


def score(project, noise, options):
    random, counts = np.random.default_rng(options.seed), Counter()
    reports = draws(len(noise), options, random)
    for order in reports:
        *past, head = (noise[at] for at in order)
        base, names = past[-1], sorted(past[-1].keys() & head.keys())
        history = as_history(past, names)
        timed = [name for name in names if unit_of(name) == "seconds"]
        sizes = dict(zip(random.choice(timed, len(SIZES), replace=False), SIZES, strict=True))
        slowed = head | {name: head[name].times(size) for name, size in sizes.items()}
        for tool, slower in TOOLS.items():
            counts[tool] += bool(slower(history, base, head))
            counts.update((tool, sizes[n]) for n in slower(history, base, slowed) & sizes.keys())
    for tool in TOOLS:
        caught = " | ".join(f"{counts[tool, size] / len(reports):.0%}" for size in SIZES)
        shape = f"{project}, {max(map(len, noise))} rows, {len(noise)} commits"
        red = f"{counts[tool]}/{len(reports)}"
        print(f"| {shape if tool == 'perfwatch' else ''} | {tool} | {red} | {caught} |", flush=True)


def perfwatch_rows(run: Path) -> list[tuple[int, str]]:
    """Each row's case, and "+" if it is called slower, "-" if faster."""
    perfwatch.ingest(run / "results", db=run / "results.db")
    signs = {"regressed": "+", "improved": "-"}
    rows = perfwatch.compare(BASE, HEAD, db=run / "results.db").rows
    return [(int(row.params["case"]), signs.get(row.verdict, "")) for row in rows]


def asv_rows(run: Path) -> list[tuple[int, str]]:
    subprocess.run(["git", "init", "--quiet"], cwd=run, check=True)
    config = {"version": 1, "repo": ".", "environment_type": "virtualenv"}
    (run / "asv.conf.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "asv", "compare", BASE, HEAD]
    table = subprocess.run(command, cwd=run, capture_output=True, text=True, check=True).stdout
    found = re.findall(r"^\| ([+-]?) .*, (\d+)\)", table, re.M)
    return [(int(case), sign) for sign, case in found]


def score_recorded(runs):
    print("\n| | unchanged rows flagged | slowed rows flagged as slower |\n|---|--:|--:|")
    for tool, judge in (("perfwatch", perfwatch_rows), ("asv", asv_rows)):
        rows = [row for run in runs for row in judge(run)]
        false = [sign != "" for case, sign in rows if case <= LAST_UNCHANGED]
        caught = [sign == "+" for case, sign in rows if case > LAST_UNCHANGED]
        print(f"| {tool} | {sum(false)}/{len(false)} | {sum(caught)}/{len(caught)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--history", type=int, default=RECENT_COMMITS, help="commits, at most")
    parser.add_argument("--reports", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--in-order", action="store_true")
    parser.add_argument("--others", action="store_true")
    options = parser.parse_args()
    if not (archives := sorted(options.folder.glob("*.tar.xz"))):
        parser.error(f"{options.folder} holds no .tar.xz")
    sizes = " | ".join(f"{size}x caught" for size in SIZES)
    print(f"| history | | red reports | {sizes} |\n|---|---|{'--:|' * (len(SIZES) + 1)}")
    with tempfile.TemporaryDirectory() as scratch:
        for archive in archives:
            folder = Path(scratch, archive.name.partition(".")[0])
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
            if (folder / "results").is_dir():
                longest, *others = load_testbeds(folder / "results")
                for name, commits in others if options.others else [longest]:
                    if len(noise := without_steps(commits)) >= LEAST_COMMITS:
                        score(f"{folder.name} on {name}", noise, options)
        if not options.others and (runs := sorted(Path(scratch).glob("*/run*"))):
            score_recorded(runs)


if __name__ == "__main__":
    main()
