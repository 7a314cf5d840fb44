"""Times the way from a folder of asv results to a finished site, beside `asv publish`.

    python evaluation/dashboard.py RESULTS_FOLDER       # a real project's results
    python evaluation/dashboard.py --values 2600000     # generated ones
    python evaluation/dashboard.py --series 30000       # only the sizes of a wide suite's files

asv needs the project's git history, so both tools get a stand-in: an empty commit for each
measured one, in the order of their dates, and a copy of the results under those hashes.

The generated suite has 1,296 series. Each has 1 to 4% of noise of its own, and follows a factor of
3% that all share in a run. At one commit in ten, one benchmark's series step by 3 to 20%.

Each command runs in a process of its own. CPU time counts the processes that it starts too;
memory is that of the largest one.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from common import (
    AXES,
    COMBINATIONS,
    PARAM_NAMES,
    Cost,
    benchmark_names,
    digest,
    result_row,
    run_python,
    start_folder,
    write_results,
)
from playwright.sync_api import sync_playwright

import perfwatch
from perfwatch.model import Result, Run, Status
from perfwatch.project import Project
from perfwatch.store.stores import Store

NAMES = benchmark_names(108)
SHAPE = (len(NAMES), COMBINATIONS)
FIRST_DATE, PAUSE = 1_600_000_000_000, 6 * 3_600_000  # milliseconds


def stand_in_history(project, dates):
    """Makes a commit for each date, in milliseconds, and returns their hashes."""

    def git(*arguments, feed=None):
        command = ["git", "-C", project, *arguments]
        return subprocess.run(command, input=feed, stdout=subprocess.PIPE, text=True, check=True)

    git("init", "--quiet", "--initial-branch=main")
    commit = "commit refs/heads/main\ncommitter x <x@example.invalid> {} +0000\ndata 0\n\n"
    git("fast-import", "--quiet", feed="".join(commit.format(int(d) // 1000) for d in dates))
    settings = {"version": 1, "project": "stand-in", "repo": ".", "branches": ["main"]}
    (project / "asv.conf.json").write_text(json.dumps(settings | {"html_dir": "asv-site"}))
    return git("rev-list", "--reverse", "main").stdout.split()


def copy_results(source, project):
    shutil.copytree(source, project / "results", copy_function=shutil.copyfile)
    commits, dates = {}, {}
    for path in (project / "results").glob("*/*.json"):
        document = json.loads(path.read_bytes())
        if "commit_hash" in document:
            commits[path] = document["commit_hash"]
            dates[document["commit_hash"]] = document["date"]
    old = sorted(dates, key=dates.get)
    new = dict(zip(old, stand_in_history(project, map(dates.get, old)), strict=True))
    for path, commit in commits.items():
        path.write_bytes(path.read_bytes().replace(commit.encode(), new[commit].encode()))


def generate_results(project, runs):
    """Writes a run at each step, and yields its file."""
    folder = project / "results"
    listing = {
        name: {
            "name": name,
            "version": digest(name),
            "type": "time",
            "unit": "seconds",
            "params": AXES,
            "param_names": PARAM_NAMES,
        }
        for name in NAMES
    }
    start_folder(folder, listing)
    random = np.random.default_rng(0)
    levels = random.lognormal(np.log(1e-3), 1, SHAPE)
    own, following = random.uniform(0.01, 0.04, SHAPE), random.uniform(0.5, 1.5, SHAPE)
    dates = [FIRST_DATE + number * PAUSE for number in range(runs)]
    for commit, date in zip(stand_in_history(project, dates), dates, strict=True):
        if random.random() < 0.1:
            step = random.choice([1.03, 1.05, 1.1, 1.2]) ** random.choice([-1, 1])
            levels[random.integers(len(NAMES))] *= step
        values = levels * random.lognormal(following * random.normal(0, 0.03), own)
        rows = {name: result_row(name, date, row) for name, row in zip(NAMES, values, strict=True)}
        yield write_results(folder, commit, date, rows)


def timed(project, *commands):
    costs = []
    for command in commands:
        cost, printed = run_python(command, "-m", *command.split(), cwd=project)
        said = printed if "ingest" in command else ""
        print(
            "{:44}{:7.1f} s {:7.1f} CPU s {:6.0f} MB  {}".format(command, *cost, said), flush=True
        )
        costs.append(cost)
    seconds, cpu_seconds, megabytes = zip(*costs, strict=True)
    return Cost(sum(seconds), sum(cpu_seconds), max(megabytes))


def first_load(site):
    """The bytes of the overview and of the scripts and styles that it names, uncompressed."""
    page = (site / "index.html").read_text()
    named = re.findall(r'(?:src|rel="stylesheet" href)="([^"]+)"', page)
    return sum((site / name).stat().st_size for name in ("index.html", *named))


def chart_seconds(site):
    """From opening the largest benchmark's page, with an empty cache. The median of five times."""
    largest = max(site.glob("benchmarks/*.html"), key=lambda page: page.stat().st_size)
    watch = """new MutationObserver(() => {
            const note = () => setTimeout(() => window.drawn ??= performance.now() / 1000);
            if (document.querySelector("#chart .values")) requestAnimationFrame(note);
        }).observe(document, {childList: true, subtree: true})"""
    with perfwatch.preview(site) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser, times = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        for _ in range(5):
            page = browser.new_context().new_page()
            page.add_init_script(watch)
            page.goto(f"http://127.0.0.1:{server.server_port}/benchmarks/{largest.name}")
            times.append(page.wait_for_function("window.drawn").json_value())
            page.context.close()
        server.shutdown()
    return np.median(times)


