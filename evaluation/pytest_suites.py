"""`continuous --pytest` on two real projects, beside `pytest --benchmark-compare-fail`.

    python evaluation/pytest_suites.py [icon4py] [icon4py-embedded] [graphql-core] [--runs 5]

Head slows one row by about 10% and another by about 5%, and leaves the others alone. Both projects
come from PyPI, and perfwatch installs them. graphql-core's suite is its own. icon4py is laid out as
a uv workspace, with the tests of icon4py_suite/; it needs uv, and a Python 3.12 that uv can find.
Its stencils are compiled by g++, and judged by GT4Py's own timers, unless they are embedded. Both
tools keep what they compile, so only a new project's first run has the time of a pull request.
"""

import argparse
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from causes import call
from plants import WORK, Plant

SIZES = ("10%", "5%")
# Of --benchmark-compare-fail, on the median: one below both slowdowns, and icon4py's own.
LIMITS = (3, 10)
WORKSPACE = """\
[project]
name = "model"
version = "1"
requires-python = "==3.12.*"

[dependency-groups]
test = ["icon4py-testing==0.4.1", "pytest-benchmark", "xarray"]

[tool.uv]
# Without its extra for I/O, which is most of the download.
override-dependencies = ["icon4py-common==0.4.1"]
workspace = { members = ["diffusion"] }
"""
ICON4PY = "icon4py-atmosphere-diffusion==0.4.1"
STENCILS = "diffusion/src/icon4py/model/atmosphere/diffusion/stencils/"


class Subject(NamedTuple):
    requirement: str
    arguments: str
    plants: tuple[Plant, Plant]
    variables: Mapping[str, str] = {}


def in_stencil(row: str, name: str, line: str) -> Plant:
    return Plant(WORK, row, f"{STENCILS}{name}.py", f"_{name}", line)


NABLA2 = in_stencil("Nabla2ForZ", "calculate_nabla2_for_z", "theta_v = theta_v + 0.0")
FIELDS = in_stencil(
    "TurbulenceFields", "temporary_fields_for_turbulence_diagnostics", "vn = vn + 0.0"
)

SUBJECTS = {
    "icon4py": Subject(
        ICON4PY,
        "tests --backend gtfn_cpu",
        (FIELDS._replace(new="vn = (vn + vn) / 6.0 * 3.0"), NABLA2),
        {"GT4PY_COLLECT_METRICS_LEVEL": "10"},
    ),
    "icon4py-embedded": Subject(ICON4PY, "tests", (NABLA2, FIELDS)),
    "graphql-core": Subject(
        "graphql-core==3.2.6",
        "tests/benchmarks",
        (
            Plant(
                WORK,
                "test_build_schema_from_introspection",
                "src/graphql/utilities/build_client_schema.py",
                "build_client_schema",
                'repr(introspection["__schema"]["types"][:130])',
            ),
            Plant(
                WORK,
                "test_build_schema_from_ast",
                "src/graphql/utilities/build_ast_schema.py",
                "build_ast_schema",
                "[definition.to_dict() for definition in document_ast.definitions[:22]]",
            ),
        ),
    ),
}


class Timed(NamedTuple):
    printed: str
    seconds: float
    cpu_seconds: float


def timed(*command: object, cwd: Path) -> Timed:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, used = time.monotonic(), cpu()
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    return Timed(done.stdout or done.stderr, time.monotonic() - start, cpu() - used)


def create(project: Path, name: str) -> None:
    subject, is_workspace = SUBJECTS[name], SUBJECTS[name].requirement == ICON4PY
    with tempfile.TemporaryDirectory() as folder:
        only = subject.requirement.partition("==")[0]
        options = "--no-deps", "--ignore-requires-python", "--no-binary", only, "--dest", folder
        call(sys.executable, "-m", "pip", "download", *options, subject.requirement)
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
            source = Path(folder, archive.getnames()[0].partition("/")[0])
        shutil.copytree(source, project / "diffusion" if is_workspace else project)
    if is_workspace:
        shutil.copytree(Path(__file__).with_name("icon4py_suite"), project / "tests")
        (project / "pyproject.toml").write_text(WORKSPACE)
        call("uv", "lock", cwd=project)
    git = "git", "-c", "user.name=evaluation", "-c", "user.email=evaluation@example.invalid"
    call(*git, "init", "--initial-branch=main", cwd=project)
    call(*git, "add", "--all", cwd=project)
    call(*git, "commit", "-m", "As released", cwd=project)
    call(*git, "switch", "--create", "planted", cwd=project)
    for plant in subject.plants:
        (project / plant.file).write_text(plant.applied((project / plant.file).read_text()))
    call(*git, "commit", "--all", "-m", "Two slowdowns", cwd=project)


def medians(file: Path) -> dict[str, float]:
    rows = json.loads(file.read_text())["benchmarks"]
    return {row["name"]: row["stats"]["median"] for row in rows}


def restore_names(file: Path) -> None:
    """icon4py shortens the names that it saves, and --benchmark-compare then finds no row."""
    saved = json.loads(file.read_text())
    for row in (row for row in saved["benchmarks"] if "::" not in row["fullname"]):
        row["fullname"] = f"tests/test_diffusion.py::{row['fullname']}::{row['name']}"
    file.write_text(json.dumps(saved))


