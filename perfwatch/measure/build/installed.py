"""Keeps one of asv's environments at its pins, and free of the commit that it held before."""

import re
from importlib import metadata
from pathlib import Path
from typing import Any

from asv.console import log
from asv.util import ParsedPipDeclaration, UserError
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from perfwatch.project.installation import installed_in, origin

RUNNER_NAME = "asv_runner"


def _distributions(environment: Any) -> dict[str, metadata.Distribution]:
    found = installed_in(Path(environment._path))
    return {canonicalize_name(one.name or ""): one for one in found}


def remove_project(environment: Any) -> None:
    """pip skips a wheel whose version is installed, and asv's `project` may be a mere title."""
    wheels = Path(environment._global_env_vars["ASV_BUILD_CACHE_DIR"]).glob("**/*.whl")
    built = {canonicalize_name(wheel.name.partition("-")[0]) for wheel in wheels}
    own = Path(environment._path).as_uri()
    names = [
        name
        for name, one in _distributions(environment).items()
        if name in built or ((found := origin(one)) and found.url.startswith(own))
    ]
    if names:
        _pip(environment, "uninstall", "--yes", *names)


def restore_pins(environment: Any) -> None:
    """Installing the project, or a later entry of the matrix, may have replaced a pinned one."""
    if not (broken := _broken_pins(environment)):
        return
    log.info(f"Installing {', '.join(broken)} again, as the matrix pins it")
    _pip(environment, "install", *broken)
    for pin, version in _broken_pins(environment).items():
        raise UserError(f"the matrix pins {pin}, but the environment keeps {version}")


def _broken_pins(environment: Any) -> dict[str, str]:
    """The requirements that do not hold, each with the version that is there."""
    broken, present = {}, _distributions(environment)
    for key, value in {**environment.requirements, **environment._base_requirements}.items():
        if not value and RUNNER_NAME not in key:
            continue  # no pin, or what the project's build needs
        declared = ParsedPipDeclaration(f"{key.removeprefix('pip+')} {value}")
        package = present.get(canonicalize_name(declared.pkgname or ""))
        wanted = _specifier(value, declared.specification or "")
        if package and not declared.path and not wanted.contains(package.version, prereleases=True):
            broken[f"{declared.pkgname}{wanted}"] = package.version
    return broken


def _specifier(value: str, as_asv_reads_it: str) -> SpecifierSet:
    """For conda, 1.26 means any 1.26.x."""
    if plain := re.fullmatch(r"=?(\d+(\.\d+)*)(\.?\*)?", value):
        return SpecifierSet(f"=={plain[1]}.*")
    try:
        return SpecifierSet(value or as_asv_reads_it)
    except InvalidSpecifier:
        return SpecifierSet()


def _pip(environment: Any, *arguments: str) -> None:
    environment.run_executable("python", ["-m", "pip", *arguments], cwd=environment._path)
