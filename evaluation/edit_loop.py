"""Seconds from an edit of one Python file to the verdict on one quick row, under --uncommitted.

    python evaluation/edit_loop.py [small] [xarray] [--folder FOLDER]

Both projects are built by asv, as wheels. The first run makes the environments, and is not timed.
Each later one follows a new edit, which makes the row about twice as slow, or costs nothing.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from causes import call
from live import ASV_CONFIG, Scratch
from plants import SUBJECTS
from suites import SUITES


class Subject(NamedTuple):
    file: str
    line: str  # the edit goes before it
    slower: str
    row: str


EDITED = {
    "small": Subject(
        "workload.py", "    total = 0\n", "    size *= 2\n", "time_work(kind=interpreter, case=0)"
    ),
    "xarray": Subject(
        "xarray/core/dataset.py",
        '        dims_dict = either_dict_or_kwargs(dims_dict, dims_kwargs, "swap_dims")\n',
        "        [self.copy(deep=False) for _ in range(4)]\n",
        "time_swap_dims(size=1000)",
    ),
}


def create_xarray(project: Path) -> None:
    release, *others = SUBJECTS["xarray"].requirements
    source = ("--no-deps", "--no-binary", "xarray", "--dest", project.parent, release)
    call(sys.executable, "-m", "pip", "download", *source)
    with tarfile.open(next(project.parent.glob("*.tar.gz"))) as archive:
        archive.extractall(project.parent, filter="data")
        (project.parent / archive.getnames()[0].partition("/")[0]).rename(project)
    settings = {key: value for key, value in ASV_CONFIG.items() if key != "build_command"}
    settings |= {"project": "xarray", "benchmark_dir": "asv_bench/benchmarks"}
    settings["matrix"] = {"req": dict(one.split("==") for one in others)}
    (project / "asv.conf.json").write_text(json.dumps(settings))
    identity = ("-c", "user.name=evaluation", "-c", "user.email=evaluation@example.invalid")
    for words in (("init", "--initial-branch=main"), ("add", "--all"), ("commit", "-m", release)):
        call("git", *identity, *words, cwd=project)


def one_edit(project: Path, subject: Subject, edit: str) -> tuple[str, float, float]:
    """The verdict, and the seconds and CPU seconds of the whole command."""
    call("git", "checkout", "--", subject.file, cwd=project)
    file, command = project / subject.file, ["continuous", "main", "--uncommitted", "--no-explain"]
    file.write_text(file.read_text().replace(subject.line, edit + subject.line, 1))
    start, cpu = time.monotonic(), sum(os.times()[2:4])
    words = [sys.executable, "-P", "-m", "perfwatch", *command, "-b", subject.row]
    done = subprocess.run([*words, "--format", "json"], cwd=project, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    (row,) = json.loads(done.stdout)["rows"]
    return row["verdict"], time.monotonic() - start, sum(os.times()[2:4]) - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("projects", nargs="*", help=f"of {', '.join(EDITED)}; by default both")
    parser.add_argument("--edits", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the projects here")
    options = parser.parse_args()
    print("| project | edit | verdicts | seconds | CPU seconds |\n|---|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.projects or EDITED:
            project, subject = (options.folder or Path(temporary)) / name / "project", EDITED[name]
            if not project.exists():
                Scratch(project, SUITES["quick"]) if name == "small" else create_xarray(project)
                call("git", "switch", "main", cwd=project)
            one_edit(project, subject, subject.slower)
            indent = subject.line[: -len(subject.line.lstrip())]
            for kind, edit in (("slower", subject.slower), ("free", "")):
                edits = (f"{edit}{indent}_ = {time.time_ns()}\n" for _ in range(options.edits))
                verdicts, *times = zip(*(one_edit(project, subject, e) for e in edits), strict=True)
                medians = " | ".join(f"{statistics.median(one):.1f}" for one in times)
                print(f"| {name} | {kind} | {', '.join(verdicts)} | {medians} |", flush=True)


if __name__ == "__main__":
    main()
