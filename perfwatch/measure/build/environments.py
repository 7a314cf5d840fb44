"""A built environment, with its own caches for generated code."""

import itertools
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from perfwatch.formats.asv_names import differing_keys
from perfwatch.measure.build.dependencies import digest
from perfwatch.measure.build.tools import check_runner
from perfwatch.measure.own_code import OwnCode
from perfwatch.measure.workers.process import Interpreter, Timeouts, WorkerProcess
from perfwatch.measure.workers.worker import Server

# GT4Py's cache key leaves out DaCe's version, so a cache that both sides shared would time base
# twice. Each variable gets a folder of the side, its commit and its packages.
CACHE_VARIABLES = (
    "PERFWATCH_CACHE_DIR",
    "PERFWATCH_DEVICE_CACHE",
    "CUDA_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "DACE_default_build_folder",
    "GT4PY_BUILD_CACHE_DIR",
    "GT_CACHE_ROOT",
    "JAX_COMPILATION_CACHE_DIR",
    "NUMBA_CACHE_DIR",
    "POCL_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TORCH_EXTENSIONS_DIR",
    "TRITON_CACHE_DIR",
    "WARP_CACHE_PATH",
)
# For the workers, unless the user or asv's matrix sets them.
DEFAULT_VARIABLES = {
    # JAX would keep only what took a second to compile, and every round starts new processes.
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    # JAX would take 75% of the GPU's memory in each process, and both sides are alive at once.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
LISTING_SECONDS = 120
MOST_IN_A_NAME = 3


@dataclass(frozen=True)
class Environment:
    name: str
    python: str  # as the configuration names it
    settings: Mapping[str, str]  # its entries of the matrix
    interpreter: Interpreter
    python_version: str = ""
    packages: Mapping[str, str] | None = None

    @property
    def prefix(self) -> Path:
        return Path(self.interpreter.executable).parents[1]

    def inspected(self, project: str, built_in: Path, *, needs_asv_runner: bool) -> "Environment":
        """With the versions that are really installed, except that of the project itself."""
        with WorkerProcess(self.interpreter, built_in) as worker:
            reply = worker.call(Server.packages, Timeouts(LISTING_SECONDS))()
        if needs_asv_runner:
            check_runner(self.interpreter.executable, reply["runner"])
        packages: dict[str, str] = {
            canonicalize_name(name): " ".join(filter(None, (found["version"], found.get("commit"))))
            for name, found in reply["packages"].items()
            if name and not (found.get("url") or "").startswith(built_in.as_uri())
        }
        packages.pop(canonicalize_name(project), None)
        return replace(self, python_version=reply["python"], packages=packages)

    def caching_in(self, folder: Path) -> "Environment":
        own = folder / digest([self.name, self.interpreter.executable, self.packages])
        given = {**os.environ, **self.interpreter.variables}
        # Each row's process would start GT4Py's pool of interpreters, only to read its cache.
        jobs = given.get("GT4PY_BUILD_JOBS_MODE", "thread")
        return self.setting(**cache_variables(own, given), GT4PY_BUILD_JOBS_MODE=jobs)

    def running(self, own_code: OwnCode) -> "Environment":
        given = {**os.environ, **self.interpreter.variables}
        return self.setting(**own_code.variables(given, python_path="ASV_PYTHONPATH"))

    def setting(self, **variables: str) -> "Environment":
        merged = {**self.interpreter.variables, **variables}
        return replace(self, interpreter=Interpreter(self.interpreter.executable, merged))


def cache_variables(folder: Path, given: Mapping[str, str]) -> dict[str, str]:
    """What keeps generated code in `folder`. `given` are the variables that are set already."""
    folders = {name: folder / name.lower() for name in CACHE_VARIABLES}
    for path in folders.values():
        path.mkdir(parents=True, exist_ok=True)
    defaults = {name: value for name, value in DEFAULT_VARIABLES.items() if name not in given}
    paths = {name: str(path) for name, path in folders.items()}
    return {"GT4PY_BUILD_CACHE_LIFETIME": "persistent", **defaults, **paths}


def keep_latest(folder: Path, count: int) -> None:
    """Mark `folder` as just used, and remove all but the `count` latest of it and its siblings."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    siblings = sorted(folder.parent.iterdir(), key=lambda path: path.stat().st_mtime, reverse=True)
    for old in siblings[count:]:
        shutil.rmtree(old, ignore_errors=True)


def matching_bases(heads: list[Environment], bases: list[Environment]) -> list[Environment | None]:
    """For each of head's environments the most alike of base's, so that a moved pin is compared.

    Each is used once: an environment that head adds to the matrix has no partner.
    """

    def likeness(pair: tuple[int, int]) -> tuple[bool, int, int]:
        head, base = heads[pair[0]], bases[pair[1]]
        equal = sum(base.settings.get(key) == value for key, value in head.settings.items())
        return base.python == head.python, equal, -len(base.settings.keys() ^ head.settings.keys())

    found: dict[int, int] = {}
    pairs = itertools.product(range(len(heads)), range(len(bases)))
    for head, base in sorted(pairs, key=likeness, reverse=True):
        if head not in found and base not in found.values():
            found[head] = base
    return [bases[found[head]] if head in found else None for head in range(len(heads))]


def names_by_difference(base: Environment, head: Environment) -> tuple[str, str] | None:
    """By their entries of the matrix, which hold, else by the versions that they have."""
    for facts in (
        [{"python": one.python, **one.settings} for one in (base, head)],
        [{"python": one.python_version, **(one.packages or {})} for one in (base, head)],
    ):
        if keys := sorted(differing_keys(facts), key=lambda key: (key != "python", key)):
            return _name(facts[0], keys), _name(facts[1], keys)
    return None


def _name(facts: Mapping[str, str], keys: Sequence[str]) -> str:
    parts = []
    for key in keys[:MOST_IN_A_NAME]:
        name = key.removeprefix("pip+")
        parts.append("=".join(filter(None, (name, facts[key]))) if key in facts else f"no {name}")
    return ", ".join([*parts, "…"] if keys[MOST_IN_A_NAME:] else parts)