def under_pytest(project: Path, subject: Subject) -> tuple[dict[str, float], list[Timed]]:
    """A session on each side, in perfwatch's builds: the percentages by which rows failed."""
    sessions = []
    with tempfile.TemporaryDirectory() as storage:
        compare = "--benchmark-compare", f"--benchmark-compare-fail=median:{LIMITS[0]}%"
        for side, own in (("base", ()), ("head", compare)):
            (home,) = project.glob(f".perfwatch/build/pytest-*/{side}")
            (python,) = home.glob("env/*/venv/bin/python")
            options = "--benchmark-enable", f"--benchmark-storage={storage}", *own
            options += (f"--benchmark-save={side}",)
            # It lists the rows that fail on standard error.
            script = f'PATH={python.parent}:$PATH GT4PY_BUILD_CACHE_DIR={project}.cache "$@" 2>&1'
            command = "sh", "-c", script, "sh", python, "-m", "pytest", *subject.arguments.split()
            sessions.append(timed(*command, *options, cwd=home / "source"))
            assert "Name (time in" in sessions[-1].printed, sessions[-1].printed
            for file in Path(storage).rglob("*.json"):
                restore_names(file)
        base, head = map(medians, sorted(Path(storage).rglob("*.json")))
    if subject.variables:
        # pytest would set the wall times against the saved device times, so apply its rule here.
        changes = {row: 100 * (head[row] / base[row] - 1) for row in base}
        return {row: round(one, 1) for row, one in changes.items() if one > LIMITS[0]}, sessions
    failed = re.findall(
        r"(\S+) \(.*\) - Field 'median' has failed \w+: ([\d.]+)", sessions[1].printed
    )
    return {row: float(percent) for row, percent in failed}, sessions


def has_cause(row: dict, plant: Plant) -> bool:
    """A kernel has its program's name, and the planted line."""
    return any(
        one["name"] == plant.cause or (one["kind"] == "kernel" and f"+ {plant.new}" in one["diff"])
        for one in row["causes"][:1]
    )


def evaluate(project: Path, subject: Subject, runs: int) -> None:
    command = sys.executable, "-P", "-m", "perfwatch", "continuous", "main", "HEAD"
    command += "--pytest", subject.arguments
    call(*command, "--build-only", cwd=project)
    _, (first, _) = under_pytest(project, subject)  # which compiles the modules, for both tools
    print(f"pytest's first session: {first.seconds:.0f} s", file=sys.stderr)
    tools = ["perfwatch", *(f"pytest, at {limit}%" for limit in LIMITS)]
    flagged: dict[str, list[set[str]]] = {tool: [] for tool in tools}
    changes, causes, ratios = [], [], []
    for number in range(1, runs + 1):
        own = timed(*command, "--format", "json", "--db", os.devnull, cwd=project)
        rows = json.loads(own.printed)["rows"]
        failed, sessions = under_pytest(project, subject)
        is_flagged = ("regressed", "improved", "broken")
        flagged["perfwatch"].append({r["benchmark"] for r in rows if r["verdict"] in is_flagged})
        for tool, limit in zip(tools[1:], LIMITS, strict=True):
            flagged[tool].append({row for row, percent in failed.items() if percent > limit})
        planted = [next(r for r in rows if one.row in r["benchmark"]) for one in subject.plants]
        changes.append([row["ratio"] - 1 for row in planted])
        firsts = [next((cause["name"] for cause in row["causes"]), None) for row in planted]
        causes.append([*map(has_cause, planted, subject.plants)])
        ratios.append([own[part] / sum(one[part] for one in sessions) for part in (1, 2)])
        found = [f"{r['ratio'] - 1:+.1%} {r['verdict']} in {r['rounds']} rounds" for r in planted]
        print(
            f"run {number}: {len(rows)} rows; {found}, {firsts}; {flagged['perfwatch'][-1]}; "
            f"{own.seconds:.0f} s, {own.cpu_seconds:.0f} CPU s; sessions a side {ratios[-1]}; "
            f"pytest failed {failed}",
            file=sys.stderr,
        )
    for tool, results in flagged.items():
        cells = [f"{project.name}, {len(rows)} rows", tool]
        for index, plant in enumerate(subject.plants):
            cell = f"{sum(any(plant.row in row for row in run) for run in results)} of {runs}"
            if tool == "perfwatch":
                size = statistics.median(run[index] for run in changes)
                cell += f" ({size:+.1%}), {sum(run[index] for run in causes)} with the cause"
            cells.append(cell)
        wrong = [[r for r in run if all(p.row not in r for p in subject.plants)] for run in results]
        cells.append(f"{sum(map(bool, wrong))} of {runs}")
        wall, cpu = map(statistics.median, zip(*ratios, strict=True))
        cells.append(f"{wall:.1f} ({cpu:.1f} by CPU time)" if tool == "perfwatch" else "1")
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("subjects", nargs="*", help=f"of {', '.join(SUBJECTS)}; by default both")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="keep the projects here")
    parser.add_argument("--timer", help="for both tools, as time.process_time on a busy machine")
    options = parser.parse_args()
    if options.timer:
        os.environ["PYTEST_ADDOPTS"] = f"--benchmark-timer={options.timer}"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["GT4PY_BUILD_CACHE_LIFETIME"] = "persistent"
    caught = " | ".join(f"{size} caught" for size in SIZES)
    print(f"| suite | tool | {caught} | runs with a false flag | sessions a side |")
    print("|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.subjects or SUBJECTS:
            project = (options.folder or Path(temporary)).resolve() / name
            if not (project / ".git").exists():
                create(project, name)
            with mock.patch.dict(os.environ, SUBJECTS[name].variables):
                evaluate(project, SUBJECTS[name], options.runs)


if __name__ == "__main__":
    main()
