"""How often `continuous` names the right cause first, and what profiling costs.

    python evaluation/causes.py [--block-perf] [--held-out] [SUBJECT...]

python, cpp, fortran, extension and mpi are the toy models in models/, and releases are slowdowns of
packages on PyPI; slowdowns.py lists them, and held_out.py a second set for other toy models.
kernels, control and xarray get the edits of plants.py.
asv has no profile comparison to set beside this. Python packages are copied into place, not built.
"""

import argparse
import ctypes
import errno
import json
import os
import platform
import shutil
import struct
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import held_out
import slowdowns
from plants import SUBJECTS, Subject
from slowdowns import Slowdown

CHECKOUT = Path(__file__).resolve().parents[1]
MODELS = Path(__file__).with_name("models")
PROFILING = "Profiling both sides"
SIDES = ("base", "head")
ASV = json.dumps({"version": 1, "project": "flow", "repo": "."})
PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}


class Trial(NamedTuple):
    kind: str
    expected: str  # empty where the edit costs nothing
    is_right: Callable[[list[str]], bool]  # given the causes' names
    measure: Callable[[], tuple[dict[str, Any], float, float]]


def call(*command: object, cwd: Path | None = None) -> None:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")


def block_perf() -> None:
    """For this process and its children, with a seccomp filter, as a container does."""
    load, equal, answer, refuse, allow = 0x20, 0x15, 0x06, 0x50000 | errno.EPERM, 0x7FFF0000
    number = PERF_EVENT_OPEN[platform.machine()]
    steps = [(load, 0, 0, 0), (equal, 0, 1, number), (answer, 0, 0, refuse), (answer, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, no_new_privileges, seccomp = ctypes.CDLL(None).prctl, 38, 22
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    if prctl(no_new_privileges, 1, 0, 0, 0) or prctl(seccomp, 2, program, 0, 0):
        sys.exit("perf_event_open could not be blocked")


class Scratch:
    """A repository, and an environment for each side."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.project = folder, folder / "project"
        self.options = [f"--{side}-python={folder / side}" for side in SIDES]
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)

    def packages(self, environment: str) -> Path:
        return Path(sysconfig.get_path("purelib", "venv", {"base": self.folder / environment}))

    def make_environments(self, shared: Path) -> None:
        for side in SIDES:
            venv.create(self.folder / side, symlinks=True)
            line = f"import site; site.addsitedir({str(shared)!r})\n"
            (self.packages(side) / "shared.pth").write_text(line)

    def install(self, environment: str, *requirements: str) -> Path:
        call(
            sys.executable,
            "-m",
            "pip",
            "install",
            "--target",
            self.packages(environment),
            *requirements,
        )
        return self.packages(environment)

    def git(self, *arguments: str) -> None:
        identity = ("-c", "user.name=evaluation", "-c", "user.email=evaluation@example.invalid")
        call("git", *identity, *arguments, cwd=self.project)

    def commit(self, files: dict[str, str]) -> None:
        """The first is main. Each later one stands on main by itself."""
        self.project.mkdir(exist_ok=True)
        if (self.project / ".git").exists():
            self.git("checkout", "--force", "--detach", "main")
        else:
            self.git("init", "--initial-branch=main")
        for name, text in files.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "-m", "An edit")

    def measure(self, *command: str) -> tuple[dict[str, Any], float, float]:
        """The worst row, and the seconds before profiling began and from then on."""
        start, began, said = time.monotonic(), None, []
        words = [sys.executable, "-P", "-m", "perfwatch", *command, "main", "--format", "json"]
        # Storing the run would count as profiling.
        words += ["--db", os.devnull] if command[0] == "continuous" else []
        with (
            tempfile.TemporaryFile() as output,
            subprocess.Popen(
                [*words, *self.options],
                cwd=self.project,
                stdout=output,
                stderr=subprocess.PIPE,
                text=True,
            ) as process,
        ):
            for line in process.stderr:
                began = time.monotonic() if PROFILING in line else began
                said.append(line)
            end = time.monotonic()
            output.seek(0)
            printed = output.read()
        if not printed:
            sys.exit(f"{command} gave no comparison:\n{''.join(said)}")
        (self.folder / f"{time.time():.0f}.json").write_bytes(printed)
        return json.loads(printed)["rows"][0], (began or end) - start, end - (began or end)


def suite(setup: str, statement: str) -> dict[str, str]:
    rows = f"{setup}\ndef time_it():\n    {statement}\n"
    return {"asv.conf.json": ASV, "benchmarks/__init__.py": rows, ".gitignore": "__pycache__"}


class Model(NamedTuple):
    folder: str
    file: str  # where an edit names no other
    slowdowns: list[Slowdown]
    harmless: list[Slowdown]
    files: dict[str, str]
    row: str = "time_it"
    extension: str = ""  # the command that builds it, up to its folder


def program(build: str) -> dict[str, str]:
    build = f"{build} -O2 -g -fopenmp -o model"
    return {"perfwatch.toml": f'command = "./model"\nbuild_command = "{build}"\nunit = "us"\n'}


def toys(package: str, edits: ModuleType, model: str, extension: Model) -> dict[str, Model]:
    """`edits` lists the slowdowns, and `model` is the class of the Python package."""
    python = f"{package}/python", f"{package}/__init__.py"
    setup = f"import {package}\nmodel = {package}.{model}"
    ranks = suite(f"from mpi4py import MPI\n{setup}(MPI.COMM_WORLD)", "model.step()")
    launcher = f'[[benchmark]]\npattern = "it"\nlauncher = "{sys.prefix}/bin/mpiexec -n 2"\n'
    return {
        "python": Model(
            *python, edits.PYTHON, edits.PYTHON_HARMLESS, suite(f"{setup}()", "model.step()")
        ),
        "cpp": Model(
            f"{package}/cpp",
            "model.cpp",
            edits.CPP,
            edits.CPP_HARMLESS,
            program("c++ -DPROGRAM model.cpp"),
            "wall_time",
        ),
        "fortran": Model(
            f"{package}/fortran",
            "model.f90",
            edits.FORTRAN,
            edits.FORTRAN_HARMLESS,
            program("gfortran -ffree-line-length-none model.f90"),
            "time_loop",
        ),
        "extension": extension,
        "mpi": Model(
            *python, edits.MPI, edits.PYTHON_HARMLESS, ranks | {"perfwatch.toml": launcher}
        ),
    }


SHARED = f"-O2 -g -fopenmp -shared -fPIC -I{sysconfig.get_path('include')}"
FLOW = Model(
    "flow/cpp",
    "model.cpp",
    slowdowns.CPP,
    slowdowns.CPP_HARMLESS,
    suite("import flow", "flow.run(4)"),
    extension=f"c++ {SHARED} model.cpp -o {{}}/flow.so",
)
PARTICLES = Model(
    "particles/extension",
    "model.c",
    held_out.EXTENSION,
    held_out.EXTENSION_HARMLESS,
    suite("import particles\nmodel = particles.Simulation()", "model.step()"),
    extension=f"cc {SHARED} model.c -lm -o {{}}/_particles.so",
)
TOYS = toys("flow", slowdowns, "Model", FLOW)
HELD_OUT = toys("particles", held_out, "Simulation", PARTICLES)


def toy_trials(model: Model, scratch: Scratch) -> Iterator[Trial]:
    folder = MODELS / model.folder
    files = (path for path in folder.rglob("*.*") if path.suffix != ".pyc")
    sources = {str(path.relative_to(folder)): path.read_text() for path in files}

    def install(side: str) -> None:
        if model.extension:
            call(*model.extension.format(scratch.packages(side)).split(), cwd=scratch.project)
        for package in (path.parent.name for path in folder.glob("*/__init__.py")):
            target = scratch.packages(side) / package
            shutil.copytree(scratch.project / package, target, dirs_exist_ok=True)

    def measure(edits: list[Slowdown], *command: str) -> tuple[dict[str, Any], float, float]:
        edited = dict(sources)
        for edit in edits:
            edited[edit.file or model.file] = edit.applied(edited[edit.file or model.file])
        scratch.commit(edited)
        install("head")
        return scratch.measure(*command)

    scratch.make_environments(Path(sysconfig.get_path("purelib")))
    scratch.commit(sources | model.files)
    install("base")
    if "asv.conf.json" not in model.files:
        scratch.options = []
    for number, one in enumerate(model.slowdowns):
        edits = [one, model.harmless[number % len(model.harmless)]]
        run = partial(measure, edits, "continuous", "-b", model.row)
        yield Trial(one.kind, one.cause, lambda names, one=one: one.is_named(names[0]), run)
    for one in model.harmless:
        yield Trial(one.kind, "", bool, partial(measure, [one], "profile", model.row))


def release_trials(scratch: Scratch) -> Iterator[Trial]:
    def measure(release: slowdowns.Release, folder: Path) -> tuple[dict[str, Any], float, float]:
        own = Scratch(folder)
        own.make_environments(own.install("shared", "asv_runner", *release.requirements))
        pins = [f"{release.package}=={version}" for version in release.versions]
        for side, pin in zip(SIDES, pins, strict=True):
            own.install(side, "--no-deps", pin)
        own.commit(suite(release.setup, release.statement) | {"requirements.txt": pins[0]})
        own.commit({"requirements.txt": pins[1]})
        return own.measure("continuous")

    for number, one in enumerate(slowdowns.RELEASES):
        yield Trial(
            f"{one.package} {' → '.join(one.versions)}, fixed in {one.fixed_in}",
            " or ".join(one.causes),
            lambda names, one=one: not set(names[:3]).isdisjoint(one.causes),
            partial(measure, one, scratch.folder / str(number)),
        )


def planted_trials(subject: Subject, scratch: Scratch) -> Iterator[Trial]:
    if subject.requirements:
        shared = scratch.install("shared", "asv_runner", "pympler", *subject.requirements)
        source = ("--no-deps", "--no-binary", subject.package, subject.requirements[0])
        call(sys.executable, "-m", "pip", "download", "--dest", scratch.folder, *source)
        scratch.project.mkdir()
        archive = next(scratch.folder.glob("*.tar.gz"))
        call("tar", "--extract", "--strip-components=1", "--file", archive, cwd=scratch.project)
    else:
        shared, ignored = Path(sysconfig.get_path("purelib")), shutil.ignore_patterns("__pycache__")
        for name in ("perfwatch", "benchmarks"):
            shutil.copytree(CHECKOUT / name, scratch.project / name, ignore=ignored)
        shutil.copy(CHECKOUT / "asv.conf.json", scratch.project)
    scratch.make_environments(shared)
    for side in SIDES:
        shutil.copytree(scratch.project / subject.package, scratch.packages(side) / subject.package)
    scratch.commit({".gitignore": "__pycache__"})
    scratch.options += ["--config", subject.config]

    def measure(plant: Any) -> tuple[dict[str, Any], float, float]:
        source = (scratch.packages("base") / plant.file).read_text()
        scratch.commit({plant.file: plant.applied(source)})
        (installed := scratch.packages("head") / plant.file).write_text(plant.applied(source))
        try:
            return scratch.measure("continuous", "-b", plant.row)
        finally:
            installed.write_text(source)

    for one in subject.plants:
        is_right = partial(lambda cause, names: names[0] == cause, one.cause)
        yield Trial(one.kind, one.cause, is_right, partial(measure, one))


def trials(name: str, scratch: Scratch, models: dict[str, Model]) -> Iterator[Trial]:
    if name in models:
        return toy_trials(models[name], scratch)
    return (
        release_trials(scratch) if name == "releases" else planted_trials(SUBJECTS[name], scratch)
    )


def score(name: str, found: list[Trial]) -> str:
    right = unsure = misled = flagged = wrongly = 0
    for trial in found:
        row, measuring, profiling = trial.measure()
        names = [cause["name"] for cause in row["causes"]]
        first = next(iter(row["causes"]), {"share": 0, "uncertain": False})
        if not trial.expected:
            wrongly += bool(names)
        elif names and trial.is_right(names):
            right, unsure = right + 1, unsure + first["uncertain"]
        elif names:
            misled += not first["uncertain"]
        flagged += bool(trial.expected) and row["verdict"] == "regressed"
        cells = [
            name,
            trial.kind,
            trial.expected or "none",
            f"{(row['ratio'] or 1) - 1:+.0%} {row['verdict']}",
            (", ".join(names[:3]) or "none") + (" (uncertain)" if first["uncertain"] else ""),
            f"{first['share']:.0%}",
            f"{measuring:.0f} s",
            f"{profiling:.1f} s",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    planted = sum(bool(trial.expected) for trial in found)
    return (
        f"{name}: {flagged} of {planted} were flagged, and {right} got the right cause "
        f"({unsure} as uncertain); {misled} got a wrong one that was not uncertain. "
        f"Of {len(found) - planted} harmless edits, {wrongly} got one."
    )


def main() -> None:
    usual = [*TOYS, "releases"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("subjects", nargs="*", help=f"{', '.join(usual)}; or {', '.join(SUBJECTS)}")
    parser.add_argument("--folder", type=Path, help="keep the projects and comparisons here")
    parser.add_argument("--only", type=int, nargs="+", help="these trials of each, from 0")
    parser.add_argument("--block-perf", action="store_true", help="forbid perf_event_open")
    parser.add_argument("--held-out", action="store_true", help="the slowdowns of held_out.py")
    options = parser.parse_args()
    if options.block_perf:
        block_perf()
    # The ranks' environments are not the one that has the library.
    for library in Path(sys.prefix, "lib").glob("libmpi.so*"):
        os.environ["MPI4PY_LIBMPI"] = str(library)
    print("| subject | kind | expected | change | causes | share | measuring | profiling |")
    print("|---|---|---|--:|---|--:|--:|--:|")
    scores = []
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.subjects or usual:
            scratch = Scratch((options.folder or Path(temporary)) / name)
            found = list(trials(name, scratch, HELD_OUT if options.held_out else TOYS))
            scores.append(score(name, [found[at] for at in options.only or range(len(found))]))
    print("", *scores, sep="\n")


if __name__ == "__main__":
    main()