def wide_site(series):
    """Twelve commits and a branch. Most series step at one commit, and a third lack a reference."""
    random, start = np.random.default_rng(0), datetime(2025, 1, 1, tzinfo=UTC)
    names = benchmark_names(10)
    cases = [
        (
            names[at // 3 % 10],
            {"size": str(at // 30 + at % 3 // 2 * series), "variant": "abc"[at % 3]},
        )
        for at in range(series)
    ]
    levels = random.lognormal(np.log(1e-3), 1, series)
    Path("perfwatch.toml").write_text('reference = "variant=a"')
    with Store(Project.find(), None, create=True) as store:
        for number in range(13):
            values = levels * random.lognormal(0, 0.01, series)
            values[: 2 * series // 3] *= 1.5 ** (number // 6)
            results = (
                Result(*case, Status.OK, "seconds", value)
                for case, value in zip(cases, values.tolist(), strict=True)
            )
            run = Run(
                source="generated",
                machine="runner",
                environment="py3.12",
                commit=digest(str(number))[:40],
                date=start + timedelta(days=number),
                branch="topic" if number == 12 else None,
                results=tuple(results),
            )
            store.add([run], "a run")
    return perfwatch.publish("site").parent


def print_sizes(site):
    print(f"the overview's first load: {first_load(site) / 1e3:.0f} kB")
    for kind, pattern in (("page", "*.html"), ("file", "[!.]*.*")):
        size, name = max((path.stat().st_size, path.name) for path in site.rglob(pattern))
        print(f"the largest {kind}: {size / 1e3:.0f} kB, {name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("folder", nargs="?", type=Path)
    source.add_argument("--values", type=int)
    source.add_argument("--series", type=int)
    parser.add_argument("--without-asv", action="store_true", help="it takes most of the time")
    parser.add_argument("--chart", action="store_true", help="time a chart too; needs Chromium")
    arguments = parser.parse_args()
    os.environ.pop("PERFWATCH_DB", None)
    both = ("perfwatch ingest results", "perfwatch publish -o site")
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch)
        if arguments.series:
            with contextlib.chdir(project):
                print_sizes(wide_site(arguments.series))
            return
        if arguments.folder:
            copy_results(arguments.folder, project)
            newest = max(project.glob("results/*/*-*.json"), key=date_of)
        else:
            *_, newest = generate_results(project, 2 + arguments.values // (SHAPE[0] * SHAPE[1]))
        held_back = newest.rename(project / "held-back")
        ours = timed(project, *both)
        if not arguments.without_asv:
            theirs = timed(project, "asv publish --no-pull")
            print(
                f"asv / perfwatch: {theirs.seconds / ours.seconds:.1f} by the clock, "
                f"{theirs.cpu_seconds / ours.cpu_seconds:.1f} by CPU time"
            )
        held_back.rename(newest)
        again = timed(project, *both)
        print(f"to a finished site: {ours.seconds:.1f} s, in {ours.megabytes:.0f} MB")
        print(
            f"again, after one more run: {again.seconds:.1f} s, {again.seconds / ours.seconds:.0%}"
        )
        print_sizes(project / "site")
        if arguments.chart:
            print(f"a chart is drawn after {chart_seconds(project / 'site'):.2f} s")


def date_of(path):
    return json.loads(path.read_bytes())["date"]


if __name__ == "__main__":
    main()
